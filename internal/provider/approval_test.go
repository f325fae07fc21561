package provider_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/tests/terraformtest"
)

// applyWhile applies, and has someone act once the rollout has waited a while for approval.
func (a api) applyWhile(act func(*journal.Journal)) terraformtest.Result {
	var acting sync.WaitGroup
	defer acting.Wait()
	acting.Go(func() {
		time.Sleep(50 * time.Second)
		j := a.lastRollout()
		if j.Status != journal.Running || j.Phase != journal.AwaitingApproval {
			a.Errorf("the rollout is %s and %s", j.Status, j.Phase)
		}
		act(j)
	})
	return a.Apply()
}

func TestAnApplyWaitsUntilSomeoneApprovesOrAborts(t *testing.T) {
	withAPI(t, sample.Options{}, block{"approve": true, "alarms": []string{sample.Alarm}, "bake": "0s"}, func(a api) {
		alice := a.cli.Colleague("alice")
		second := a.push("second", 0)
		a.expect(a.applyWhile(func(j *journal.Journal) { alice.Abort(j, journal.Aborted) }), "ERROR", "aborted by alice", "ask alice")
		a.runs(a.first)
		a.expect(a.applyWhile(func(j *journal.Journal) { alice.Approve(j, journal.Succeeded) }))
		a.runs(second)
		a.expect(a.Plan(), "no changes")

		a.push("third", 0)
		a.expect(a.applyWhile(func(*journal.Journal) { a.setAlarm(cloudwatch.Alarm) }), "ERROR", "ALARM", "set retry = ")
		a.runs(second)
	})
}

func TestAnApprovalOutlastsTheApplyThatAskedForIt(t *testing.T) {
	withAPI(t, sample.Options{}, block{"approve": true, "alarms": []string{sample.Alarm}}, func(a api) {
		second := a.push("second", 0)
		for range 2 { // another apply approves nothing
			a.expect(a.Apply(), "ERROR", "nobody has approved it in 1m0s", "rollcall rollouts approve")
		}
		a.cli.Approve(a.lastRollout(), journal.Succeeded)
		a.Converges()
		a.runs(second)

		a.push("third", 0)
		a.expect(a.Apply(), "ERROR", "nobody has approved it")
		a.setAlarm(cloudwatch.Alarm)
		if said := a.Destroy().String(); strings.Contains(said, "rollouts approve") || !strings.Contains(said, "rollouts abort") {
			a.Errorf("while the alarm rings, it says: %s", said)
		}
	})
}

func TestAnApplyRunsItsCheck(t *testing.T) {
	withAPI(t, sample.Options{}, block{"check": `test "$ROLLCALL_SERVICE" = worker`}, func(a api) {
		a.push("second", 0)
		a.expect(a.Apply(), "ERROR", "the check failed")
		a.runs(a.first)
		a.Config["check"] = `test "$ROLLCALL_SERVICE" = api`
		third := a.push("third", 0)
		a.Converges()
		a.runs(third)
		a.Config["check"] = " "
		a.expect(a.Plan(), "ERROR", "would always pass")
	})
}
