package lambdarelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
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
	c.Once, c.Rollback = true, &rollout.Rollback{Named: r.To != "", Alias: r.Alias}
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

// choice is where a rollback goes, and from what, with the alias and the parameter that go with it.
type choice struct {
	record.WayBack
	from             record.Version
	passed           []record.Release
	alias, parameter string
}

// named returns the release that has the request's label or id.
func (q *rollbackPlanner) named(ctx context.Context) (to record.Release, alias string, _ error) {
	if journal.IsID(q.opts.To) {
		if result, found, err := q.session.Result(ctx, q.opts.To); err != nil || (found && result.Served) {
			return record.Release{Version: result.To, Rollout: result.Rollout}, result.Alias, err
		}
	}
	label, err := q.session.Label(ctx, q.Function, record.Named(q.opts.To))
	if err != nil {
		return to, "", err
	}
	if label == nil {
		return to, "", fmt.Errorf("no release of %s has the label or id %q; see %s", q.Function, q.opts.To, usage.ListRolloutsOf(q.Function))
	}
	to.Code, to.Revision, to.Rollout = []record.Artifact{label.Code}, label.Revision, label.Rollout
	return to, label.Alias, nil
}

// CheckName implements rollout.Naming.
func (q *rollbackPlanner) CheckName(ctx context.Context, _ string) error {
	_, _, err := q.named(ctx)
	return err
}

// canary returns a newer version to which the alias sends a share of its calls, beside the last release. That is then the last change.
func (q *rollbackPlanner) canary(ctx context.Context, serves record.Version) (v record.Version, found bool, _ error) {
	for version := range q.route.Weights {
		shared, _ := strconv.Atoi(version) // Lambda shares calls only between numbered versions
		main, _ := strconv.Atoi(q.route.Version)
		if shared < main || !q.record.LastIs(serves) {
			continue
		}
		f, err := q.lambda.Get(ctx, version)
		v, _ = q.versionOf(f.Code(), f) // unread variables must not keep a rollback out
		v.Revision = version
		return v, err == nil, err
	}
	return v, false, nil
}

// passed returns the releases since a named one. A label may be much older than the last release of its zip.
func (q *rollbackPlanner) passed(ctx context.Context, to record.Release, alias string) ([]record.Release, error) {
	since, err := q.session.ResultsSince(ctx, to.Rollout, alias)
	for i, result := range slices.Backward(since) {
		if to.Rollout != q.opts.To && result.Served && result.To.SameCode(to.Version) {
			return record.Passed(since[i+1:]), err
		}
	}
	return record.Passed(since), err
}

// leaves returns what the rollback takes back, which is what callers get. But it is still the last release
// if there is no alias, since Terraform may have yet to deploy it.
func (q *rollbackPlanner) leaves() record.Version {
	serves, _ := q.serves() // unread variables must not keep a rollback out
	if last, released := q.record.Serving(); released && q.route.Version == "" {
		return last.Version
	}
	for _, r := range slices.Backward(q.record.Releases) {
		if r.Is(serves) || (r.SameCode(serves) && r.Revision == serves.Revision) {
			return r.Version
		}
	}
	return serves
}

// previous returns the release before a version. Releases are taken back one at a time, so a second rollback goes further.
func (q *rollbackPlanner) previous(from record.Version) (record.WayBack, error) {
	scope := record.CodeAndSettings
	if q.opts.KeepSettings {
		scope = record.CodeAlone
	}
	back, found := q.record.Previous(from, scope)
	// A release from before the alias existed must still move it now.
	served := record.Version{Code: []record.Artifact{{Digest: q.served.Code().Hash()}}}
	if !found && slices.ContainsFunc(q.whole.Releases, func(r record.Release) bool { return r.SameCode(served) }) {
		back, found = q.whole.Previous(served, scope)
	}
	if !found {
		return back, fmt.Errorf("%w; name a release with %s, or release the good source again", rollout.NoWayBack(q.Function, q.record), usage.To)
	}
	return back, nil
}

// choose also reads the function.
func (q *rollbackPlanner) choose(ctx context.Context) (c choice, err error) {
	if err = q.readRecords(ctx, ""); err == nil && q.opts.To != "" {
		c.To, c.alias, err = q.named(ctx)
	}
	if err != nil {
		return c, err
	}
	if c.alias = cmp.Or(q.Alias, c.alias, q.whole.Last.Alias); q.PointerOnly {
		c.alias = ""
	}
	if err := q.readRecords(ctx, c.alias); err != nil {
		return c, err
	}
	c.parameter = cmp.Or(q.Parameter, q.keptParameter())
	if err := q.observe(ctx, c.alias, c.parameter); err != nil {
		return c, err
	}
	c.from = q.leaves()
	back, last, byHand := q.record.TakenBackByHand(c.from)
	canary, splits, err := q.canary(ctx, c.from)
	if err != nil {
		return c, err
	}
	if byHand {
		c.from = last
	}
	switch {
	case q.opts.To != "":
		c.passed, err = q.passed(ctx, c.To, c.alias)
	case byHand:
		c.WayBack = back
	case splits:
		c.To.Version, c.from = c.from, canary
	default:
		c.WayBack, err = q.previous(c.from)
	}
	for _, r := range q.record.Releases { // a label that was given to a stored zip knows no version
		if c.To.Revision == "" && r.SameCode(c.To.Version) {
			c.To.Revision = r.Revision
		}
	}
	return c, err
}

// Compare implements rollout.Planner.
func (q *rollbackPlanner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	back, err := q.choose(ctx)
	if err != nil {
		return c, err
	}
	name, parameter := back.alias, back.parameter
	to := release{Version: back.To.Revision}
	if to.Code, err = q.verify(ctx, CodeOf(back.To.Version)); err != nil {
		return c, fmt.Errorf("cannot go back: %w", err)
	}
	settings, notes, err := q.checkVersion(ctx, &to, name)
	if err != nil {
		return c, err
	}
	c, _ = q.compare(name, to.Code, settings) // variables that cannot be read must not keep a rollback out
	if err := q.checkAfresh(back, to, c.Wanted); err != nil {
		return c, err
	}
	c.Rollback, c.Differs, c.Wanted.Revision = true, "it is to go back", to.Version
	c.Serves, c.Passed = back.from, back.passed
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
			plan.Question = q.question(back.from)
		}
		return plan, nil
	}
	return c, nil
}

// checkAfresh refuses to publish earlier code with today's settings, if that would be the same again or could not run.
func (q *rollbackPlanner) checkAfresh(back choice, to release, result record.Version) error {
	if to.Version != "" || back.To.Settings == nil || result.Settings == nil {
		return nil
	}
	differ := slices.DeleteFunc(slices.Concat(back.To.Settings.Names(), result.Settings.Names()), func(name string) bool {
		return back.To.Settings[name] == result.Settings[name]
	})
	switch {
	case to.Code.Image != "" && slices.ContainsFunc(differ, func(name string) bool { return strings.HasPrefix(name, "Architectures") }):
		return fmt.Errorf("%s is for another architecture than the function has now: release one that is built for %s",
			to.Code, q.latest.Architecture)
	case len(differ) > 0 && !q.opts.KeepSettings && result.Is(back.from):
		return fmt.Errorf("version %s is gone or takes no calls, and only its settings differed: change %s back, and then run %s or an apply",
			back.To.Revision, strings.Join(slices.Compact(slices.Sorted(slices.Values(differ))), ", "), usage.Publish)
	}
	return nil
}

// question also minds a release to any alias that has just been undone, if the request names none.
func (q *rollbackPlanner) question(from record.Version) rollout.Question {
	history := *q.record
	if q.Alias == "" {
		history.Undone = q.whole.Undone
	}
	return rollout.FurtherBack(q.Function, &history, from)
}

func (q *rollbackPlanner) addMoves(w *work) {
	w.add(len(w.Unsaved) > 0, adopt)
	switch {
	case q.PointerOnly:
	case w.Alias == "":
		w.add(true, code)
		w.add(q.promotes, promote)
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
