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

const (
	// longestHookTimeout is the most that a dead daemon should hold a host for.
	longestHookTimeout = 15 * time.Minute
	// bootAllowance is added to an install's length for the boot and the roll call.
	bootAllowance = 2 * time.Minute
)

func diagnose(f facts) Report {
	report := Report{Findings: []Finding{}, TableUnusable: f.tableProblem != nil}
	about := func(subject string) findings {
		report.Examined = append(report.Examined, subject)
		return findings{subject, &report.Findings}
	}
	table := about("the table")
	_, missing := errors.AsType[*store.MissingTableError](f.tableProblem)
	table.add(missing, "missing_table", "run `rollcall init`, or apply the table module", "%v", f.tableProblem)
	table.add(f.tableProblem != nil && !missing, "unusable_table", "give rollcall a table of its own", "%v", f.tableProblem)

	table.add(f.expiryOff, "table_ttl_off", "run `rollcall init`, or turn TTL on for the attribute expires",
		"its TTL is off, so DynamoDB never deletes the records of instances that have gone, and each read of them costs more")

	if f.Fleet.HasRollCall() {
		found := about("deployment group " + f.Fleet.String())
		f.checkDeploymentGroup(found)
		f.suggestParallel(findings{found.subject, &report.Notes})
	}
	for _, name := range f.missingGroups {
		about("Auto Scaling group "+name).add(true, "missing_group",
			"check the name; if a deployment group lists it, detach it there", "it does not exist")
	}
	for _, g := range f.groups {
		found := about("Auto Scaling group " + g.Name)
		f.checkDrainHook(found, g)
		f.checkLaunches(found, g)
		f.checkDaemons(found, g)
	}
	for _, s := range f.services {
		found := about("service " + s.name.String())
		s.check(found)
		findings{found.subject, &report.Notes}.add(s.homeless(), "no_tasks", "examine it alone, and name its Auto Scaling group",
			"none of its tasks has a host, so its group could not be found")
	}
	return report
}

func (f facts) checkDeploymentGroup(found findings) {
	g := f.deploymentGroup
	if g == nil {
		found.add(true, "missing_deployment_group", "create it, or correct the daemons' settings", "it does not exist")
		return
	}
	found.add(g.Unfit() != "", "unfit_deployment_group", "use an in-place deployment group for EC2", "%s", g.Unfit())
	found.add(g.Unfit() == "" && g.Revision.IsZero(), "no_revision", "release once; until then `rollcall wait` needs --allow-no-revision",
		"it has no successful release, so new instances get no code")
	for _, a := range f.advice {
		*found.all = append(*found.all, Finding{Check: a.Check, Subject: found.subject, Problem: a.Problem, Fix: a.Fix, Command: a.Command})
	}
}

func (f facts) suggestParallel(notes findings) {
	g := f.deploymentGroup
	if g == nil || g.Unfit() != "" {
		return
	}
	inUse := slices.ContainsFunc(f.groups, func(g groupFacts) bool {
		return slices.ContainsFunc(g.Members, func(m asg.Member) bool { return f.daemons[m.ID].Parallel })
	})
	notes.add(g.InBatches() && !inUse, "serial_catch_up",
		"give the daemons --codedeploy-parallel, unless the image serves before its first install, or scripts must run on one host at a time",
		"with %s new hosts wait for each other's installs, and one broken host can block the rest", g.Config)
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
				"with a time-out of 300 s and the default result CONTINUE", f.Hook),
			"it has no terminate hook named %s, so nothing holds an instance while rollcalld drains it", f.Hook)
		return
	}
	hook := g.hooks[i]
	found.add(!hook.Continues, "hook_default", "set its default result to CONTINUE",
		"the hook %s abandons when it times out, which cuts other hooks short", hook.Name)
	found.add(hook.Timeout > longestHookTimeout, "hook_timeout", "set its heartbeat time-out to 300 s; the daemon's heartbeats extend it",
		"the hook %s has a time-out of %s, for which a dead daemon would hold its host", hook.Name, hook.Timeout)
	found.add(hook.Limit() <= f.DrainTimeout, "hook_timeout", "raise its heartbeat time-out above a hundredth of the drain time-out",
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

	launchHooks := slices.DeleteFunc(slices.Clone(g.hooks), func(h asg.Hook) bool { return h.Terminating || !awscodedeploy.IsHook(h.Name) })
	found.add(len(launchHooks) > 1, "several_launch_hooks",
		"detach it from those deployment groups, let each select by tag, and give the daemons their order with --codedeploy-then",
		"it has %d CodeDeploy launch hooks, which all fire at once: the installs can time each other out, "+
			"and new instances are then terminated",
		len(launchHooks))

	d := f.deploymentGroup
	if d == nil {
		return
	}
	hook := d.LaunchHook(g.Name)
	found.add(hook != "" && !slices.ContainsFunc(g.hooks, func(h asg.Hook) bool { return h.Name == hook }), "lost_launch_hook",
		"detach the group from the deployment group and attach it again; until then the roll call covers for it",
		"CodeDeploy's launch hook has been deleted from it, though the deployment group still names it")
	found.add(!d.Attaches(g.Name) && !d.SelectsByTag(), "unselected_group", "attach it, and select by tag as well",
		"the deployment group neither lists it nor selects by tag")
	found.add(g.WarmPool && d.SelectsByTag(), "warm_pool_with_tags", "select by Auto Scaling group alone, or remove the warm pool",
		"it has a warm pool and the deployment group selects by tag: "+
			"stopped warm instances carry the group's tags, and fail every deployment that takes them in")
	needed := (d.LastTook + bootAllowance).Round(time.Second)
	found.add(g.BalancerHealth && g.Grace < needed, "short_grace_period",
		fmt.Sprintf("set health_check_grace_period to %.0f or more", needed.Seconds()),
		"it replaces instances that fail the load balancer's check after %s, and the last deployment took %s, besides the boot",
		g.Grace, d.LastTook.Round(time.Second))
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
		"no daemon reports from %s", text.Some(bare, 5))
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
