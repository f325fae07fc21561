package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/inspect/doctor"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
)

// diagnoses checks that the doctor finds exactly these traps, each with a fix.
func (s shell) diagnoses(flags string, want ...string) {
	s.Helper()
	status := exitNo
	if len(want) == 0 {
		status = exitDone
	}
	var got []string
	for _, f := range decode[doctor.Report](s, s.expect(status, "doctor --json "+flags).stdout).Findings {
		got = append(got, f.Check)
		if !slices.Contains(doctor.Checks, f.Check) {
			s.Errorf("--ignore does not know %s", f.Check)
		}
		s.expect(status, "doctor "+flags, f.Problem, "fix: "+f.Fix)
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.Errorf("doctor %s found %v, want %v", flags, got, want)
	}
}

// notes checks that the doctor makes exactly these notes.
func (s shell) notes(flags string, want ...string) {
	s.Helper()
	out, _ := s.exec(strings.Fields("doctor --json " + flags))
	var got []string
	for _, f := range decode[doctor.Report](s, out.stdout).Notes {
		got = append(got, f.Check)
		if !slices.Contains(doctor.Checks, f.Check) {
			s.Errorf("--ignore does not know %s", f.Check)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.Errorf("doctor %s noted %v, want %v", flags, got, want)
	}
}

func TestDoctorOnACodeDeployFleet(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		s.diagnoses("--asg web")
		s.diagnoses("--table other", "missing_table")
		s.diagnoses("--asg nope", "missing_group")
		s.diagnoses("--codedeploy-application shop --codedeploy-group nope", "missing_deployment_group")

		a.Daemons.Stop(a.Daemons.IDs()[0])
		a.Do(func() {
			a.CodeDeploy.Groups()[0].LoseHook("web")
			web := a.AutoScaling.Group("web")
			web.HealthCheckType, web.HealthCheckGracePeriod = "ELB", 60
			web.SetSuspended(true, "Launch")
			a.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "new"})
			a.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "copying", BlueGreen: true})
			a.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "apart"})
		})
		s.diagnoses("--asg web", "lost_launch_hook", "short_grace_period", "suspended_process", "no_daemon")
		s.diagnoses("--asg apart --codedeploy-application shop --codedeploy-group new", "no_revision", "unselected_group")
		s.diagnoses("--codedeploy-application shop --codedeploy-group copying", "unfit_deployment_group")

		a.Inject(gateway.Fault{Caller: sandbox.Operator, Operation: "DescribeLifecycleHooks", Failure: gateway.Deny})
		s.expect(exitFailed, "doctor --asg web", "autoscaling:DescribeLifecycleHooks")
	})
}

func TestDoctorOnAService(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		var api *sample.Setup
		sb.Do(func() { api = sample.AddAPI(sb, sample.Options{Controller: sample.Rolling, MaxHosts: 1}) })
		sb.ForgetCalls()
		const flags = "--cluster prod --service api"
		lasting := []string{"no_daemon", "no_headroom", "second_scaling_policy", "zone_mismatch"}
		s.diagnoses(flags, append(lasting, "missing_hook")...)

		sb.Do(func() {
			api.Group.PutHook(autoscaling.Hook{Name: "rollcall-drain", Transition: autoscaling.Ending})
			api.Service.Limits = ecs.Limits{MinimumHealthy: 100, Maximum: 100}
			api.Template.AddVersion(ec2.Spec{Type: "t3.medium"})
		})
		s.diagnoses(flags, append(lasting, "hook_default", "hook_timeout", "limits_allow_no_drain", "task_fits_no_host")...)

		sb.Do(func() {
			api.Group.PutHook(autoscaling.Hook{
				Name: "rollcall-drain", Transition: autoscaling.Ending, Timeout: 30 * time.Second, Default: autoscaling.Continue,
			})
			api.Service.Limits = ecs.Limits{MinimumHealthy: 0, Maximum: 100}
			api.Template.AddVersion(ec2.Spec{Type: "t3.large"})
		})
		s.diagnoses(flags+" --drain-timeout 1h", append(lasting, "hook_timeout", "limits_allow_outage")...)
		s.expect(exitFailed, "doctor --cluster prod --service nope", `"nope" does not exist`)
		for _, call := range sb.Calls() {
			if !cloud.IsRead(call.Action()) && !strings.HasSuffix(call.Action(), ":Query") {
				t.Errorf("the doctor called %s", call.Action())
			}
		}
	})
}

func TestDoctorOnWhatSlowsOrSpoilsACatchUp(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		group, _ := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { group.SeedRelease("v1", time.Hour) })
		// With no records, only the launch hook shows that it is a CodeDeploy group.
		s.diagnoses("--asg web", "no_daemon")

		settings := sample.Settings("rollcall")
		settings.CodeDeploy.Parallel = false
		fleet := daemons.Start(sb, daemons.Options{Config: settings})
		s.expect(exitDone, "wait --asg web")
		s.expect(exitDone, "doctor --asg web", "serial_catch_up", "--codedeploy-parallel=false", "Nothing found")
		fleet.Close()
		defer startDaemons(sb).Close()
		time.Sleep(time.Second)
		if out := s.expect(exitDone, "doctor --asg web"); strings.Contains(out.stdout, "serial_catch_up") {
			s.Errorf("the note outlasts its cause:\n%s", out.stdout)
		}

		sb.Do(func() { sb.AutoScaling.Group("web").WarmPool.Size = 1 })
		s.diagnoses("--asg web")
		sb.Do(func() { group.TagFilters = []codedeploy.TagFilter{{Key: "app"}} })
		s.diagnoses("--asg web", "warm_pool_with_tags")
	})
}

func TestDoctorOnATableWithTTLOff(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		allow := sb.Inject(gateway.Fault{Operation: "UpdateTimeToLive", Failure: gateway.Deny})
		s.expect(exitFailed, "init --table other")
		allow()
		s.diagnoses("--table other", "table_ttl_off")
		s.expect(exitDone, "init --table other")
		s.diagnoses("--table other")
	})
}

func TestDoctorOnAWholeCluster(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		a.AddECS("rollcall")
		time.Sleep(10 * time.Second)
		a.Do(func() { a.Worker.Group.Max = 1 })
		const cluster = "--cluster prod --ignore second_scaling_policy"
		s.diagnoses(cluster, "zone_mismatch", "no_headroom")
		s.expect(exitDone, "doctor "+cluster+" --ignore zone_mismatch,no_headroom", "service prod/worker", "Ignored 4 findings")
		s.expect(exitUsage, "doctor --ignore headroom", "no_headroom")
		s.expect(exitUsage, "doctor --service api", "--cluster is required")
	})
}

func TestDoctorWantsAHookForAFleetWithAHandler(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		group, ids := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { group.SeedRelease("one", 0, ids...) })
		settings := sample.Settings("rollcall")
		settings.Drain.Handler = "handler"
		defer daemons.Start(sb, daemons.Options{Config: settings}).Close()
		time.Sleep(10 * time.Second)
		s.diagnoses("--asg web", "missing_hook")
		s.expect(exitNo, "doctor --asg web", "use aws_autoscaling_lifecycle_hook")
	})
}
