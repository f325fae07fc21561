package drain

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/pace"
)

const (
	// showsWithin is how long ECS's reads may take to show a new host.
	showsWithin = 30 * time.Second
	// crowdedReview is the pace of reviews once ECS has throttled this drain.
	crowdedReview = 2 * time.Minute
	// crowdedSpread is the time over which throttled hosts spread the reviews that they had to put off.
	crowdedSpread = time.Minute
)

// watch counts one host's tasks during one drain. The whole account shares 20 such reads a second,
// so it asks ECS seldom while the agent shows a task running, and often only afterwards.
type watch struct {
	began      time.Time
	generation int
	host       registration
	cluster    *ecscluster.Cluster
	tasks      *ecscluster.HostTasks
	// set says that the host has been told to drain, and seen is the host as it was last read.
	set  bool
	seen ecscluster.Host

	left []ecscluster.Task
	// listed says that there has been a count, and listedClosed that the host has been closed since before it.
	listed, listedClosed bool
	clues                ecscluster.Clues
	stopped              map[string]bool // standalone tasks that it has asked to stop

	// A review also reads the host, and why its tasks stay.
	notBefore, nextReview, nextCount time.Time
	pauses, reviews, counts          pace.Backoff
	unread                           error // why the last review lacks some clues
}

func newWatch(api *ecs.Client, host registration) *watch {
	cluster := ecscluster.In(api, host.Cluster)
	return &watch{
		began: time.Now(), host: host, cluster: cluster, tasks: cluster.TasksOn(host.ARN), stopped: map[string]bool{},
		pauses:  pace.Backoff{Min: 2 * time.Second, Max: 15 * time.Second},
		reviews: pace.Backoff{Min: 15 * time.Second, Max: time.Minute}, counts: pace.Backoff{Min: time.Second, Max: 3 * time.Second},
	}
}

// closed reports whether the host, as last read, can take no more tasks. One that
// ECS does not show may have joined a moment ago, with tasks that do not show either.
func (w *watch) closed() bool {
	status := w.seen.Status
	return status == ecscluster.Draining || status == ecscluster.Inactive || status == ecscluster.Unseen && time.Since(w.began) > showsWithin
}

// giveWay answers throttling. A count that could release the host is tried again soon, and all else can wait.
func (w *watch) giveWay(throttled error) {
	w.unread, w.notBefore = throttled, time.Now().Add(rand.N(w.pauses.Next()))
	w.reviews.Min, w.reviews.Max = crowdedReview, crowdedReview
	if w.set && !time.Now().Before(w.nextReview) {
		w.nextReview = time.Now().Add(rand.N(crowdedSpread))
	}
}

// stillRunning reports whether the agent's answer makes asking ECS pointless. The agent can only
// ever delay a count; it never says that the host is empty.
func (w *watch) stillRunning(running map[string]bool, agentErr error) bool {
	switch {
	case agentErr != nil:
		return w.clues.Disconnected // then nothing will change soon
	case !w.listed:
		return w.hasNewcomer(running)
	}
	return slices.ContainsFunc(w.left, func(t ecscluster.Task) bool { return running[t.ARN] })
}

// hasNewcomer reports whether the agent runs a task that no count has seen.
func (w *watch) hasNewcomer(running map[string]bool) bool {
	for arn, runs := range running {
		if runs && !w.tasks.Knows(arn) {
			return true
		}
	}
	return false
}

// count reads what is left. Only on a host that was DRAINING before a count can no task arrive after it.
func (w *watch) count(ctx context.Context, review, agentAgrees bool) error {
	if review && w.listed || !w.closed() {
		host, err := w.cluster.Host(ctx, w.host.ARN)
		if err != nil {
			return err
		}
		// An open host may be an old read, or someone's undoing. Setting it again suits both.
		w.seen = host
		w.set = w.closed()
	}
	w.listedClosed = w.closed() && (w.listedClosed || !w.listed)
	left, err := w.tasks.Left(ctx, w.listed && w.listedClosed && agentAgrees && len(w.left) > 0)
	if err != nil {
		return err
	}
	if len(left) != len(w.left) {
		w.counts.Reset()
	}
	w.pauses.Reset()
	w.left, w.listed, w.nextCount = left, true, time.Now().Add(w.counts.Next())
	return nil
}
