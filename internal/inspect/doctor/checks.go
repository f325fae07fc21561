package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/text"
)

// longestHookTimeout is the most that a dead daemon should hold a host for.
const longestHookTimeout = 15 * time.Minute

func diagnose(f facts) Report {
	report := Report{Findings: []Finding{}, TableUnusable: f.tableProblem != nil}
	about := func(subject string) findings {
		report.Examined = append(report.Examined, subject)
		return findings{subject: subject, all: &report.Findings, notes: &report.Notes}
	}
	table := about("the table")
	_, missing := errors.AsType[*store.MissingTableError](f.tableProblem)
	table.add(missing, "missing_table", "run `rollcall init`, or apply the table module", "%v", f.tableProblem)
	table.add(f.tableProblem != nil && !missing, "unusable_table", "give rollcall a table of its own", "%v", f.tableProblem)

	table.add(f.expiryOff, "table_ttl_off", "run `rollcall init`, or turn TTL on for the attribute expires",
		"its TTL is off, so DynamoDB never deletes the records of instances that have gone, and each read of them costs more")

	for _, d := range f.deploymentGroups {
		f.checkDeploymentGroup(about("deployment group "+d.Fleet.String()), d)
	}
	for _, fleet := range f.denied {
		findings{subject: "deployment group " + fleet.String(), all: &report.Notes}.add(true, "not_examined",
			"apply the operator policy, with --codedeploy-then for each of the hosts' further deployment groups",
			"the hosts list it too, but codedeploy:GetDeploymentGroup on it was denied")
	}
	for _, name := range f.missingGroups {
		about("Auto Scaling group "+name).add(true, "missing_group",
			"check the name; if a deployment group lists it, detach it there", "it does not exist")
	}
	for _, g := range f.groups {
		found := about("Auto Scaling group " + g.Name)
		f.checkDrainHook(found, g)
		f.checkLaunchHook(found, g)
		f.checkLaunches(found, g)
		f.checkDaemons(found, g)
		g.settings.check(found)
	}
	for _, s := range f.services {
		found := about("service " + s.name.String())
		s.check(found)
		found.asNotes().add(s.homeless(), "no_tasks", "examine it alone, and name its Auto Scaling group",
			"none of its tasks has a host, so its group could not be found")
	}
	return report
}

// drains reports whether the group's hosts may have something to drain. Those of a CodeDeploy fleet have nothing,
// unless they have a handler or a service is seen to run there.
func (f facts) drains(g groupFacts) bool {
	if slices.ContainsFunc(g.Members, func(m asg.Member) bool { return f.daemons[m.ID].Handler }) {
		return true
	}
	for _, s := range f.services {
		if slices.ContainsFunc(s.placements, func(p placement) bool { return p.group.Name == g.Name }) {
			return true
		}
	}
	return !f.Fleet.HasRollCall() && !slices.ContainsFunc(g.hooks, func(h asg.Hook) bool { return awscodedeploy.IsHook(h.Name) })
}

func (f facts) checkDrainHook(found findings, g groupFacts) {
	i := slices.IndexFunc(g.hooks, func(h asg.Hook) bool { return h.Name == f.Hook && h.Terminating })
	if i < 0 {
		found.add(f.drains(g), "missing_hook",
			fmt.Sprintf("add a hook named %s for autoscaling:EC2_INSTANCE_TERMINATING, "+
				"with a time-out of 300 s and the default result CONTINUE%s", f.Hook, keepTheGroup),
			"it has no terminate hook named %s, so nothing holds an instance while rollcalld drains it", f.Hook)
		return
	}
	hook := g.hooks[i]
	found.add(!hook.Continues, "hook_default", "set its default result to CONTINUE"+keepTheGroup,
		"the hook %s abandons when it times out, which cuts other hooks short", hook.Name)
	found.add(hook.Timeout > longestHookTimeout, "hook_timeout",
		"set its heartbeat time-out to 300 s, which the daemon's heartbeats extend"+keepTheGroup,
		"the hook %s has a time-out of %s, for which a dead daemon would hold its host", hook.Name, hook.Timeout)
	found.add(hook.Limit() <= f.DrainTimeout, "hook_timeout",
		"raise its heartbeat time-out above a hundredth of the drain time-out"+keepTheGroup,
		"the hook %s can hold an instance for %s in all, and a drain may take %s", hook.Name, hook.Limit(), f.DrainTimeout)
}

func (f facts) checkLaunches(found findings, g groupFacts) {
	for _, process := range []string{"Launch", "Terminate"} {
		found.add(slices.Contains(g.Suspended, process), "suspended_process", "resume it", "its %s process is suspended", process)
	}
	var others []string
	for _, p := range g.policies {
		if !p.ManagedByECS {
			others = append(others, p.Name)
		}
	}
	found.add(len(others) > 0 && len(others) < len(g.policies), "second_scaling_policy",
		"remove it, and let the capacity provider scale the group",
		"%s scales it beside ECS's managed scaling: either can add hosts, and both must agree to remove one", strings.Join(others, ", "))

	launchHooks := len(g.codeDeployLaunchHooks())
	found.add(launchHooks > 1, "several_launch_hooks",
		"give the daemons the order with --codedeploy-then, and detach it from those deployment groups; "+
			"let the first select by a tag of the group's, and each later one by its turn tag alone",
		"it has %d CodeDeploy launch hooks, which all fire at once: the installs can time each other out, "+
			"and new instances are then terminated",
		launchHooks)
	for _, d := range f.deployingTo(g) {
		f.checkSelection(found, g, d)
	}
	f.checkGracePeriod(found, g)
}

func (f facts) checkDaemons(found findings, g groupFacts) {
	var bare []string
	for _, m := range g.Members {
		if _, runs := f.daemons[m.ID]; m.Lifecycle == asg.InService && !runs {
			bare = append(bare, m.ID)
		}
	}
	found.add(f.daemons != nil && len(bare) > 0, "no_daemon",
		"add rollcall's user-data to the launch template; if it is there, read `journalctl -u rollcalld` on one of them",
		"no daemon reports from %s", text.Some(bare, fewHosts))
}

// homeless reports whether it should have hosts, and none is known.
func (s serviceFacts) homeless() bool {
	return s.hosts == 0 && len(s.placements) == 0 && s.DesiredCount > 0 && !s.OnFargate()
}

func (s serviceFacts) check(found findings) {
	limits := ecscluster.LimitsOf(s.Service.Service)
	const fix = "set the minimum healthy percent to 100 and the maximum to 200"
	found.add(!limits.AllowMove(), "limits_allow_no_drain", fix, "its tasks can never leave a draining host: %s", limits)
	found.add(limits.AllowMove() && limits.Desired > 0 && limits.Floor() == 0, "limits_allow_outage",
		fix, "a drain may stop its last task before starting another: %s", limits)
	for _, p := range s.placements {
		g := p.group
		found.add(g.Desired+p.hosts > g.Max, "no_headroom",
			fmt.Sprintf("raise its maximum to %d, or pass --raise-max to `rollcall ecs replace`", g.Desired+p.hosts),
			"a replace needs %d instances during the rollout, and the maximum of %s is %d", g.Desired+p.hosts, g.Name, g.Max)
		var foreign []string
		for _, subnet := range p.subnets {
			if len(p.zones) > 0 && !slices.Contains(p.zones, subnet.Zone) && !slices.Contains(foreign, subnet.Zone) {
				foreign = append(foreign, subnet.Zone)
			}
		}
		found.add(len(foreign) > 0, "zone_mismatch", "give the service a subnet in each of the group's zones, or the group only the service's",
			"%s launches hosts in %s, where the service has no subnet and so cannot run", g.Name, strings.Join(foreign, ", "))
		for _, offer := range p.offers {
			found.add(s.needs.Seats(offer.Resources) == 0, "task_fits_no_host", "see `rollcall ecs rightsize`",
				"its task needs %s, and the %s that %s would launch registers about %s", s.needs.Resources, offer.Type, g.Name, offer.Resources)
		}
	}
}
