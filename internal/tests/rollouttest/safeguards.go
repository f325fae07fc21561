package rollouttest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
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
		"an alarm during the bake":             guarded.alarmUndoes,
		"a start that is refused":              guarded.refusedStart,
		"an alarm that cannot be read":         guarded.unreadableAlarm,
		"time that nobody watched":             guarded.unwatchedTime,
		"approval":                             guarded.approval,
		"an alarm while approval is asked":     guarded.lateAlarm,
		"an alarm that cleared during a pause": guarded.clearedAlarm,
		"an abort after an alarm":              guarded.abortAfterAlarm,
		"an alarm between two reads":           guarded.briefAlarm,
		"an alarm that cannot evaluate":        guarded.blindAlarm,
		"alarms with no bake":                  guarded.defaultBake,
		"two aborts from elsewhere":            guarded.abortedElsewhere,
		"a rollback from elsewhere":            guarded.rolledBackElsewhere,
		"a close from elsewhere":               guarded.closedElsewhere,
		"a check that fails":                   guarded.failedCheck,
		"a check and a resume":                 func(g guarded) { g.resumedCheck(fact) },
	} {
		t.Run(name, func(t *testing.T) {
			testmode.SampleByName(t, 8)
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
	g.set(cloudwatch.NoData) // a change that is no ring
	g.Approve(j, journal.Succeeded)
	g.Approve(j, journal.Succeeded)
	g.Finished(g.T)
}

func (g guarded) lateAlarm() {
	g.Safeguards.Approve = true
	j := g.Run(g.Request, journal.Paused)
	g.set(cloudwatch.Alarm)
	if _, err := g.Colleague("alice").Engine().Start(g.T.Context(), g.Request()); err == nil || strings.Contains(err.Error(), "approve") {
		g.T.Errorf("while the alarm rings, the advice is: %v", err)
	}
	g.undone(g.Resume(j, journal.Failed), "ALARM")
}

func (g guarded) clearedAlarm() {
	g.Safeguards.Approve = true
	j := g.Run(g.Request, journal.Paused)
	for _, state := range []cloudwatch.State{cloudwatch.Alarm, cloudwatch.OK} {
		time.Sleep(time.Hour)
		g.set(state)
	}
	g.Colleague("alice").Run(g.Request, Refused, "has cleared since, so undo it with")
	g.undone(g.Approve(j, journal.Failed), "has cleared since")
}

func (g guarded) abortAfterAlarm() {
	g.Safeguards.Approve = true
	j := g.Run(g.Request, journal.Paused)
	g.set(cloudwatch.Alarm)
	g.undone(g.Colleague("alice").Abort(j, journal.Aborted), "ALARM")
}

func (g guarded) briefAlarm() {
	g.tr.sandbox.Do(func() { g.tr.sandbox.CloudWatch.HistoryLag = longBake })
	j := g.halfWay(func(func()) {
		g.set(cloudwatch.Alarm)
		g.set(cloudwatch.OK)
	}, journal.Failed, "does not show its last change yet")
	g.undone(j, "has cleared since")
}

func (g guarded) blindAlarm() {
	evaluates := func(state string) {
		g.tr.sandbox.Do(func() {
			spec := g.tr.sandbox.CloudWatch.Spec(sample.Alarm)
			spec.Kind, spec.Evaluation = cloudwatch.Log, state
		})
	}
	evaluates("IN_WARM_UP")
	g.Run(g.Request, Refused, "cannot evaluate", "IN_WARM_UP")
	evaluates("")
	j := g.halfWay(func(func()) { evaluates("EVALUATION_ERROR") }, journal.Paused, "cannot evaluate")
	evaluates("")
	g.Resume(j, journal.Succeeded)
	g.Finished(g.T)
}

func (g guarded) defaultBake() {
	g.tr.sandbox.Do(func() {
		alarms := g.tr.sandbox.CloudWatch
		*alarms.Spec(sample.Alarm) = cloudwatch.Spec{Kind: cloudwatch.Composite, Rule: `ALARM(quick) OR NOT OK("slow one")`}
		alarms.Spec("quick")
		alarms.Spec("slow one").Periods = 7
	})
	g.Safeguards.Bake = 0 // so it is 8 minutes, which the settle scale makes longBake
	j := g.halfWay(func(func()) { g.set(cloudwatch.Alarm) }, journal.Failed, "bake for 1m0s")
	g.undone(j, "ALARM")
}

func (g guarded) abortedElsewhere() {
	j := g.During(g.Request, "prove", longBake/2, func(j *journal.Journal) {
		var second sync.WaitGroup
		second.Go(func() {
			time.Sleep(time.Millisecond)
			g.Colleague("bob").Abort(j, journal.Aborted)
		})
		g.Colleague("alice").Abort(j, journal.Aborted)
		second.Wait()
	}, journal.Aborted, "aborted by alice", "ask alice", "Serving now")
	if g.undone(j, ""); j.Blame != "" {
		g.T.Errorf("an abort blames: %s", j.Blame)
	}
	g.DryRun(g.Request, journal.Planned)
}

func (g guarded) rolledBackElsewhere() {
	if g.TakeBack == nil {
		g.T.Skip("the kind has no rollback")
	}
	j := g.During(g.Request, "prove", longBake/2, func(*journal.Journal) {
		g.Colleague("alice").DryRun(g.TakeBack, journal.Planned, "would stop")
		g.Colleague("alice").Run(g.TakeBack, journal.Aborted)
	}, journal.Aborted, "rolled back by alice")
	g.undone(j, "alice rolled it back")
	if j.Change.Rejectable() {
		g.Rejected(g.Request, "alice rolled it back")
	}
}

func (g guarded) closedElsewhere() {
	leave := func(j *journal.Journal) { g.Colleague("alice").Leave(j) }
	g.During(g.Request, "prove", longBake/2, leave, journal.Abandoned, "abandoned by alice")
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
