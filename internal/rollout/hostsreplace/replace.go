package hostsreplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

type replacePlanner struct {
	survey
	asked string
}

// Identify implements rollout.Planner.
func (q *replacePlanner) Identify(context.Context) (journal.Intent, error) {
	return q.intent(ReplaceKind, q.asked), nil
}

// Compare implements rollout.Planner.
func (q *replacePlanner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	if err := q.observe(ctx); err != nil {
		return c, err
	}
	c.Serving = q.serving(q.group)
	to, err := q.read(ctx, asg.Template{ID: q.named.ID, Version: q.name()})
	if err != nil {
		return c, err
	}
	from := q.leaves(to)
	c.Serves, c.Wanted = from.recorded(q.Group), to.recorded(q.Group)
	c.InPlace = fmt.Sprintf("every host of %s is of %s", q.Group, to)
	switch outdated := q.outdated(to); {
	case len(outdated) > 0:
		c.Differs = text.Count(len(outdated), "host") + " of another version or AMI"
	case q.name() != q.group.Template.Version && q.group.Template != to.Template:
		c.Differs = q.Group + " launches version " + q.group.Template.Version
	}
	if c.Doubts, err = q.doubts(ctx, to); err != nil {
		return c, err
	}
	c.Plan = func(ctx context.Context, d record.Decision) (rollout.Plan, error) {
		return q.planFrom(ctx, from, to, d)
	}
	return c, nil
}

// followed is the pointer in a release record that has the name of the version last asked for.
const followed = "version"

// name gives the version to ship. A group that named $Latest or $Default goes on following that, though it now names a number.
func (q *replacePlanner) name() string {
	floats := func(name string) bool { return strings.HasPrefix(name, "$") }
	if last := q.record.Pointers[followed]; q.asked == "" && floats(last) && !floats(q.group.Template.Version) {
		return last
	}
	return cmp.Or(q.asked, q.group.Template.Version)
}

// leaves returns what serves: the group's own version if that has been released, and otherwise the commonest that is not rejected.
func (q *replacePlanner) leaves(to version) version {
	others := slices.DeleteFunc(slices.Clone(q.running), to.is)
	for _, test := range []func(version) bool{
		func(v version) bool { return v.Template == q.named.Template && q.released(v) && !q.rejected(v) },
		func(v version) bool { return !q.rejected(v) },
		func(version) bool { return true },
	} {
		if v, found := first(others, test); found {
			return v
		}
	}
	if len(q.running) == 0 {
		return q.named
	}
	return to
}

func (q *replacePlanner) doubts(ctx context.Context, to version) (all []string, _ error) {
	for _, m := range q.group.Members {
		if m.Lifecycle == asg.Standby && q.group.Outdated(m, to.Template) {
			all = append(all, m.ID+" is outdated, and is left alone while it is in Standby")
		}
	}
	for _, r := range q.record.Rejections {
		if r.Change.Settings[amiSetting] == to.AMI && !q.rejected(to) && len(q.outdated(to)) > 0 {
			all = append(all, fmt.Sprintf("rollout %s rejected a version with %s. This one differs from that in more", r.Rollout, to.AMI))
		}
	}
	if q.asked != "" || q.session.Declared() {
		return all, nil
	}
	latest, err := q.read(ctx, asg.Template{ID: to.ID, Version: "$Latest"})
	if err == nil && latest.Version != to.Version && !q.rejected(latest) {
		all = append(all, fmt.Sprintf("the template has a newer %s, which the group does not name. To ship that, run %s",
			latest, usage.ReplaceHosts(q.Group, latest.Version)))
	}
	return all, err
}

func (q *replacePlanner) planFrom(ctx context.Context, from, to version, d record.Decision) (rollout.Plan, error) {
	w := q.newWork(to, d)
	if w.Asked = q.name(); d.Force {
		w.Forced = idsOf(q.group.Live())
	}
	plan, err := q.plan(ctx, w)
	if err != nil {
		return plan, err
	}
	if named := q.group.Template.Version; named != q.named.Version {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s names %s, which could not be undone, so from now on it names a number. "+
			"Have Terraform ignore the group's version", q.Group, named))
	}
	for _, back := range slices.CompactFunc([]version{from, q.named}, version.is) {
		if back.is(to) || q.rejected(back) {
			continue
		}
		why, err := q.whyUnusable(ctx, back)
		if err != nil {
			return plan, err
		}
		if why == "" {
			w.Back = &back
			break
		}
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("the group cannot be put back on %s, because %s", back, why))
	}
	if w.Back != nil && w.Back.Moved {
		plan.Notes = append(plan.Notes, fmt.Sprintf("the parameter no longer names %s, so an undo adds a version that does", w.Back.AMI))
	}
	return plan, nil
}
