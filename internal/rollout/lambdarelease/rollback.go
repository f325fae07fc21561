package lambdarelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// Rollback asks for a function to go back to what it ran before. The alias and
// the parameter are by default those of the rollout that it goes back to.
type Rollback struct {
	Options
	// To is a label or a rollout's id. Without it, the last change is taken back.
	To string
	// KeepSettings publishes the old code afresh, so that its old settings do not return with it.
	KeepSettings bool
}

// Check implements rollout.Request.
func (r Rollback) Check() (rollout.Checked, error) {
	r.Shift = nil // callers go back at once
	return r.check(func(shared planner) rollout.Planner { return &rollbackPlanner{shared, r} })
}

type rollbackPlanner struct {
	planner
	opts Rollback
}

// Identify implements rollout.Planner.
func (q *rollbackPlanner) Identify(context.Context) (journal.Intent, error) {
	intent := q.intent(RollbackKind, argument{usage.To, q.opts.To})
	if q.opts.KeepSettings {
		intent.Arguments = strings.TrimSpace(intent.Arguments + " " + usage.KeepSettings.String())
	}
	return intent, nil
}

// choose returns the target, and the rollout that tells of it. Changes are taken
// back one at a time, so a second rollback goes further.
func (q *rollbackPlanner) choose() (to release, by past, _ error) {
	h := q.history
	if q.opts.To == "" {
		if by, found := h.lastChange(); found {
			return by.Work.Before, by, advise(h.WholeSince(by.ID))
		}
		return to, by, advise(cmp.Or(h.WholeSince(""), fmt.Errorf("history has nothing that %s ran before", q.Function)))
	}
	if i := slices.IndexFunc(h.served, func(p past) bool { return p.ID == q.opts.To || p.Work.Label == q.opts.To }); i >= 0 {
		return h.served[i].Work.After, h.served[i], nil
	}
	if by, found := h.named(q.opts.To); found && len(h.served) > 0 {
		return by.Work.After, by, nil
	}
	return to, by, fmt.Errorf("no release of %s has the label or id %q; see %s", q.Function, q.opts.To, usage.ListRolloutsOf(q.Function))
}

func advise(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; name a release with %s, or release the good source again", err, usage.To)
}

// Plan implements rollout.Planner.
func (q *rollbackPlanner) Plan(ctx context.Context) (_ rollout.Plan, err error) {
	if q.history, err = q.readHistory(ctx); err != nil {
		return rollout.Plan{}, err
	}
	to, by, err := q.choose()
	if err != nil {
		return rollout.Plan{}, err
	}
	name, parameter := q.Alias, cmp.Or(q.Parameter, q.history.lastParameter())
	if !q.PointerOnly {
		// A release from before the alias existed must still move it now.
		name = cmp.Or(name, by.Work.Alias, q.history.served[0].Work.Alias)
	}
	if err := q.observe(ctx, name, parameter); err != nil {
		return rollout.Plan{}, err
	}
	if to.Code, err = q.s3.Verify(ctx, to.Code); err != nil {
		return rollout.Plan{}, fmt.Errorf("cannot go back: %w", err)
	}
	notes, err := q.checkVersion(ctx, &to, name)
	if err != nil {
		return rollout.Plan{}, err
	}
	w, err := q.begin(ctx, to, name, parameter, to.Code.Bucket)
	if err != nil {
		return rollout.Plan{}, err
	}
	w.rollback = true
	if q.opts.To == "" {
		w.Undoes = by.ID
	} else if q.pointsAt(to.Code) && (q.PointerOnly || q.runs(to.Code) && w.Before.Version == to.Version) {
		return rollout.Plan{Unneeded: q.Function + " is already at " + q.describe(to)}, nil
	}
	w.add(len(w.Unsaved) > 0, adopt)
	switch {
	case q.PointerOnly:
	case name == "":
		w.add(true, code)
	case to.Version != "":
		w.add(true, alias, code) // callers first
	default:
		q.ship(w)
	}
	w.add(parameter != "", point)
	plan := q.plan(w, notes...)
	if q.opts.To == "" {
		plan.Doubt = q.history.JustRolledBack(RollbackKind)
	}
	return plan, nil
}

// checkVersion drops the target's version unless the alias can simply return to it.
func (q *rollbackPlanner) checkVersion(ctx context.Context, to *release, alias string) (notes []string, _ error) {
	if alias == "" || q.opts.KeepSettings || to.Version == "" {
		to.Version = ""
		return nil, nil
	}
	old, err := q.lambda.Get(ctx, to.Version)
	// A function that was made again numbers its versions from 1 again.
	if errors.Is(err, awslambda.ErrUnknown) || err == nil && old.SHA256 != to.Code.SHA256 {
		notes, to.Version = []string{"version " + to.Version + " is gone, so its code is published afresh, with today's settings"}, ""
		return notes, nil
	}
	if err != nil {
		return nil, err
	}
	if state := cmp.Or(old.Uncallable, old.Failure); state != "" {
		notes = []string{"version " + to.Version + " takes no calls (" + state + "), so its code is published afresh, with today's settings"}
		to.Version = ""
		return notes, nil
	}
	if old.Inactive {
		notes = append(notes, "version "+to.Version+" is Inactive, so it is woken with a call first; the alias moves once it is Active")
	}
	if changed := old.SettingsThatDiffer(q.latest); len(changed) > 0 {
		notes = append(notes, fmt.Sprintf("version %s also brings back its own %s; %s runs the old code with today's",
			to.Version, strings.Join(changed, ", "), usage.KeepSettings))
	}
	return notes, nil
}
