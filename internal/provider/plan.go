package provider

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"rollcall/internal/rollout/record"
)

// unread is a basis that no target has. After a refresh that failed, an apply may find the target in place, but ships nothing.
const unread = "unread"

// review is what a plan shows of a refresh. It is nil if the plan shows none of it.
func (r *declared[M, P]) review(c change[M], seen *refresh) *record.Review {
	switch {
	case seen == nil || seen.Target != c.target:
		return nil
	case seen.Wanted != nil && r.changesCodeAlone(c):
		return &record.Review{Basis: seen.Basis, Settings: seen.Wanted.Settings}
	case slices.ContainsFunc(r.asks, c.differs): // the refresh looked at what the old arguments name
		return &record.Review{Basis: seen.Basis}
	case seen.Failed:
		return &record.Review{Basis: unread}
	}
	return &seen.Review
}

// changesCodeAlone goes by triggers. Without any, the same apply may be changing the settings too, and nothing says so.
func (r *declared[M, P]) changesCodeAlone(c change[M]) bool {
	return slices.ContainsFunc(r.code, c.differs) && !c.wanted["triggers"].IsNull() && !c.differs("triggers")
}

func (r *declared[M, P]) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	if req.Plan.Raw.IsNull() {
		return
	}
	m := recall(ctx, req.Private, diags)
	c := r.change(ctx, req.Plan, req.State, m, diags)
	if diags.HasError() {
		return
	}
	r.checkSetUp(ctx, c, diags)
	review, edited := r.review(c, m.Refresh), slices.ContainsFunc(slices.Collect(maps.Keys(c.wanted)), c.differs)
	switch {
	case c.prior == nil || slices.ContainsFunc(r.asks, c.differs) || c.differs("retry"): // the refresh decided without these
		r.preview(ctx, c, diags)
		P(&c.planned).Expect(nil)
	case !edited && (review == nil || (review.Idle && r.account != nil && m.Refresh.Process != r.account.process)):
		// Terraform would not ask again at apply about a plan with no change. So an argument was unknown, and has turned
		// out as it was, or there has been no refresh. Either way, what the arguments name must be read now.
		pending, basis := r.preview(ctx, c, diags)
		stale := review != nil && basis != "" && basis != review.Basis // the results in the state no longer hold
		if !pending && !stale {
			return
		}
		if m.Refresh != nil {
			m.Refresh.Wanted, m.Refresh.Idle = nil, false
			m.keep(ctx, resp.Private, diags)
		}
		P(&c.planned).Expect(nil)
	case review == nil, review.Idle && !c.wanted.known(): // the apply may yet look for itself, as above
		P(&c.planned).Expect(nil)
	case review.Idle:
		m.Refresh.Warnings.report(diags)
		resp.Plan.Raw = keepKnown(req.Plan.Raw, req.State.Raw)
		return
	default:
		m.Refresh.Warnings.report(diags)
		P(&c.planned).Expect(review.Wanted)
	}
	diags.Append(resp.Plan.Set(ctx, &c.planned)...)
}

// preview warns of what the arguments come to, where that can be known, and reports whether an apply may have something to do.
// What they name may not exist until the apply.
func (r *declared[M, P]) preview(ctx context.Context, c change[M], diags *diag.Diagnostics) (pending bool, basis string) {
	if r.account == nil || !c.wanted.known() {
		return false, ""
	}
	a, err := r.account.assess(ctx, c.call)
	_, damaged := errors.AsType[*record.DamagedError](err)
	switch {
	case err == nil:
		warningsOf(a).report(diags)
	case misuse(err, r.names) != "":
		r.report(diags, "Invalid value", err)
	case damaged:
		cannotTell(err).report(diags)
	}
	return err != nil || a.Pending(), a.Basis
}

// checkSetUp fails the first plan for what would fail every rollout.
func (r *declared[M, P]) checkSetUp(ctx context.Context, c change[M], diags *diag.Diagnostics) {
	if r.account == nil {
		return
	}
	if c.prior == nil {
		r.account.requireTable(ctx, diags)
	}
	if c.prior == nil || c.differs("alarms") {
		r.account.requireAlarms(ctx, P(&c.planned).Shared().knownAlarms(), diags)
	}
}
