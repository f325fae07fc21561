package hostsreplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostpool"
	"rollcall/internal/text"
)

const (
	// maxFailedTasks is how many of one service's tasks may fail on the new hosts, and on no others.
	maxFailedTasks = 3
	// checkTasksEvery spares ECS's read limit.
	checkTasksEvery = time.Minute
)

// trial watches the new hosts of a batch, for the length of one wait.
type trial struct {
	*work
	run *rollout.Run
	// group and joined are what the last look saw. It found some hosts proved, and doubted says what another lacks.
	group   asg.Group
	joined  []ecscluster.Host
	proved  []string
	doubted string
	// seen has each new host so far, and anyProved says that one of them has passed.
	seen      map[string]bool
	anyProved bool
	checkedAt time.Time
}

func (w *work) newTrial(r *rollout.Run) *trial {
	return &trial{work: w, run: r, seen: map[string]bool{}, checkedAt: time.Now()}
}

// candidates are the hosts that the group has launched from the new version, and that are meant to stay.
func (w *work) candidates(g asg.Group) []asg.Member {
	return slices.DeleteFunc(w.Batch.Fresh(g), func(m asg.Member) bool {
		return m.Template != w.To.launched() || slices.Contains(hostpool.Instances(w.Batch.Surplus), m.ID)
	})
}

// blame holds a failure against the version, unless one of its hosts has done well.
func (t *trial) blame(err error) error {
	if t.anyProved {
		return err
	}
	return rollout.Blame(fmt.Errorf("no host of %s has proved itself: %w", t.To, err))
}

// look is the goal that there is a new host for each old one, and that all have proved themselves.
func (t *trial) look(ctx context.Context, g asg.Group) (rollout.Move, error) {
	joined, err := t.Batch.Joined(ctx)
	if err == nil {
		err = t.Batch.CheckStaying(g, joined)
	}
	if err != nil {
		return rollout.Move{}, err
	}
	if move, err := t.judge(ctx, g, joined); !move.Reached() || err != nil {
		return move, err
	}
	return t.Batch.Launched(ctx, t.run, t.candidates(g))
}

// judge is the goal that every new host has proved itself.
func (t *trial) judge(ctx context.Context, g asg.Group, joined []ecscluster.Host) (rollout.Move, error) {
	hosts := t.candidates(g)
	doubts, err := t.doubts(ctx, g, joined, hosts)
	if err != nil {
		return rollout.Move{}, err
	}
	lastDoubt := t.doubted
	t.group, t.joined, t.proved, t.doubted = g, joined, nil, ""
	for _, m := range hosts {
		t.seen[m.ID] = true
		if ami := t.amis[m.ID]; t.To.Indirect && cmp.Or(ami, t.To.AMI) != t.To.AMI {
			return rollout.Move{}, fmt.Errorf("%s has %s, and not %s: the template's parameter has changed since the plan", m.ID, ami, t.To.AMI)
		}
		if doubts[m.ID].why == "" {
			t.proved, t.anyProved = append(t.proved, m.ID), true
		}
	}
	for _, m := range hosts {
		switch d := doubts[m.ID]; {
		case d.final:
			return rollout.Move{}, t.blame(fmt.Errorf("%s %s", m.ID, d.why))
		case d.why != "" && t.doubted == "":
			t.doubted = m.ID + " " + d.why
		}
	}
	// A group replaces a host that fails its launch hook or its health check, and would do so for ever.
	if lost := len(t.seen) - len(hosts); lost > 2*len(t.Batch.Old) && lost > len(t.Batch.Surplus)+1 {
		return rollout.Move{}, t.blame(fmt.Errorf("%s have left the group again. At the last look, %s",
			text.Count(lost, "new host"), cmp.Or(lastDoubt, t.doubted, "none was in service")))
	}
	return rollout.Move{Says: t.doubted}, nil
}

// judgeAll is judge, and the goal that the hosts of earlier batches still pass. An AMI may take a while to fail.
func (t *trial) judgeAll(ctx context.Context, g asg.Group, joined []ecscluster.Host) (rollout.Move, error) {
	if move, err := t.judge(ctx, g, joined); !move.Reached() || err != nil {
		return move, err
	}
	earlier := slices.DeleteFunc(g.Live(), func(m asg.Member) bool {
		return m.Template != t.To.launched() || !slices.Contains(t.Batch.Members, m.ID) || t.isOutdated(g, m)
	})
	doubts, err := t.doubts(ctx, g, joined, earlier)
	for _, m := range earlier {
		if d := doubts[m.ID]; d.why != "" {
			return rollout.Await("the old hosts are kept, because %s, which is of the new version too, %s", m.ID, d.why), err
		}
	}
	return rollout.Move{}, err
}

// unproved lists the new version's hosts that lack proof. An undo must not wait on a read that is denied, so then it lists none.
func (t *trial) unproved(ctx context.Context, g asg.Group, joined []ecscluster.Host) ([]string, error) {
	hosts := slices.DeleteFunc(t.Batch.Fresh(g), func(m asg.Member) bool { return m.Template != t.To.launched() })
	doubts, err := t.doubts(ctx, g, joined, hosts)
	if err != nil && cloud.Classify(err) == cloud.Denied {
		return nil, nil
	}
	return slices.DeleteFunc(idsOf(hosts), func(id string) bool { return doubts[id].why == "" }), err
}

// checkTasks fails if a service's tasks keep failing on the new hosts alone. ECS would try for ever, or settle them on old ones.
func (t *trial) checkTasks(ctx context.Context, g asg.Group) error {
	if time.Since(t.checkedAt) < t.run.Scaled(checkTasksEvery) || len(t.Batch.Moved) == 0 {
		return nil
	}
	joined, err := t.Batch.Joined(ctx)
	if err != nil {
		return err
	}
	fresh := hostpool.Among(joined, idsOf(t.candidates(g)))
	onFresh := func(task ecscluster.Task) bool {
		return slices.ContainsFunc(fresh, func(h ecscluster.Host) bool { return h.ARN == task.Host })
	}
	for _, service := range t.Batch.Moved {
		tasks, err := t.Batch.Clients.Cluster.OfService(ctx, service.Name, true)
		if err != nil {
			return err
		}
		failed := slices.DeleteFunc(tasks, func(task ecscluster.Task) bool {
			return !task.Failed() || task.Host == "" || task.Created.Before(t.run.Started())
		})
		here := slices.DeleteFunc(slices.Clone(failed), func(task ecscluster.Task) bool { return !onFresh(task) })
		if service.Tasks > 0 && len(here) >= maxFailedTasks && len(here) == len(failed) {
			return rollout.Blame(fmt.Errorf("%s of %s have failed on hosts of %s, and none elsewhere: %s",
				text.Count(len(here), "task"), service.Name, t.To, cmp.Or(here[0].Ending, "it is unhealthy")))
		}
	}
	t.checkedAt = time.Now()
	return nil
}
