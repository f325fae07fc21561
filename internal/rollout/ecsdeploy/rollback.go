package ecsdeploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Rollback asks for a service to go back to what it ran before. Without
// Parameters, it keeps the pointers that the service's rollouts have kept.
type Rollback struct {
	Options
	// Before, if set, is a rollout: go back to what ran before it.
	Before string
	// OnFreshHosts takes over the rollback of a release that came onto fresh hosts. If it is nil, that goes back in place too.
	OnFreshHosts func(context.Context, *rollout.Session, ecssteps.Back) (rollout.Comparison, error)
	// RaiseMax, MoveOthers and AllowOutage are for it, and mean what they do to a replacement.
	RaiseMax, MoveOthers bool
	AllowOutage          []string
}

// Check implements rollout.Request.
func (r Rollback) Check() (rollout.Checked, error) {
	names, err := r.check()
	return rollout.Checked{
		Target: r.Service.String(), Names: names, Timeout: r.Timeout, NoLogs: r.NoLogs,
		Once: true, Rollback: &rollout.Rollback{Named: r.Before != ""},
		Planner: func(s *rollout.Session) rollout.Planner { return &rollbackPlanner{newPlanner(s, r.Options), r} },
	}, err
}

type rollbackPlanner struct {
	planner
	opts Rollback
}

// Identify implements rollout.Planner.
func (q *rollbackPlanner) Identify(ctx context.Context) (journal.Intent, error) {
	if q.opts.Before != "" {
		return q.identify(ctx, ecssteps.RollbackKind, usage.Before.String(), q.opts.Before)
	}
	return q.identify(ctx, ecssteps.RollbackKind)
}

// CheckName implements rollout.Naming.
func (q *rollbackPlanner) CheckName(ctx context.Context, stopped string) (err error) {
	if q.opts.Before != stopped {
		_, err = q.finished(ctx, q.opts.Before)
	}
	return err
}

// choice is where a rollback goes, and from what.
type choice struct {
	record.WayBack
	from   record.Version
	passed []record.Release
}

// Compare implements rollout.Planner. It goes back only to digests: an earlier revision
// may name a tag that has moved, or may never have run.
func (q *rollbackPlanner) Compare(ctx context.Context) (c rollout.Comparison, err error) {
	if q.Observed, err = q.deployer.Observe(ctx); err != nil {
		return c, err
	}
	rel, notes, err := q.deployer.Prepare(ctx, q.Service, q.timeout)
	if err != nil {
		return c, err
	}
	chosen, err := q.choose(ctx, rel)
	if _, declined := errors.AsType[rollout.Decline](err); declined {
		return c, err
	}
	if err != nil {
		return c, fmt.Errorf("%w. %s still serves; to go back, ship a digest with %s", err, q.Blue.Name(), usage.DeployImage)
	}
	back, more, err := q.wayTo(ctx, chosen)
	if err != nil {
		return c, fmt.Errorf("cannot go back: %w", err)
	}

	onFreshHosts := chosen.Undone.FreshHosts && rel.Displaces == "" && q.opts.OnFreshHosts != nil
	if onFreshHosts {
		c, err = q.opts.OnFreshHosts(ctx, q.deployer.Session, back)
	}
	if errors.Is(err, ecssteps.ErrNoHosts) {
		onFreshHosts, notes = false, append(notes, err.Error()+", so it goes back on the present hosts")
	} else if err != nil {
		return c, err
	}
	plan := c.Plan
	c.Plan = func(ctx context.Context, decision record.Decision) (p rollout.Plan, err error) {
		if onFreshHosts {
			p, err = plan(ctx, decision)
		} else {
			p, err = q.inPlace(ctx, rel, back, notes)
		}
		p.Kind, p.Notes = ecssteps.RollbackKind, append(more, p.Notes...)
		q.NoteGoingBack(&p.Summary, chosen.To.Version)
		if q.opts.Before == "" && !q.Service.Deploying() {
			p.Question = rollout.FurtherBack(q.name.String(), q.Record, q.Serves)
		}
		return p, err
	}
	c.Comparison = record.Comparison{Serves: chosen.from, Differs: "it is to go back", Rollback: true, Passed: chosen.passed}
	c.Serving = q.Serving()
	c.Wanted, err = q.Version(back.Source, back.Changes)
	return c, err
}

func (q *rollbackPlanner) inPlace(ctx context.Context, rel ecssteps.Release, back ecssteps.Back, notes []string) (rollout.Plan, error) {
	w, plan, err := q.assemble(ctx, rel, back.Source, back.Changes)
	w.Rollback, w.Undoes, plan.Notes = true, back.Undoes, append(notes, plan.Notes...)
	return plan, err
}

func (q *rollbackPlanner) choose(ctx context.Context, rel ecssteps.Release) (choice, error) {
	if q.opts.Before != "" {
		return q.before(ctx, q.opts.Before)
	}
	if theirs, found := rel.Displaced(q.Service); found {
		return q.beforeTheirs(ctx, theirs)
	}
	if stay, found := q.stayOn(q.Serves); found {
		return stay, nil
	}
	if move, found := q.Record.LastMovedHosts(q.Serves); found {
		return choice{}, q.refuseHosts(move)
	}
	// Without the provider, settings come by the user's own applies, which would put them back.
	scope := record.OwnChanges
	if q.Record.Last.Declared {
		scope = record.CodeAndSettings
	}
	back, found := q.Record.Previous(q.Serves, scope)
	if !found {
		return choice{}, rollout.NoWayBack(q.name.String(), q.Record)
	}
	return choice{WayBack: back, from: q.Serves}, nil
}

// stayOn is for a version that someone has deployed by hand. If that is an earlier release, they have chosen the way back.
func (q *rollbackPlanner) stayOn(theirs record.Version) (_ choice, found bool) {
	back, from, found := q.Record.TakenBackByHand(theirs)
	back.Undone.FreshHosts = false // it runs on the present ones
	return choice{WayBack: back, from: from}, found
}

// refuseHosts keeps a rollback from blaming the release before a change of hosts, which it could not take back.
func (q *rollbackPlanner) refuseHosts(move record.Move) rollout.Decline {
	why := fmt.Sprintf("the last change of %s was of its hosts alone, in rollout %s, and a rollback cannot take that back. ",
		q.name, move.Rollout)
	if move.From == nil {
		why += "The old hosts had the same launch template version and AMI"
	} else {
		why += fmt.Sprintf("To do so, have their group launch %s again, and then apply, or run %s",
			move.From, usage.ReplaceOutdated(q.name.Cluster, q.name.Service))
	}
	if move.After != "" {
		why += fmt.Sprintf(". If the release before it is the bad one, add %s %s", usage.Before, move.After)
	}
	return rollout.Decline(why)
}

func (q *rollbackPlanner) finished(ctx context.Context, id string) (record.Result, error) {
	result, found, err := q.deployer.Session.Result(ctx, id)
	if err == nil && !found {
		err = fmt.Errorf("%s is no finished rollout of %s; see %s", id, q.name, usage.ListRolloutsOf(q.name.String()))
	}
	return result, err
}

// before goes back to what a rollout found. If the settings have changed since it, only the images go back.
func (q *rollbackPlanner) before(ctx context.Context, id string) (choice, error) {
	result, err := q.finished(ctx, id)
	if err != nil {
		return choice{}, err
	}
	since, err := q.deployer.Session.ResultsSince(ctx, id, "")
	return choice{from: q.Serves, passed: record.Passed(slices.Insert(since, 0, result)), WayBack: record.WayBack{
		To: record.Release{Version: result.From}, Undone: record.Release{Rollout: id, FreshHosts: result.FreshHosts},
		CodeOnly: !maps.Equal(result.To.Settings, q.Serves.Settings),
	}}, err
}

// beforeTheirs goes back from someone's deployment that has not taken over, to what still serves beside it,
// unless that deployment is itself a way back.
func (q *rollbackPlanner) beforeTheirs(ctx context.Context, theirs ecsservice.Set) (to choice, _ error) {
	to.To.Version = q.Serves
	tasks, err := q.deployer.Cluster.OfService(ctx, q.name.Service, true)
	if err != nil {
		return to, err
	}
	definition, err := q.deployer.Definitions.Get(ctx, cmp.Or(theirs.Definition, q.Blue.ARN)) // their set may not exist yet
	if err != nil {
		return to, err
	}
	to.from, err = q.Version(definition, nil)
	for i, a := range to.from.Code {
		to.from.Code[i].Digest = cmp.Or(theirs.Tried(tasks).Named(a.Name).Digest(), a.Digest)
	}
	if stay, found := q.stayOn(to.from); found && !theirs.Failed {
		return stay, err
	}
	return to, err
}

// wayTo reads the revision to go back to, checks that its images can still be pulled, and attaches their pointers.
func (q *rollbackPlanner) wayTo(ctx context.Context, to choice) (back ecssteps.Back, notes []string, err error) {
	back = ecssteps.Back{
		Service: q.name, Source: q.Blue, Undoes: to.Undone.Rollout, Timeout: q.timeout,
		RaiseMax: q.opts.RaiseMax, MoveOthers: q.opts.MoveOthers, AllowOutage: q.opts.AllowOutage,
	}
	if revision := cmp.Or(to.To.Revision, q.Blue.ARN); !to.CodeOnly && revision != q.Blue.ARN {
		if back.Source, err = q.deployer.Definitions.Get(ctx, revision); err != nil {
			return back, nil, err
		}
	}
	parameters, err := back.Source.Assign(usage.Parameter, q.parameters)
	if err != nil {
		return back, nil, err
	}
	if to.CodeOnly && to.To.Settings != nil && !maps.Equal(to.To.Settings, q.Serves.Settings) {
		notes = append(notes, fmt.Sprintf("the settings have changed since, and only the images go back; for other settings, deploy with %s",
			usage.TaskDefinition))
	}
	byTags := len(to.To.Code) == 0 && back.Source.ARN != q.Blue.ARN
	if byTags {
		notes = append(notes, "rollout "+to.Undone.Rollout+" kept no digests, so the tags of "+back.Source.Name()+" are taken as they are now")
	}
	for _, image := range back.Source.Images() {
		if old, _ := to.To.Artifact(image.Container); old.Digest != "" {
			image.Reference = ecssteps.Image(old)
		} else if !byTags {
			continue
		}
		c := ecssteps.Change{Container: image.Container, Before: q.Present(image.Container)}
		if c.After, err = q.pullable(ctx, image.Reference); err != nil {
			return back, nil, err
		}
		if _, err = q.point(ctx, &c, ecstaskdef.ImageOf(parameters, c.Container)); err != nil {
			return back, nil, err
		}
		back.Changes = append(back.Changes, c)
	}
	if len(back.Changes) == 0 {
		err = fmt.Errorf("history did not learn which digests ran before; ship one with %s", usage.DeployImage)
	}
	return back, notes, err
}

// pullable returns an image pinned. A digest that has run is good enough where its registry does not let us look.
func (q *rollbackPlanner) pullable(ctx context.Context, written string) (string, error) {
	ref, err := images.Parse(written)
	if err != nil {
		return "", err
	}
	digest, err := q.Resolver.Digest(ctx, ref)
	if ref.Digest != "" && !errors.Is(err, images.ErrMissing) && !cloud.BadCredentials(err) {
		return written, nil
	}
	return ref.Pinned(digest).String(), err
}
