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
	"rollcall/internal/rollout/record"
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
	c, err := r.check(func(shared planner) rollout.Planner { return &rollbackPlanner{shared, r} })
	c.Once = true
	return c, err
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

// named returns the release that has the request's label or id, and its alias.
func (q *rollbackPlanner) named(ctx context.Context) (to record.Version, alias string, _ error) {
	if journal.IsID(q.opts.To) {
		if result, found, err := q.session.Result(ctx, q.opts.To); err != nil || (found && result.Served) {
			return result.To, result.Alias, err
		}
	}
	label, err := q.session.Label(ctx, q.Function, record.Named(q.opts.To))
	if err != nil {
		return to, "", err
	}
	if label == nil {
		return to, "", fmt.Errorf("no release of %s has the label or id %q; see %s", q.Function, q.opts.To, usage.ListRolloutsOf(q.Function))
	}
	return record.Version{Code: []record.Artifact{label.Code}, Revision: label.Revision}, label.Alias, nil
}

// previous returns the release before the last. Releases are taken back one at a time, so a second rollback goes further.
func (q *rollbackPlanner) previous() (record.WayBack, error) {
	last, _ := q.record.Serving()
	back, found := q.record.Previous(last.Version)
	// A release from before the alias existed must still move it now.
	served := record.Version{Code: []record.Artifact{{Digest: q.served.SHA256}}}
	if !found && slices.ContainsFunc(q.whole.Releases, func(r record.Release) bool { return r.SameCode(served) }) {
		back, found = q.whole.Previous(served)
	}
	if !found {
		return back, fmt.Errorf("%w; name a release with %s, or release the good source again", rollout.NoWayBack(q.Function, q.record), usage.To)
	}
	return back, nil
}

// choose reads the function, and returns where it is to go, with the alias and the parameter that go with it.
func (q *rollbackPlanner) choose(ctx context.Context) (back record.WayBack, alias, parameter string, err error) {
	if err = q.readRecords(ctx, ""); err == nil && q.opts.To != "" {
		back.To.Version, alias, err = q.named(ctx)
	}
	if err != nil {
		return back, "", "", err
	}
	if alias = cmp.Or(q.Alias, alias, q.whole.Last.Alias); q.PointerOnly {
		alias = ""
	}
	if err := q.readRecords(ctx, alias); err != nil {
		return back, "", "", err
	}
	parameter = cmp.Or(q.Parameter, q.keptParameter())
	if err = q.observe(ctx, alias, parameter); err == nil && q.opts.To == "" {
		back, err = q.previous()
	}
	for _, r := range q.record.Releases { // a label that was given to a stored zip knows no version
		if back.To.Revision == "" && r.SameCode(back.To.Version) {
			back.To.Revision = r.Revision
		}
	}
	return back, alias, parameter, err
}

// Compare implements rollout.Planner.
func (q *rollbackPlanner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	back, name, parameter, err := q.choose(ctx)
	if err != nil {
		return c, err
	}
	to := release{Version: back.To.Revision}
	if to.Code, err = q.s3.Verify(ctx, ZipOf(back.To.Version)); err != nil {
		return c, fmt.Errorf("cannot go back: %w", err)
	}
	settings, notes, err := q.checkVersion(ctx, &to, name)
	if err != nil {
		return c, err
	}
	c, _ = q.compare(name, to.Code, settings) // variables that cannot be read must not keep a rollback out
	c.Rollback, c.Differs, c.Wanted.Revision = true, "it is to go back", to.Version
	// It takes back the last release, even if someone has moved the alias since, or Terraform has yet to deploy that.
	if last, found := q.record.Serving(); found {
		c.Serves = last.Version
	}
	there := q.runs(to.Code) && q.route.Version == to.Version
	if q.opts.To != "" && (parameter == "" || q.pointsAt(to.Code)) && (q.PointerOnly || there) {
		c.Differs, c.InPlace = "", q.Function+" is already at "+q.describe(ctx, to)
	}
	c.Plan = func(ctx context.Context, d record.Decision) (rollout.Plan, error) {
		w, err := q.begin(ctx, d, to, name, parameter)
		if err != nil {
			return rollout.Plan{}, err
		}
		w.rollback, w.Undoes = true, back.Undone.Rollout
		q.addMoves(w)
		plan := q.plan(ctx, w, notes...)
		if q.opts.To == "" {
			plan.Question = rollout.JustRolledBack(q.Function, q.record.Last)
		}
		return plan, nil
	}
	return c, nil
}

func (q *rollbackPlanner) addMoves(w *work) {
	w.add(len(w.Unsaved) > 0, adopt)
	switch {
	case q.PointerOnly:
	case w.Alias == "":
		w.add(true, code)
	case w.After.Version != "":
		w.add(true, alias, code) // callers first
	default:
		q.ship(w)
	}
	w.add(w.Pointer != nil, point)
}

// checkVersion drops the target's version unless the alias can simply return to it. It returns the version whose settings will serve.
func (q *rollbackPlanner) checkVersion(ctx context.Context, to *release, alias string) (_ awslambda.Function, notes []string, _ error) {
	version := to.Version
	to.Version = ""
	if alias == "" || q.opts.KeepSettings || version == "" || version == awslambda.Latest {
		return q.latest, nil, nil
	}
	old, err := q.lambda.Get(ctx, version)
	const afresh = ", so its code is published afresh, with today's settings"
	switch state := cmp.Or(old.Uncallable, old.Failure); {
	case err != nil && !errors.Is(err, awslambda.ErrUnknown):
		return old, nil, err
	case old.SHA256 != to.Code.SHA256: // a function that was made again numbers its versions from 1 again
		return q.latest, []string{"version " + version + " is gone" + afresh}, nil
	case state != "":
		return q.latest, []string{"version " + version + " takes no calls (" + state + ")" + afresh}, nil
	}
	to.Version = version
	if old.Inactive {
		notes = append(notes, "version "+to.Version+" is Inactive, so it is woken with a call first; the alias moves once it is Active")
	}
	if changed := old.SettingsThatDiffer(q.latest); len(changed) > 0 {
		notes = append(notes, fmt.Sprintf("version %s also brings back its own %s; %s runs the old code with today's",
			to.Version, strings.Join(changed, ", "), usage.KeepSettings))
	}
	return old, notes, nil
}
