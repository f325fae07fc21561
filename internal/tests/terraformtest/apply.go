package terraformtest

import (
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Apply applies a saved plan. It stores the plan's refresh even if it then fails.
func (p *Process) Apply(plan *Plan) Result {
	r, result := plan.resource, p.Configured
	if plan.Failed() {
		result.refuse("Cannot apply incomplete plan")
	}
	if plan.serial != r.serial {
		result.Stale = true
		result.refuse("Saved plan is stale")
	}
	if result.Failed() {
		return result
	}
	r.store(plan.prior)
	switch {
	case plan.NoChanges:
		result.NoChanges = true
	case plan.planned.IsNull():
		p.change(r, r.null(), state{r.null(), plan.prior.private}, &result)
	default:
		p.planAgainAndChange(plan, &result)
	}
	return result
}

// planAgainAndChange holds the provider to its first plan, now that the configuration is known.
func (p *Process) planAgainAndChange(plan *Plan, result *Result) {
	r := plan.resource
	config := evaluate(r.schema.ValueType(), plan.config, atApply)
	p.validate(r, config, result)
	final := p.propose(r, config, plan.prior, result)
	if result.Failed() {
		return
	}
	if departed := departures(r.kind, plan.planned, final.value); departed != nil {
		result.Inconsistent = true
		result.refuse("Provider produced inconsistent final plan", departed...)
		return
	}
	if result.NoChanges = final.value.Equal(plan.prior.value); !result.NoChanges {
		p.change(r, config, final, result)
	}
}

// change also holds the provider to leaving the state alone on a failure, without which the next apply would skip the resource.
func (p *Process) change(r *Resource, config tftypes.Value, planned state, result *Result) {
	applied := must(p.server.ApplyResourceChange(p.ctx, &tfprotov6.ApplyResourceChangeRequest{
		TypeName: r.kind, Config: wire(config), PriorState: wire(r.stored.value),
		PlannedState: wire(planned.value), PlannedPrivate: planned.private,
	}))
	result.add(applied.Diagnostics)
	next := state{r.decode(applied.NewState), applied.Private}
	departed := departures(r.kind, planned.value, next.value)
	switch {
	case result.Failed() && !next.value.Equal(r.stored.value):
		r.tf.T.Errorf("a failure has changed the state:\n%s", result)
	case result.Failed():
	case departed != nil || !next.value.IsFullyKnown():
		r.tf.T.Errorf("the provider produced an inconsistent result: %q in %s", departed, next.value)
	}
	if next.value.IsNull() {
		next.private = nil // Terraform keeps nothing of a resource that does not exist
	}
	r.store(next)
}
