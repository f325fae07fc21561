package doctor

import (
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/text"
)

// slowStart is how long an instance may take from its launch until its daemon runs.
const slowStart = 5 * time.Minute

// keepTheGroup ends any advice to add or change a hook.
const keepTheGroup = "; in Terraform use aws_autoscaling_lifecycle_hook, " +
	"because adding or changing an initial_lifecycle_hook destroys the group"

const launchHookSettings = "for autoscaling:EC2_INSTANCE_LAUNCHING, with a time-out of 600 s and the default result ABANDON"

func (g groupFacts) hook(name string) (_ asg.Hook, present bool) {
	if i := slices.IndexFunc(g.hooks, func(h asg.Hook) bool { return h.Name == name }); i >= 0 {
		return g.hooks[i], true
	}
	return asg.Hook{}, false
}

func (g groupFacts) codeDeployLaunchHooks() []asg.Hook {
	return slices.DeleteFunc(slices.Clone(g.hooks), func(h asg.Hook) bool { return h.Terminating || !awscodedeploy.IsHook(h.Name) })
}

// holdsLaunches reports whether the group has rollcall's launch hook.
func (f facts) holdsLaunches(g groupFacts) bool {
	hook, present := g.hook(f.LaunchHook)
	return present && !hook.Terminating
}

func (f facts) checkLaunchHook(found findings, g groupFacts) {
	hook, present := g.hook(f.LaunchHook)
	if !present {
		f.suggestLaunchHook(found.asNotes(), g)
		return
	}
	if hook.Terminating {
		found.add(true, "launch_hook_transition", "make it a hook "+launchHookSettings+keepTheGroup,
			"the hook %s fires on termination, so it holds no new instance, and nothing completes it", hook.Name)
		return
	}
	found.add(hook.Continues, "launch_hook_default", "set its default result to ABANDON"+keepTheGroup,
		"the hook %s continues when it times out, so an instance whose daemon never starts enters service", hook.Name)
	found.add(hook.Timeout < slowStart, "launch_hook_timeout", "set its heartbeat time-out to 600 s"+keepTheGroup,
		"the hook %s has a time-out of %s, which can end before a new instance's daemon has started", hook.Name, hook.Timeout)
	found.add(f.nobodyCompletes(g), "launch_hook_no_daemon",
		"put the present rollcalld and its settings in the launch template, or delete the hook until that is done",
		"none of its instances runs a daemon that can complete the hook %s, so a new one like them waits until the hook times out", hook.Name)

	if stuck := f.membersWhose(g, func(d daemon) bool { return d.Hold.Problem != "" }); len(stuck) > 0 {
		found.add(true, "hold_problem",
			"remove that cause, and the daemon carries on; for a denied call, apply the host policy with this group's name",
			"the daemon cannot end the hold on %s: %s", text.Some(stuck, fewHosts), f.daemons[stuck[0]].Hold.Problem)
	}
	for _, d := range f.deployingTo(g) {
		f.checkReach(found, g, d)
	}
}

// suggestLaunchHook speaks only where something comes after CodeDeploy's own hook, or there is no such hook.
func (f facts) suggestLaunchHook(notes findings, g groupFacts) {
	covered := min(len(g.codeDeployLaunchHooks()), 1)
	early := f.membersWhose(g, func(d daemon) bool { return d.Check.Phase != "" || len(d.list()) > covered })
	fix := fmt.Sprintf("add a hook named %s %s%s", f.LaunchHook, launchHookSettings, keepTheGroup)
	if len(f.membersWhose(g, daemon.old)) > 0 {
		fix = "upgrade the daemon in the launch template, and only then " + fix
	}
	notes.add(len(early) > 0, "no_launch_hook", fix,
		"it has no launch hook named %s, so a new instance enters service before it is ready", f.LaunchHook)
}

// nobodyCompletes reports whether some members have had time to start a daemon, and none has one that completes the hook.
func (f facts) nobodyCompletes(g groupFacts) bool {
	needsCode := f.Fleet.HasRollCall() || len(g.codeDeployLaunchHooks()) > 0
	completes := func(d daemon) bool {
		// With empty settings, a daemon cannot tell when a host that CodeDeploy serves is ready.
		blind := needsCode && d.unconfigured()
		return !d.old() && !blind
	}
	hasStarted := func(m asg.Member) bool {
		_, runs := f.daemons[m.ID]
		machine, known := f.machines[m.ID]
		overdue := known && f.now.Sub(machine.Launched) > slowStart
		return runs || overdue
	}
	return f.daemons != nil && len(f.membersWhose(g, completes)) == 0 && slices.ContainsFunc(g.Live(), hasStarted)
}

func (f facts) checkReach(found findings, g groupFacts, d deploymentGroupFacts) {
	if !f.reachesHeld(g, d) {
		fix := f.selectionFix(d, "let the deployment group select by a tag that the instances have from their launch")
		// A group that is not selected at all has a finding of its own.
		found.add(!d.ignores(g), "launch_hook_unreached", fix,
			"deployment group %s reaches a held instance neither by tag nor by CodeDeploy's own hook, "+
				"so new instances enter service without its code", d.Fleet)
		return
	}
	leftOut := d.leftOut(g)
	found.asNotes().add(len(leftOut) > 0, "launch_hook_unreached", "keep a health check grace period that covers an install",
		"no catch-up of %s could reach %s while the hook held them, so they entered service without its code",
		d.Fleet, text.Some(leftOut, fewHosts))
}

// reachesHeld reports whether the deployment group is set up to install on the group's instances before they are InService.
func (f facts) reachesHeld(g groupFacts, d deploymentGroupFacts) bool {
	if _, hooked := g.hook(d.group.LaunchHook(g.Name)); hooked || d.byTurnTag() {
		return true
	}
	known := slices.DeleteFunc(memberIDs(g.Live()), func(id string) bool { return !f.machines[id].Up() })
	if len(known) == 0 {
		return d.group.SelectsByTag()
	}
	return slices.ContainsFunc(known, func(id string) bool { return d.group.Matches(f.machines[id].Tags) })
}

// leftOut returns the group's members that no catch-up could reach while they were held.
// Their records say so only until they have their code.
func (d deploymentGroupFacts) leftOut(g groupFacts) (ids []string) {
	if d.group.Revision.IsZero() || d.group.Unfit() != "" {
		return nil // there was no catch-up
	}
	for _, n := range d.Nodes {
		if _, member := g.Member(n.ID); member && n.Verdict != nil && n.Verdict.NeedsInService {
			ids = append(ids, n.ID)
		}
	}
	return ids
}
