package terraformtest

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Flag is one of a plan's.
type Flag string

// The flags.
const (
	NoRefresh   Flag = "-refresh=false"
	RefreshOnly Flag = "-refresh-only"
	Destroy     Flag = "-destroy"
)

// Plan is a saved plan. It holds the configuration and the refreshed state, but not the private state that planning wrote.
type Plan struct {
	Result

	resource *Resource
	config   Block
	serial   int
	prior    state
	planned  tftypes.Value
}

// Creates reports whether the resource is new to the state, or was found to have gone.
func (p *Plan) Creates() bool { return p.prior.value.IsNull() && !p.planned.IsNull() }

// Attribute is Resource.Attribute for what is planned.
func (p *Plan) Attribute(path ...string) (s string, known bool) { return lookUp(p.planned, path) }

// Plan validates, refreshes and plans.
func (p *Process) Plan(r *Resource, flags ...Flag) *Plan {
	plan := &Plan{Result: p.Configured, resource: r, config: r.Config.clone(), serial: r.serial, prior: r.stored, planned: r.stored.value}
	refreshes, destroys := !slices.Contains(flags, NoRefresh), slices.Contains(flags, Destroy)
	config := evaluate(r.schema.ValueType(), plan.config, atPlan)
	p.validate(r, config, &plan.Result)
	if refreshes {
		plan.prior = p.refresh(r, plan.prior, &plan.Result)
		plan.planned = plan.prior.value
	}
	// A destroy refreshes by means of an ordinary plan, whose error ends it.
	if !slices.Contains(flags, RefreshOnly) && (refreshes || !destroys) {
		plan.planned = p.propose(r, config, plan.prior, &plan.Result).value
	}
	if destroys {
		plan.planned = p.propose(r, r.null(), plan.prior, &plan.Result).value
	}
	plan.NoChanges = !plan.Failed() && plan.planned.Equal(plan.prior.value)
	return plan
}

// Import imports a resource, refreshes it, and stores that.
func (p *Process) Import(r *Resource, id string) Result {
	result := p.Configured
	if r.Exists() {
		result.refuse("Resource already managed by Terraform")
	}
	if result.Failed() {
		return result
	}
	imported := must(p.server.ImportResourceState(p.ctx, &tfprotov6.ImportResourceStateRequest{TypeName: r.kind, ID: id}))
	if result.add(imported.Diagnostics); result.Failed() {
		return result
	}
	first := imported.ImportedResources[0]
	found := p.refresh(r, state{r.decode(first.State), first.Private}, &result)
	if found.value.IsNull() {
		result.refuse("Cannot import non-existent remote object")
	}
	if !result.Failed() {
		r.store(found)
	}
	return result
}

// validate, refresh and propose each do nothing once the command has failed.
func (p *Process) validate(r *Resource, config tftypes.Value, result *Result) {
	if !result.Failed() {
		request := &tfprotov6.ValidateResourceConfigRequest{TypeName: r.kind, Config: wire(config)}
		result.add(must(p.server.ValidateResourceConfig(p.ctx, request)).Diagnostics)
	}
}

func (p *Process) refresh(r *Resource, s state, result *Result) state {
	if result.Failed() || s.value.IsNull() {
		return s
	}
	read := must(p.server.ReadResource(p.ctx, &tfprotov6.ReadResourceRequest{
		TypeName: r.kind, CurrentState: wire(s.value), Private: s.private,
	}))
	if result.add(read.Diagnostics); result.Failed() {
		return s
	}
	if value := r.decode(read.NewState); !value.IsNull() {
		return state{value, read.Private}
	}
	return state{value: r.null()}
}

func (p *Process) propose(r *Resource, config tftypes.Value, prior state, result *Result) state {
	if result.Failed() {
		return prior
	}
	planned := must(p.server.PlanResourceChange(p.ctx, &tfprotov6.PlanResourceChangeRequest{
		TypeName: r.kind, Config: wire(config), PriorState: wire(prior.value), PriorPrivate: prior.private,
		ProposedNewState: wire(r.merge(config, prior.value)),
	}))
	if result.add(planned.Diagnostics); result.Failed() {
		return prior
	}
	if len(planned.RequiresReplace) > 0 {
		r.tf.T.Errorf("%s requires replacement", r.kind)
	}
	return state{r.decode(planned.PlannedState), planned.PlannedPrivate}
}

// merge is Terraform's proposal: the configuration, with what was computed before.
func (r *Resource) merge(config, prior tftypes.Value) tftypes.Value {
	if config.IsNull() || prior.IsNull() {
		return config
	}
	proposed, had := fields(config), fields(prior)
	for _, a := range r.schema.Block.Attributes {
		if a.Computed && proposed[a.Name].IsNull() {
			proposed[a.Name] = had[a.Name]
		}
	}
	return tftypes.NewValue(config.Type(), proposed)
}
