package provider

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/rollout/hostsreplace"
	"rollcall/internal/rollout/record"
)

// model is a resource's arguments and results.
type model[M any] interface {
	*M
	// Request is given nil for a new resource, and the model itself in a refresh.
	Request(prior *M) rollout.Request
	Shared() *watched
	// Results copies in how the target stands.
	Results(rollout.Assessment)
	// Expect sets the results for a plan that has something to do. The version is nil if it is known only after the apply.
	Expect(version *record.Version)
}

// declared is a resource that the rollout engine keeps in place.
type declared[M any, P model[M]] struct {
	base
	// asks names the arguments that say what is to serve. While they stay the same, a plan can show what the refresh has found.
	asks []string
	// code names those among them that say nothing of the settings.
	code []string
	// bypassed names the likely cause, if something else has changed what serves. It may be nil.
	bypassed func(was, now record.Version) string
}

var _ interface {
	resource.ResourceWithConfigure
	resource.ResourceWithImportState
	resource.ResourceWithModifyPlan
	resource.ResourceWithValidateConfig
} = (*declared[ecsDeployment, *ecsDeployment])(nil)

func (r *declared[M, P]) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m M
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	_, err := P(&m).Request(nil).Check()
	if err == nil {
		_, _, err = P(&m).Shared().safeguards().Normalized()
	}
	if err != nil {
		r.report(&resp.Diagnostics, "Invalid value", err)
	}
}

// change is one step from a state to a plan.
type change[M any] struct {
	planned M
	// prior is nil for a new resource.
	prior *M
	call
	// wanted and had are the arguments of the two.
	wanted, had arguments
	// target is "" if the arguments name none.
	target string
}

// arguments are a plan's or a state's, without the results.
type arguments map[string]tftypes.Value

func argumentsOf(s schema.Schema, raw tftypes.Value) arguments {
	var all map[string]tftypes.Value
	_ = raw.As(&all) // a resource is an object, or null
	given := arguments{}
	for name, value := range all {
		if a, isAttribute := s.Attributes[name]; !isAttribute || a.IsRequired() || a.IsOptional() {
			given[name] = value
		}
	}
	return given
}

func (a arguments) known() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(a)), func(v tftypes.Value) bool { return !v.IsFullyKnown() })
}

func (c change[M]) differs(argument string) bool { return !c.wanted[argument].Equal(c.had[argument]) }

func (r *declared[M, P]) change(ctx context.Context, plan tfsdk.Plan, state tfsdk.State, m memory, diags *diag.Diagnostics) (c change[M]) {
	c.wanted, c.had = argumentsOf(r.schema, plan.Raw), argumentsOf(r.schema, state.Raw)
	if diags.Append(plan.Get(ctx, &c.planned)...); !state.Raw.IsNull() {
		diags.Append(state.Get(ctx, &c.prior)...)
	}
	if diags.HasError() {
		return c
	}
	shared := P(&c.planned).Shared()
	c.request, c.safeguards, c.retry = P(&c.planned).Request(c.prior), shared.safeguards(), shared.retries()
	c.check, c.names = shared.Check.ValueString(), r.names
	if checked, err := c.request.Check(); err == nil {
		c.target = fmt.Sprint(checked.Target, " ", c.wanted["alias"])
	}
	if c.prior == nil {
		return c
	}
	c.Reached, c.Rollout = m.Reached, P(c.prior).Shared().RolloutID.ValueString()
	if c.differs("triggers") && !m.Imported {
		c.Trigger = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, c.had["triggers"], c.wanted["triggers"])))
	}
	return c
}

func (r *declared[M, P]) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	m := recall(ctx, req.Private, diags)
	m.Refresh = nil
	c := r.change(ctx, tfsdk.Plan(req.State), req.State, m, diags)
	if r.account == nil || diags.HasError() {
		m.keep(ctx, resp.Private, diags)
		return
	}
	a, err := r.account.assess(ctx, c.call)
	if m.Reached == nil && !m.Imported && a.Decision.Action == record.Reject { // state of version 0 was saved only with its version in place
		m.Reached, c.Reached = &a.Wanted, new(a.Wanted)
		a, err = r.account.assess(ctx, c.call)
	}
	m.Refresh = &refresh{Process: r.account.process, Target: c.target}
	switch {
	case errors.Is(err, ecsservice.ErrUnknown), errors.Is(err, awslambda.ErrUnknown), errors.Is(err, codedeployrelease.ErrUnknown),
		errors.Is(err, hostsreplace.ErrUnknown):
		resp.State.RemoveResource(ctx)
		return
	case err != nil && m.Imported && m.Serves == nil:
		r.report(diags, "rollcall cannot import this", err)
	case err != nil: // an error here would also keep a destroy out
		m.Refresh.Failed, m.Refresh.Warnings = true, cannotTell(err)
	default:
		m.Refresh.Review = record.Review{Basis: a.Basis, Wanted: new(a.Wanted), Idle: !a.Pending()}
		m.Refresh.Warnings = append(r.noteServing(&m, a), warningsOf(a)...)
		P(c.prior).Results(a)
		diags.Append(resp.State.Set(ctx, c.prior)...)
	}
	m.keep(ctx, resp.Private, diags)
}

// noteServing remembers how the target stands, and warns if it has moved with no rollout.
func (r *declared[M, P]) noteServing(m *memory, a rollout.Assessment) (all warnings) {
	now := a.Serves
	now.Hosts = nil // a group replaces those by itself
	last, _ := a.Record.Serving()
	byRollout := a.Unfinished != nil || (a.Record.LastIs(now) && last.Revision == now.Revision)
	if was := m.Serves; was != nil && r.bypassed != nil && !byRollout && (!was.SameCode(now) || was.Revision != now.Revision) {
		all.add("Something has deployed to "+a.Target+" past rollcall", "Serving now: "+a.Serving, r.bypassed(*was, now))
	}
	m.Serves = &now
	if a.Decision.Action == record.Nothing {
		m.Reached = new(a.Wanted)
	}
	return all
}

func (r *declared[M, P]) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	none := tfsdk.State{Schema: req.Plan.Schema, Raw: tftypes.NewValue(req.Plan.Raw.Type(), nil)}
	r.apply(ctx, req.Plan, none, memory{}, &resp.State, resp.Private, &resp.Diagnostics)
}

func (r *declared[M, P]) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.apply(ctx, req.Plan, req.State, recall(ctx, req.Private, &resp.Diagnostics), &resp.State, resp.Private, &resp.Diagnostics)
}

// apply sets the state only on success. With any other state, the next apply would skip the rollout, and destroy what still serves.
func (r *declared[M, P]) apply(
	ctx context.Context, plan tfsdk.Plan, prior tfsdk.State, m memory, state *tfsdk.State, remembered private, diags *diag.Diagnostics,
) {
	c := r.change(ctx, plan, prior, m, diags)
	if diags.HasError() {
		return
	}
	c.Review = r.review(c, m.Refresh)
	a, done := r.account.apply(ctx, c.call, diags)
	if !done {
		return
	}
	next := memory{Reached: m.Reached}
	r.noteServing(&next, a)
	if a.Decision.Action == record.Ship { // it has shipped, and reads do not show that yet
		next.Reached, next.Serves = new(a.Wanted), nil
	}
	if a.Decision.Action == record.Withhold {
		warningsOf(a).report(diags)
	}
	next.keep(ctx, remembered, diags)
	P(&c.planned).Results(a)
	diags.Append(state.Set(ctx, &c.planned)...)
	state.Raw = keepKnown(plan.Raw, state.Raw)
}

// keepKnown holds the results to what the plan showed of them. The next refresh brings them up to date.
func keepKnown(planned, found tftypes.Value) tftypes.Value {
	var shown, results map[string]tftypes.Value
	_, _ = planned.As(&shown), found.As(&results) // a resource is an object
	results = maps.Clone(results)
	for name, value := range shown {
		if value.IsFullyKnown() {
			results[name] = value
		}
	}
	return tftypes.NewValue(found.Type(), results)
}

// Delete only forgets.
func (r *declared[M, P]) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var prior M
	if resp.Diagnostics.Append(req.State.Get(ctx, &prior)...); !resp.Diagnostics.HasError() {
		r.refuseUnfinished(ctx, P(&prior).Request(&prior), &resp.Diagnostics)
	}
}
