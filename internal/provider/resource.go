package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
)

// model is a resource's arguments and results.
type model[M any] interface {
	*M
	// Declare returns the goal. The prior state is nil for a new resource, and is the model itself in a refresh.
	Declare(prior *M) (rollout.Goal, time.Duration)
	Safeguards() journal.Safeguards
	// Results copies in what the goal has seen. The memory gets what an apply would ship.
	Results(rollout.Goal, rollout.Assessment, *memory)
	// Expect sets the results for a plan that has something to do. The memory is nil if it is out of date.
	Expect(prior *M, m *memory)
}

// base is what all the resources share.
type base struct {
	name    string
	schema  schema.Schema
	account *account
}

func (b *base) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + b.name
}

func (b *base) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = b.schema
}

func (b *base) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	b.account, _ = req.ProviderData.(*account) // nil until the provider's settings are known
}

// forget is the advice for a destroy that is refused.
const forget = "To forget it regardless, run `terraform state rm` on it."

// declared is a resource that the rollout engine keeps in place.
type declared[M any, P model[M]] struct {
	base
	// version names the arguments that say what is to serve. A change to any other asks for nothing anew.
	version []string
	// retry is the next step after a version has proved bad.
	retry string
	// fromID reads an import's id.
	fromID func(id string) (arguments map[string]attr.Value, ok bool)
	idForm string
}

func (r *declared[M, P]) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m M
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	goal, _ := P(&m).Declare(nil)
	_, err := goal.Names()
	if err == nil {
		_, _, err = P(&m).Safeguards().Normalized()
	}
	if err != nil {
		problemOf(err).report(&resp.Diagnostics, "Invalid value")
	}
}

// arguments are a plan's or a state's, without the results.
type arguments map[string]tftypes.Value

func (r *declared[M, P]) arguments(raw tftypes.Value) arguments {
	var all map[string]tftypes.Value
	_ = raw.As(&all) // a resource is an object, or null
	given := arguments{}
	for name, value := range all {
		if a, isAttribute := r.schema.Attributes[name]; !isAttribute || a.IsRequired() || a.IsOptional() {
			given[name] = value
		}
	}
	return given
}

// change is one step from a state to a plan.
type change[M any] struct {
	planned M
	// prior is nil for a new resource.
	prior *M
	rollout.Declaration
	// known says that no argument is unknown.
	known bool
}

func (r *declared[M, P]) change(ctx context.Context, plan tfsdk.Plan, state tfsdk.State, m memory, diags *diag.Diagnostics) (c change[M]) {
	diags.Append(plan.Get(ctx, &c.planned)...)
	wanted, had := r.arguments(plan.Raw), r.arguments(state.Raw)
	if !state.Raw.IsNull() {
		diags.Append(state.Get(ctx, &c.prior)...)
		differs := func(name string) bool { return !wanted[name].Equal(had[name]) }
		c.Forced = differs("triggers") && !m.Imported
		c.Changed = c.Forced || slices.ContainsFunc(r.version, differs)
	}
	c.known = !slices.ContainsFunc(slices.Collect(maps.Values(wanted)), func(v tftypes.Value) bool { return !v.IsFullyKnown() })
	c.Inputs = fmt.Sprint(wanted)
	c.Goal, c.Timeout = P(&c.planned).Declare(c.prior)
	return c
}

func (r *declared[M, P]) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	m := memory{Imported: recall(ctx, req.Private, diags).Imported}
	c := r.change(ctx, tfsdk.Plan(req.State), req.State, m, diags)
	if r.account == nil || diags.HasError() {
		return
	}
	c.Goal, _ = P(c.prior).Declare(c.prior) // a refresh ships nothing that was reviewed
	switch a, err := r.account.assess(ctx, c.Declaration); {
	case errors.Is(err, ecsservice.ErrUnknown), errors.Is(err, awslambda.ErrUnknown):
		resp.State.RemoveResource(ctx)
		return
	case err != nil && m.Imported:
		problemOf(err).report(diags, "rollcall cannot import this")
	case err != nil:
		m.Problem = problemOf(err)
	default:
		m.Pending = a.Pending()
		P(c.prior).Results(c.Goal, a, &m)
		diags.Append(resp.State.Set(ctx, c.prior)...)
		m.Warnings = warningsOf(a, r.retry)
	}
	m.keep(ctx, resp.Private, diags)
}

func (r *declared[M, P]) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	if req.Plan.Raw.IsNull() {
		return
	}
	m := recall(ctx, req.Private, diags)
	c := r.change(ctx, req.Plan, req.State, m, diags)
	switch {
	case diags.HasError():
		return
	case c.prior == nil || c.Changed:
		r.preview(ctx, c, diags)
		P(&c.planned).Expect(c.prior, nil)
	case m.Problem != nil:
		m.Problem.report(diags, "rollcall cannot tell what this calls for")
	default:
		if m.Warnings.report(diags); !m.Pending && req.Plan.Raw.Equal(req.State.Raw) {
			return
		}
		P(&c.planned).Expect(c.prior, &m)
	}
	diags.Append(resp.Plan.Set(ctx, &c.planned)...)
}

// preview finds what is wrong with new arguments, where that can be known. What they name may not exist until the apply.
func (r *declared[M, P]) preview(ctx context.Context, c change[M], diags *diag.Diagnostics) {
	if r.account == nil || !c.known {
		return
	}
	if a, err := r.account.assess(ctx, c.Declaration); err == nil {
		warningsOf(a, r.retry).report(diags)
	} else if misuse(err) != "" {
		problemOf(err).report(diags, "Invalid value")
	}
}

func (r *declared[M, P]) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	none := tfsdk.State{Schema: req.Plan.Schema, Raw: tftypes.NewValue(req.Plan.Raw.Type(), nil)}
	r.apply(ctx, r.change(ctx, req.Plan, none, memory{}, &resp.Diagnostics), &resp.State, resp.Private, &resp.Diagnostics)
}

func (r *declared[M, P]) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	diags := &resp.Diagnostics
	r.apply(ctx, r.change(ctx, req.Plan, req.State, recall(ctx, req.Private, diags), diags), &resp.State, resp.Private, diags)
}

// apply sets the state only on success. With any other state, the next apply would skip the rollout, and destroy what still serves.
func (r *declared[M, P]) apply(ctx context.Context, c change[M], state *tfsdk.State, remembered private, diags *diag.Diagnostics) {
	if diags.HasError() {
		return
	}
	a, err := r.account.apply(ctx, c.Declaration, P(&c.planned).Safeguards(), diags)
	if err != nil {
		failure(err, a, r.retry).report(diags, "rollcall has not put this in place")
		return
	}
	var m memory
	P(&c.planned).Results(c.Goal, a, &m)
	if a.Withhold {
		warningsOf(a, r.retry).report(diags)
	}
	m.keep(ctx, remembered, diags)
	diags.Append(state.Set(ctx, &c.planned)...)
}

// Delete only forgets. What the resource guards is destroyed next, so it refuses while a rollout is half done.
func (r *declared[M, P]) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var prior M
	if resp.Diagnostics.Append(req.State.Get(ctx, &prior)...); resp.Diagnostics.HasError() {
		return
	}
	goal, _ := P(&prior).Declare(&prior)
	switch j, err := r.account.unfinished(ctx, goal); {
	case err != nil:
		resp.Diagnostics.AddError("rollcall cannot tell whether a rollout is unfinished", lines(cloud.Explain(err), forget))
	case j != nil:
		resp.Diagnostics.AddError("A rollout of "+j.Target+" has not ended", lines(
			fmt.Sprintf("Rollout %s is %s: %s", j.ID, j.Status, cmp.Or(j.Reason, "no reason is stored")),
			"Serving now: "+cmp.Or(j.Serves, "unknown"), "Next: "+j.NextMoves(), forget))
	}
}

func (r *declared[M, P]) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	given, ok := r.fromID(req.ID)
	if !ok {
		resp.Diagnostics.AddError("Invalid id", fmt.Sprintf("%q does not have the form %s.", req.ID, r.idForm))
	}
	for name, value := range given {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(name), value)...)
	}
	memory{Imported: true}.keep(ctx, resp.Private, &resp.Diagnostics)
}

// idParts reads an id such as CLUSTER/SERVICE into the named arguments. The last may hold slashes.
func idParts(names ...string) func(string) (map[string]attr.Value, bool) {
	return func(id string) (map[string]attr.Value, bool) {
		parts, given := strings.SplitN(id, "/", len(names)), map[string]attr.Value{}
		if len(parts) < len(names) || slices.Contains(parts, "") {
			return nil, false
		}
		for i, name := range names {
			given[name] = types.StringValue(parts[i])
		}
		return given, true
	}
}
