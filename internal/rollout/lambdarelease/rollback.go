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
	return r.check(func(shared planner) rollout.Planner { return &rollbackPlanner{shared, r} })
}

type rollbackPlanner struct {
	planner
	opts Rollback
}

// Identify implements rollout.Planner.
func (q *rollbackPlanner) Identify(context.Context) (rollout.Intent, error) {
	intent := q.intent(RollbackKind, argument{usage.To, q.opts.To})
	if q.opts.KeepSettings {
		intent.Arguments = strings.TrimSpace(intent.Arguments + " " + usage.KeepSettings.String())
	}
	return intent, nil
}

// choose returns the target, and the rollout that tells of it. Changes are taken
// back one at a time, so a second rollback goes further.
func (q *rollbackPlanner) choose() (to release, by past, _ error) {
	var undone []string
	for _, entry := range q.history {
		changed := entry.Before.Code.SHA256 != entry.After.Code.SHA256 || entry.has(alias) && entry.Before.Version != ""
		switch {
		case q.opts.To != "" && (entry.id == q.opts.To || entry.Label == q.opts.To):
			return entry.After, entry, nil
		case q.opts.To != "":
		case entry.Undoes != "":
			undone = append(undone, entry.Undoes)
		case changed && entry.Before.Code.Key != "" && !slices.Contains(undone, entry.id):
			return entry.Before, entry, nil
		}
	}
	if q.opts.To != "" {
		return to, by, fmt.Errorf("no release of %s has the label or id %q; see %s", q.Function, q.opts.To, usage.ListRolloutsOf(q.Function))
	}
	return to, by, fmt.Errorf("history has nothing that %s ran before", q.Function)
}

// Plan implements rollout.Planner.
func (q *rollbackPlanner) Plan(ctx context.Context) (rollout.Plan, error) {
	if err := q.readHistory(ctx); err != nil {
		return rollout.Plan{}, err
	}
	to, by, err := q.choose()
	if err != nil {
		return rollout.Plan{}, err
	}
	name, parameter := q.Alias, cmp.Or(q.Parameter, q.lastParameter())
	if !q.PointerOnly {
		// A release from before the alias existed must still move it now.
		name = cmp.Or(name, by.Alias, q.history[0].Alias)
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
	if q.opts.To == "" {
		w.Undoes = by.id
	} else if q.pointsAt(to.Code) && (q.PointerOnly || q.latest.SHA256 == to.Code.SHA256 &&
		q.served.SHA256 == to.Code.SHA256 && w.Before.Version == to.Version) {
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
	return q.plan(w, notes...), nil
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
	if changed := old.SettingsThatDiffer(q.latest); len(changed) > 0 {
		notes = append(notes, fmt.Sprintf("version %s also brings back its own %s; %s runs the old code with today's",
			to.Version, strings.Join(changed, ", "), usage.KeepSettings))
	}
	return notes, nil
}
