package batchreplace_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
)

const next = "crunch-2"

// handing is a scene in which Terraform has just made a second environment.
type handing struct {
	*scene
	ask batchreplace.Handover
}

func newHanding(t *testing.T, sb *sandbox.Sandbox, calls *policytest.Tally) *handing {
	h := &handing{newSceneFor(t, sb, calls), batchreplace.Handover{Environment: next, Queues: []string{sample.Queue}}}
	h.Do(func() {
		h.addEnvironment(sample.EnvironmentRequest(next, sample.NewAMI))
		h.others++
		h.Batch.Switches.DetachLosesJobs, h.Batch.Switches.DeleteKillsJobs = true, true
	})
	return h
}

func hand(t *testing.T, calls *policytest.Tally, story func(*handing)) {
	synctest.Test(t, func(t *testing.T) { story(newHanding(t, rollouttest.Sandbox(t), calls)) })
}

func (h *handing) request() rollout.Request { return h.ask }

func (h *handing) finished(t *testing.T) {
	t.Helper()
	h.Do(func() {
		busy := slices.ContainsFunc(h.Batch.Jobs(), func(j *batch.Job) bool { return j.On == h.blue && !j.Ended() })
		if h.blue.State != batch.Disabled || h.blue.Status != batch.Valid || busy {
			t.Errorf("the old environment cannot be deleted: %+v", h.blue)
		}
		for _, q := range h.Batch.Queues() {
			has := func(name string) bool {
				return slices.ContainsFunc(q.Places, func(p batch.Place) bool { return cloud.LastPart(p.Environment) == name })
			}
			if !has(next) || has(sample.Environment) || q.Status != batch.Valid {
				t.Errorf("the queue %s is %s, with %v", q.Name, q.Status, q.Places)
			}
		}
	})
	h.unharmed(t)
}

func (h *handing) original(t *testing.T) {
	t.Helper()
	h.scene.original(t)
	h.Do(func() {
		if e := h.Batch.Environment(next); e.State != batch.Enabled {
			t.Errorf("the new environment is left %s", e.State)
		}
	})
}

func TestHandover(t *testing.T) {
	var calls policytest.Tally
	c := rollouttest.Case{Name: "handover", Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
		h := newHanding(t, sb, &calls)
		h.ask.Canary = "short"
		h.Do(func() { h.every = 2 * time.Minute })
		return rollouttest.Scene{Request: h.request, Finished: h.finished, Original: h.original}
	}}
	t.Run("crash", func(t *testing.T) { rollouttest.Crash(t, c) })
	t.Run("safeguards", func(t *testing.T) { rollouttest.Guarded(t, "ROLLCALL_COMPUTE_ENVIRONMENT="+next, c) })

	hand(t, &calls, func(h *handing) {
		h.Do(func() { h.Batch.NeverJoins[sample.NewAMI] = true })
		h.ask.Canary, h.ask.Timeout = "short", 10*time.Second
		h.Run(h.request, journal.Failed, "no instance that fits it has joined", "Serving now: crunch.")
		h.original(h.t)
	})
	hand(t, &calls, func(h *handing) {
		h.Do(func() { h.submit(sample.Queue, "long") })
		h.ask.Timeout = time.Minute
		j := h.Run(h.request, journal.Paused, "job long")
		time.Sleep(10 * time.Minute)
		h.Resume(j, journal.Succeeded)
		h.Run(h.request, journal.Unneeded)
		h.finished(h.t)
	})
	hand(t, &calls, func(h *handing) {
		h.Safeguards = rollouttest.Watched
		h.Safeguards.Approve = true
		j := h.Run(h.request, journal.Paused, "approve it with")
		h.Do(func() { h.CloudWatch.SetState(sample.Alarm, cloudwatch.NoData) }) // so that its history is read
		h.Approve(j, journal.Succeeded)
		h.finished(h.t)
	})
	calls.Check(t, policy.BatchHandover)
}

func TestAHandoverNeverGuessesWhichEnvironmentGoes(t *testing.T) {
	for _, switches := range []batch.Switches{{}, contrary} {
		hand(t, new(policytest.Tally), func(h *handing) {
			h.Do(func() { h.Batch.Switches = switches })
			h.addQueue("full", "spot", sample.Environment, "spare")
			h.Run(h.request, rollouttest.Refused, "the queue full also lists crunch", "--queue")
			h.ask.Queues = []string{sample.Queue, "ful"}
			h.Run(h.request, rollouttest.Refused, "no job queue ful")
			h.ask.Queues[1] = "full"
			h.Run(h.request, rollouttest.Refused, "say which one goes, with --replaces")
			h.ask.Replaces = "crunsh"
			h.Run(h.request, rollouttest.Refused, "no compute environment crunsh")
			h.ask.Replaces = sample.Environment
			h.Run(h.request, rollouttest.Refused, "--allow-full-queue")
			rollouttest.WroteNothing(h.t, h.Sandbox)
			h.ask.AllowFullQueue = true
			h.Run(h.request, journal.Succeeded)
			h.ask.Replaces = ""
			h.Run(h.request, journal.Unneeded)
			h.finished(h.t)
		})
	}
}

func TestADrainOfThousandsDescribesEachTaskAtMostOnce(t *testing.T) {
	const jobs = 2000
	hand(t, new(policytest.Tally), func(h *handing) {
		h.Poll = 2 * time.Second
		h.Do(func() {
			h.stopped, h.Batch.Definitions["hour"] = true, batch.Definition{Runs: time.Hour}
			for range jobs {
				h.submit(sample.Queue, "hour")
			}
		})
		time.Sleep(10 * time.Second)
		h.Run(h.request, journal.Succeeded, "jobs still on crunch: over 100")
		h.finished(h.t)
		if calls := len(h.Calls("ecs:DescribeTasks")); calls > jobs/100+1 {
			h.t.Errorf("%d calls described the tasks", calls)
		}
	})
}
