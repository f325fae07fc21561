package rollouttest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/testmode"
)

// Watched is a short bake under the sample's alarm.
var Watched = journal.Safeguards{Bake: 3 * time.Second, Alarms: []string{sample.Alarm}}

const longBake = time.Minute

// Guarded holds a kind to what the safeguards promise. The fact is a variable that its check must get.
func Guarded(t *testing.T, fact string, c Case) {
	for name, story := range map[string]func(guarded){
		"an alarm during the bake":         guarded.alarmUndoes,
		"a start that is refused":          guarded.refusedStart,
		"an alarm that cannot be read":     guarded.unreadableAlarm,
		"time that nobody watched":         guarded.unwatchedTime,
		"approval":                         guarded.approval,
		"an alarm while approval is asked": guarded.lateAlarm,
		"a check that fails":               guarded.failedCheck,
		"a check and a resume":             func(g guarded) { g.resumedCheck(fact) },
	} {
		t.Run(name, func(t *testing.T) {
			testmode.SampleByName(t, 4)
			t.Parallel()
			c.inSandbox(t, func(tr trial) {
				o := Operator{T: tr.t, AWS: tr.aws, Poll: c.Poll, Safeguards: Watched}
				o.Safeguards.Bake = longBake
				story(guarded{tr.Scene, o, tr})
			})
		})
	}
}

type guarded struct {
	Scene
	Operator
	tr trial
}

func (g guarded) set(state cloudwatch.State) {
	g.tr.sandbox.Do(func() { g.tr.sandbox.CloudWatch.SetState(sample.Alarm, state) })
}

// halfWay starts the request, and acts in the middle of its last bake.
func (g guarded) halfWay(act func(cancel func()), want journal.Status, says ...string) *journal.Journal {
	ctx, cancel := context.WithCancel(g.T.Context())
	defer cancel()
	g.Tell = func(e journal.Event) {
		if e.Kind == journal.StepBegan && !e.Journal.Phase.Undoes() && e.Journal.Steps[e.Step].Name == "prove" {
			time.AfterFunc(longBake/2, func() { act(cancel) })
		}
	}
	return g.check(want, says, func(e *rollout.Engine) (*journal.Journal, error) { return e.Start(ctx, g.Request()) })
}

func (g guarded) undone(j *journal.Journal, blame string) {
	time.Sleep(2 * lateBy)
	g.Original(g.T)
	if !strings.Contains(j.Blame, blame) {
		g.T.Errorf("it blames %q, want %q", j.Blame, blame)
	}
}

func (g guarded) alarmUndoes() {
	g.tr.sandbox.Do(func() { g.tr.sandbox.CloudWatch.Spec(sample.Alarm).Kind = cloudwatch.Composite })
	j := g.halfWay(func(func()) { g.set(cloudwatch.Alarm) }, journal.Failed, "baking: 40s left", "Serving now")
	g.undone(j, "errors is in the state ALARM")
}

func (g guarded) refusedStart() {
	g.tr.sandbox.ForgetCalls()
	g.set(cloudwatch.NoData)
	g.DryRun(g.Request, journal.Planned, "too little data")
	g.set(cloudwatch.Alarm)
	g.Run(g.Request, Refused, "ALARM", "already", "Nothing was changed")
	g.Safeguards.Alarms = []string{"erors"}
	g.Run(g.Request, Refused, "erors does not exist")
	g.Safeguards.Alarms = []string{"arn:aws:cloudwatch:us-east-1:999999999999:alarm:errors"}
	g.Run(g.Request, Refused, "999999999999")
	WroteNothing(g.T, g.tr.sandbox)
}

func (g guarded) unreadableAlarm() {
	ends := make(chan func(), 1)
	j := g.halfWay(func(func()) {
		ends <- g.tr.sandbox.Inject(gateway.Fault{Operation: "DescribeAlarms", Failure: gateway.Deny})
	}, journal.Paused, "does not count as quiet", "cloudwatch:DescribeAlarms")
	g.Resume(j, journal.Paused, "does not count as quiet")
	(<-ends)()
	g.Resume(j, journal.Succeeded)
	g.Finished(g.T)
}

func (g guarded) unwatchedTime() {
	j := g.halfWay(func(cancel func()) { cancel() }, journal.Interrupted)
	time.Sleep(2 * longBake)
	resumed := time.Now()
	for _, step := range g.Resume(j, journal.Succeeded).Steps {
		if took := step.Ended.Sub(resumed); step.Name == "prove" && (took < longBake/2 || took > longBake*3/4) {
			g.T.Errorf("half of the bake was left, and it took %s", took)
		}
	}
	g.Finished(g.T)
}

func (g guarded) approval() {
	g.Safeguards.Approve = true
	g.Run(g.Request, journal.Paused, "approve it with")
	j := g.Run(g.Request, journal.Paused, "approve it with") // a pipeline that only runs again approves nothing
	g.Safeguards = journal.Safeguards{}
	g.Run(g.Request, Refused, "is held by", "approve it with")
	g.Resume(j, journal.Succeeded)
	g.Finished(g.T)
}

func (g guarded) lateAlarm() {
	g.Safeguards.Approve = true
	j := g.Run(g.Request, journal.Paused)
	g.set(cloudwatch.Alarm)
	g.undone(g.Resume(j, journal.Failed), "ALARM")
}

func (g guarded) failedCheck() {
	g.Safeguards, g.Check = journal.Safeguards{}, "echo token=hunter2; exit 4"
	j := g.Run(g.Request, journal.Failed, "check: token=hunter2", "exit status 4")
	g.undone(j, "the check failed")
	for _, call := range g.tr.sandbox.Calls("dynamodb:UpdateItem") {
		if strings.Contains(string(call.Body), "hunter2") {
			g.T.Fatal("the check, or its output, was stored")
		}
	}
}

func (g guarded) resumedCheck(fact string) {
	g.Check = "/no/such/program"
	j := g.Run(g.Request, journal.Paused, "could not be run", "--check COMMAND")
	g.Check = ""
	g.Resume(j, Refused, "never stored", "--check COMMAND")
	seen := filepath.Join(g.T.TempDir(), "environment")
	g.Check = "env >'" + seen + "'"
	g.Resume(j, journal.Succeeded)
	g.Finished(g.T)
	environment, err := os.ReadFile(seen) //nolint:gosec // the test's own file
	for _, want := range []string{fact, "ROLLCALL_ROLLOUT_ID=" + j.ID, "ROLLCALL_TO=" + j.To} {
		if !strings.Contains(string(environment), want+"\n") {
			g.T.Errorf("the check did not get %s: %v", want, err)
		}
	}
}
