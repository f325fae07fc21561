package main

import (
	"slices"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

// registration is long enough for new daemons to write their records. The gate passes a host that has its code sooner.
const registration = 10 * time.Second

var (
	shopWeb    = roster.Fleet{Application: "shop", Group: "web"}
	byGroupTag = []codedeploy.TagFilter{{Key: autoscaling.GroupTag, Value: "web"}}
	// advisedHook is the hook as the doctor words it.
	advisedHook = autoscaling.Hook{Name: "rollcall-launch", Transition: autoscaling.Launching, Timeout: 600 * time.Second, Default: autoscaling.Abandon}
)

// addTaggedWeb adds two hosts that have their code, and that shop/web selects only by tag.
func addTaggedWeb(sb *sandbox.Sandbox) (web *codedeploy.Group, hosts *autoscaling.Group, ids []string) {
	sb.Do(func() {
		hosts = sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 2, Max: 4})
		hosts.FinishBoots()
		ids = hosts.InstanceIDs()
		web = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "web", TagFilters: byGroupTag})
		web.SeedRelease("v1", time.Hour, ids...)
	})
	return web, hosts, ids
}

// record writes what a daemon of another release, or with other settings, would.
func (s shell) record(fleet roster.Fleet, p roster.Presence, ids ...string) {
	s.Helper()
	r := roster.Roster{Table: store.Open(s.aws, "rollcall"), Fleet: fleet}
	must(s, r.ListFleet(s.Context()))
	p.Heartbeat = time.Now()
	p.Incarnation = "first"
	p.Answered = true
	for _, id := range ids {
		_, err := r.WritePresence(s.Context(), roster.Node{ID: id}, p)
		must(s, err)
	}
}

// wantCodeBeforeService scales out by one, and requires that the new host has every group's code when it enters service.
func wantCodeBeforeService(s shell, sb *sandbox.Sandbox, hosts *autoscaling.Group, groups ...*codedeploy.Group) {
	s.Helper()
	var old, serving []string
	sb.Do(func() {
		old = hosts.InstanceIDs()
		hosts.ScaleTo(len(old) + 1)
	})
	for giveUp := time.Now().Add(30 * time.Minute); len(serving) <= len(old); time.Sleep(time.Second) {
		if time.Now().After(giveUp) {
			s.Fatal("the new host never entered service")
		}
		sb.Do(func() {
			serving = hosts.InstanceIDs(autoscaling.InService)
			for _, id := range serving {
				if slices.ContainsFunc(groups, func(g *codedeploy.Group) bool { return !g.Serving(id) }) {
					s.Errorf("%s is in service without its code", id)
				}
			}
		})
	}
}

func TestDoctorLeadsToAHookThatHoldsNewHosts(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, hosts, _ := addTaggedWeb(sb)
		defer startDaemons(sb).Close()
		time.Sleep(registration)
		s.expect(exitDone, "doctor --asg web", "no_launch_hook", "named rollcall-launch", "600 s", "use aws_autoscaling_lifecycle_hook")
		sb.Do(func() { hosts.HealthCheckType, hosts.HealthCheckGracePeriod = "ELB", 60 })
		s.diagnoses("--asg web", "short_grace_period")

		put := func(h autoscaling.Hook) { sb.Do(func() { hosts.PutHook(h) }) }
		put(autoscaling.Hook{Name: "rollcall-launch", Transition: autoscaling.Ending})
		s.diagnoses("--asg web", "launch_hook_transition", "short_grace_period")
		put(autoscaling.Hook{Name: "rollcall-launch", Transition: autoscaling.Launching, Timeout: time.Minute, Default: autoscaling.Continue})
		s.diagnoses("--asg web", "launch_hook_default", "launch_hook_timeout")
		s.diagnoses("--asg web --launch-hook other", "short_grace_period")

		put(advisedHook)
		s.diagnoses("--asg web")
		s.notes("--asg web")
		wantCodeBeforeService(s, sb, hosts, web)
	})
}

func TestDoctorSuggestsTheHookOnlyWhereCodeDeploysIsNotEnough(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, _, ids := addTaggedWeb(sb)
		sb.Do(func() { web.Attach("web") })
		present := roster.Presence{Joined: time.Now(), Parallel: true}
		s.record(shopWeb, present, ids...)
		s.notes("--asg web")
		present.Check.Phase = roster.CheckPassed
		s.record(shopWeb, present, ids...)
		s.notes("--asg web", "no_launch_hook")
	})
}

func TestDoctorOnAHookThatNoDaemonCompletes(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, hosts, ids := addTaggedWeb(sb)
		s.record(shopWeb, roster.Presence{}, ids...)
		s.expect(exitDone, "doctor --asg web", "upgrade the daemon in the launch template, and only then add a hook")
		sb.Do(func() { hosts.PutHook(advisedHook) })
		s.diagnoses("--asg web", "launch_hook_no_daemon")

		time.Sleep(10 * time.Minute)
		s.record(roster.Fleet{}, roster.Presence{Joined: time.Now()}, ids...)
		s.diagnoses("--asg web", "launch_hook_no_daemon")

		time.Sleep(10 * time.Minute)
		defer startDaemons(sb).Close()
		time.Sleep(registration)
		s.diagnoses("--asg web")
		wantCodeBeforeService(s, sb, hosts, web)
	})
}

func TestDoctorGivesNewInstancesTimeToStartADaemon(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		sb.Do(func() {
			sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 2, Hooks: []autoscaling.Hook{advisedHook}}).FinishBoots()
		})
		const flags = "--asg web --ignore missing_hook"
		s.diagnoses(flags)
		time.Sleep(6 * time.Minute)
		s.diagnoses(flags, "launch_hook_no_daemon")
	})
}

func TestDoctorOnHeldHostsThatGetNoCode(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, hosts, _ := addTaggedWeb(sb)
		defer startDaemons(sb).Close()
		time.Sleep(registration)
		sb.Do(func() {
			hosts.PutHook(advisedHook)
			hosts.HealthCheckType, hosts.HealthCheckGracePeriod = "ELB", 60
			web.TagFilters = nil
			web.Attach("web")
		})
		s.diagnoses("--asg web")
		sb.Do(func() { web.LoseHook("web") })
		s.diagnoses("--asg web", "launch_hook_unreached", "lost_launch_hook", "short_grace_period")
		sb.Do(func() {
			web.Detach("web")
			web.TagFilters = []codedeploy.TagFilter{{Key: "misspelt"}}
		})
		s.diagnoses("--asg web", "launch_hook_unreached", "short_grace_period")
		sb.Do(func() { web.TagFilters = byGroupTag })
		s.diagnoses("--asg web")
		wantCodeBeforeService(s, sb, hosts, web)

		sb.Do(func() {
			sb.CodeDeploy.Switches.TagSkipsPending = true
			web.InstallTime = time.Hour
			hosts.ScaleTo(4)
		})
		time.Sleep(30 * time.Second) // by then the host has been let in, and is installing
		s.diagnoses("--asg web", "short_grace_period")
		s.notes("--asg web", "launch_hook_unreached")
	})
}

func TestDoctorOnAHoldThatCannotBeEnded(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		_, hosts, _ := addTaggedWeb(sb)
		defer startDaemons(sb).Close()
		allow := sb.Inject(gateway.Fault{Operation: "CompleteLifecycleAction", Failure: gateway.Deny})
		sb.Do(func() {
			hosts.PutHook(advisedHook)
			hosts.ScaleTo(3)
		})
		time.Sleep(8 * time.Minute)
		s.diagnoses("--asg web", "hold_problem")
		s.expect(exitNo, "doctor --asg web", "CompleteLifecycleAction")
		allow()
		s.expect(exitDone, "wait --asg web", "3 of 3")
		time.Sleep(time.Minute)
		s.diagnoses("--asg web")
	})
}
