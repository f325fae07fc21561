package scaleout

import (
	"cmp"
	"context"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

const (
	// stallLookEvery spaces out the looks at a running deployment. A stall must show
	// in two of them, so that the moment between two batches is not taken for one.
	stallLookEvery = 15 * time.Second
	// stopAgainAfter is the wait after a StopDeployment that CodeDeploy or IAM refused.
	stopAgainAfter = time.Minute
	// silentAfter is how long a running instance's agent gets to take the work.
	// CodeDeploy itself gives up after five minutes or, by another of its pages, after an hour.
	silentAfter = 6 * time.Minute
)

// stallWatch is the leader's notes on the deployment that occupies the group.
type stallWatch struct {
	deployment string
	nextLook   time.Time
	// awaited is who it was waiting for at the last look, and has been since then.
	awaited []string
	since   time.Time
	// stall is set once that has lasted long enough.
	stall *roster.Stall

	stopProblem string
	nextStop    time.Time
}

// note takes in one look.
func (w *stallWatch) note(idle awscodedeploy.Idle, now time.Time) {
	stall := roster.Stall{Deployment: w.deployment}
	awaited, patience := slices.Clone(idle.Silent), stallLookEvery
	if len(idle.Silent) > 0 {
		stall.Blocker, stall.Silent, patience = idle.Silent[0], true, silentAfter
	}
	for _, m := range idle.Down {
		awaited = append(awaited, m.ID)
		if stall.Blocker == "" && !m.Gone() {
			stall.Blocker = m.ID
		}
	}
	if !slices.Equal(awaited, w.awaited) {
		w.awaited, w.since = awaited, now
	}
	w.stall = nil
	if len(awaited) > 0 && now.Sub(w.since) >= patience {
		stall.Gone = text.Some(awaited, 3)
		w.stall = &stall
	}
}

// stallFacts is zero unless the running deployment waits only for instances that will not answer.
type stallFacts struct {
	*roster.Stall
	// stoppable says that this daemon may stop it, and has only just seen that it should.
	stoppable bool
	// problem is why the last stop failed.
	problem string
}

func (f stallFacts) String() string {
	words := "deployment " + f.Deployment + " waits only for " + f.Awaited()
	switch {
	case f.Stopped:
		return words + "; it has been told to stop"
	case f.Spared:
		return words + "; it is left to time out, because after a stop CodeDeploy would install again on hosts that serve"
	case f.problem != "":
		return words + "; it could not be stopped: " + f.problem
	}
	return words
}

func (t *term) lookForStall(ctx context.Context, running *awscodedeploy.Deployment) (stallFacts, error) {
	w, now := &t.watch, time.Now()
	if running == nil {
		return stallFacts{}, nil
	}
	if w.deployment != running.ID {
		*w = stallWatch{deployment: running.ID, nextLook: now.Add(stallLookEvery)}
	}
	looked := !now.Before(w.nextLook)
	if looked {
		w.nextLook = now.Add(stallLookEvery)
		idle, err := t.deployments.Awaited(ctx, running.ID)
		if err != nil {
			return stallFacts{}, err
		}
		w.note(idle, now)
	}
	if w.stall == nil {
		return stallFacts{}, nil
	}
	stall, ours := *w.stall, roundOf(running) != ""
	stall.Stopped = t.ledger.Stall != nil && t.ledger.Stall.Deployment == running.ID && t.ledger.Stall.Stopped
	// A blocker stalls every catch-up. If each stop left its successes outdated, each scale-out would install on them all again.
	stall.Spared = ours && stall.Blocker != "" && running.InstalledAnywhere() && t.ledger.Counted.AfterStop == roster.Outdated
	allowed := t.opts.Settings.StopStalled && ours && !stall.Spared
	return stallFacts{
		Stall: &stall, stoppable: allowed && looked && !stall.Stopped && !now.Before(w.nextStop), problem: w.stopProblem,
	}, nil
}

// stop ends a stalled catch-up. If that fails, the round waits until CodeDeploy gives up.
func (t *term) stop(ctx context.Context, stall roster.Stall) error {
	if err := cmp.Or(t.save(), t.held.Check()); err != nil { // so that no successor takes the stop for a person's
		return err
	}
	err := t.deployments.Stop(ctx, stall.Deployment)
	outcome := cloud.Classify(err)
	t.metrics.stops.WithLabelValues(string(outcome)).Inc()
	if err != nil {
		t.watch.stopProblem = text.Head(cloud.Explain(err), 500)
		if !cloud.Transient(err) {
			t.watch.nextStop = time.Now().Add(stopAgainAfter)
		}
		t.log.Error("could not stop the stalled deployment", "deployment", text.Line(stall.Deployment), "problem", t.watch.stopProblem)
		return nil
	}
	t.log.Warn("stopped the deployment, which waited only for instances that will not answer",
		"deployment", text.Line(stall.Deployment), "gone", text.Line(stall.Gone))
	stall.Stopped = true
	t.ledger.Stall, t.watch.stopProblem = &stall, ""
	t.nextPoll = time.Time{}
	return nil
}
