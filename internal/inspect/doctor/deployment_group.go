package doctor

import (
	"fmt"
	"slices"
	"time"

	"rollcall/internal/text"
)

// bootAllowance is added to an install's length for the boot and the roll call.
const bootAllowance = 2 * time.Minute

func (f facts) checkDeploymentGroup(found findings, d deploymentGroupFacts) {
	g := d.group
	if g == nil {
		found.add(true, "missing_deployment_group", "create it, or correct the daemons' settings", "it does not exist")
		return
	}
	found.add(g.Unfit() != "", "unfit_deployment_group", "use an in-place deployment group for EC2", "%s", g.Unfit())
	// A pipeline may run the doctor between the first releases of two applications.
	f.onlyForOwn(found, d).add(g.Unfit() == "" && g.Revision.IsZero(), "no_revision",
		"release once; until then `rollcall wait` needs --allow-no-revision",
		"it has no successful release, so new instances get no code")
	for _, a := range d.advice {
		*found.all = append(*found.all, Finding{Check: a.Check, Subject: found.subject, Problem: a.Problem, Fix: a.Fix, Command: a.Command})
	}
	if g.Unfit() == "" {
		f.suggestParallel(found.asNotes(), d)
		f.checkTurns(found, d)
		f.checkStopped(found, d)
	}
}

// onlyForOwn collects findings for the subject's own deployment group, and notes for its hosts' others.
func (f facts) onlyForOwn(found findings, d deploymentGroupFacts) findings {
	if d.Fleet == f.Fleet {
		return found
	}
	return found.asNotes()
}

func (f facts) suggestParallel(notes findings, d deploymentGroupFacts) {
	var serial []string
	for _, n := range d.Nodes {
		if daemon := f.daemons[n.ID]; daemon.lists(d.Fleet) && !daemon.Parallel {
			serial = append(serial, n.ID)
		}
	}
	notes.add(d.group.InBatches() && len(serial) > 0, "serial_catch_up",
		"upgrade those daemons, and remove any --codedeploy-parallel=false, "+
			"unless the image serves before its first install, or scripts must run on one host at a time",
		"parallel catch-ups are off on %s, so with %s new hosts wait for each other's installs, and one broken host can block the rest",
		text.Some(serial, fewHosts), d.group.Config)
}

// deployingTo returns the deployment groups that exist, and that an Auto Scaling group's hosts should get code from.
func (f facts) deployingTo(g groupFacts) (all []deploymentGroupFacts) {
	for _, d := range f.deploymentGroups {
		listed := len(f.membersWhose(g, func(host daemon) bool { return host.lists(d.Fleet) })) > 0
		if d.group != nil && (d.Fleet == f.Fleet || listed) {
			all = append(all, d)
		}
	}
	return all
}

// checkSelection checks how a deployment group and an Auto Scaling group are joined.
func (f facts) checkSelection(found findings, g groupFacts, d deploymentGroupFacts) {
	hook := d.group.LaunchHook(g.Name)
	_, present := g.hook(hook)
	found.add(hook != "" && !present, "lost_launch_hook",
		"detach the group from the deployment group and attach it again; until then the roll call covers for it",
		"CodeDeploy's launch hook has been deleted from it, though deployment group %s still names it", d.Fleet)

	found.add(d.ignores(g), "unselected_group", f.selectionFix(d, "attach it, and select by tag as well"),
		"deployment group %s neither lists it nor selects by tag", d.Fleet)

	// A warm instance does not get a turn tag from its group.
	f.onlyForOwn(found, d).add(g.WarmPool && d.group.SelectsByTag() && !d.byTurnTag(), "warm_pool_with_tags",
		f.selectionFix(d, "select by Auto Scaling group alone, or remove the warm pool"),
		"it has a warm pool and deployment group %s selects by tag: "+
			"stopped warm instances carry the group's tags, and fail every deployment that takes them in", d.Fleet)
}

// checkGracePeriod counts only the installs that come after a host has entered service, where the period starts.
func (f facts) checkGracePeriod(found findings, g groupFacts) {
	late := f.deployingTo(g)
	if f.holdsLaunches(g) {
		late = slices.DeleteFunc(late, func(d deploymentGroupFacts) bool { return f.reachesHeld(g, d) && len(d.leftOut(g)) == 0 })
	}
	var took time.Duration
	for _, d := range late {
		took += d.group.LastTook
	}
	needed := (took + bootAllowance).Round(time.Second)
	if len(late) == 0 || !g.BalancerHealth || g.Grace >= needed {
		return
	}
	// A period that covers one application may have served well, since the load balancer may check no other.
	if g.Grace >= (late[0].group.LastTook + bootAllowance).Round(time.Second) {
		found = found.asNotes()
	}
	found.add(true, "short_grace_period", fmt.Sprintf("set health_check_grace_period to %.0f or more", needed.Seconds()),
		"it replaces instances that fail the load balancer's check after %s, and its code last took %s to deploy, besides the boot",
		g.Grace, took.Round(time.Second))
}

// ignores reports whether the deployment group cannot select any member of an Auto Scaling group.
func (d deploymentGroupFacts) ignores(g groupFacts) bool {
	return !d.group.Attaches(g.Name) && !d.group.SelectsByTag()
}
