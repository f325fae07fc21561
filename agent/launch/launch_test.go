package launch

import (
	"os"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/agent/config"
	"rollcall/agent/health"
	"rollcall/agent/instance"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

func TestDecide(t *testing.T) {
	in := func(state roster.State) Host { return Host{NodeStatus: roster.NodeStatus{State: state}} }
	empty := Host{NodeStatus: roster.NodeStatus{State: roster.Ready}, Unconfigured: true}
	for name, c := range map[string]struct {
		facts facts
		want  asg.Result
	}{
		"a ready host goes in":                   {facts{Host: in(roster.Ready)}, asg.Continue},
		"a failed one is replaced":               {facts{Host: in(roster.Failed)}, asg.Abandon},
		"so is one that nothing will install on": {facts{Host: in(roster.Unproven)}, asg.Abandon},
		"and one whose agent has died":           {facts{Host: in(roster.Deploying), agentDied: true, overdue: true}, asg.Abandon},
		"one that no catch-up reaches goes in":   {facts{Host: Host{NeedsInService: true}}, asg.Continue},
		"but only on a leader's word for it":     {facts{Host: in(roster.NoRevision)}, ""},
		"a slow agent is awaited":                {facts{Host: in(roster.NoAgent)}, ""},
		"but not for ever":                       {facts{Host: in(roster.NoAgent), overdue: true}, asg.Abandon},
		"another host's fault ends no hold":      {facts{Host: in(roster.Blocked), overdue: true}, ""},
		"nor does an alarm":                      {facts{Host: in(roster.Retrying), overdue: true}, ""},
		"nor a table that is down":               {facts{Host: in(roster.Starting), overdue: true}, ""},
		"the warm pool waits for user-data":      {facts{warming: true, userDataRuns: true}, ""},
		"and for nothing else":                   {facts{Host: in(roster.Away), warming: true}, asg.Continue},
		"empty settings may yet be written":      {facts{Host: empty, userDataRuns: true}, ""},
		"and do not speak for CodeDeploy":        {facts{Host: empty, agentRuns: true, overdue: true}, asg.Abandon},
		"but may be all that a host needs":       {facts{Host: empty}, asg.Continue},
	} {
		if got := decide(c.facts); got.result != c.want {
			t.Errorf("%s: got %+v, want %q", name, got, c.want)
		}
	}
}

// The fixture is a state file as it is on users' hosts. Never edit it.
func TestAPassedCheckHoldsOnlyForItsBootAndCommand(t *testing.T) {
	held := roster.Hold{Since: time.Date(2040, 1, 2, 12, 0, 0, 0, time.UTC)}
	passed, waits := roster.Check{Phase: roster.CheckPassed}, roster.Check{Phase: roster.CheckWaits}
	for name, c := range map[string]struct {
		boot, command string
		target        instance.TargetState
		want          roster.Launch
	}{
		"a restart":       {"boot-1", "true", instance.InService, roster.Launch{Check: passed, Hold: held}},
		"a reboot":        {"boot-2", "true", instance.InService, roster.Launch{Check: waits}},
		"another command": {"boot-1", "false", instance.InService, roster.Launch{Check: waits, Hold: held}},
		"no command":      {"boot-1", "", instance.InService, roster.Launch{Hold: held}},
		"standby":         {"boot-1", "true", instance.Standby, roster.Launch{Check: waits}},
	} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
			t.Fatal(err)
		}
		var got roster.Launch
		New(Options{
			Settings: config.Launch{ReadyCheck: c.command}, Instance: "i-1", Boot: c.boot, StateDir: dir,
			Tell: func(l roster.Launch) { got = l }, HookLoop: new(health.Monitor).Loop("hook", time.Hour, hclog.NewNullLogger()),
		}).SetTargetState(c.target)
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
