package awscodedeploy

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud"
)

// instances is a set of instance ids.
type instances map[string]bool

// targets is what has been read of one deployment's instances.
type targets struct {
	succeeded, failed instances
	// ended and counts are the deployment's when those two were read.
	ended  bool
	counts counts
	readAt time.Time

	listed   instances
	failures map[string]Failure
}

// Failure is why an install failed on one instance.
type Failure struct{ Event, Script, Message, LogTail string }

// rereadPerTarget spaces out the reads of a running deployment by its size: a
// page of a hundred targets buys two seconds.
const rereadPerTarget = 20 * time.Millisecond

// readResults brings the succeeded and failed sets up to date with the entry.
func (h *History) readResults(ctx context.Context, e *entry, allowed *budget) error {
	t := &e.targets
	pause := time.Duration(len(t.succeeded)+len(t.failed)) * rereadPerTarget
	if t.ended || !e.Ended() && (t.counts == e.counts || time.Since(t.readAt) < pause) {
		return nil
	}
	if !allowed.spend() {
		return nil
	}
	var (
		succeeded, failed instances
		err               error
	)
	if !e.counts.known || e.counts.succeeded > 0 {
		succeeded, err = h.client.listTargets(ctx, e.ID, types.TargetStatusSucceeded)
	}
	if err == nil && (!e.counts.known || e.counts.failed > 0) {
		failed, err = h.client.listTargets(ctx, e.ID, types.TargetStatusFailed)
	}
	if err != nil {
		allowed.refund()
		return err
	}
	t.succeeded, t.failed, t.ended, t.counts, t.readAt = succeeded, failed, e.Ended(), e.counts, time.Now()
	return nil
}

// listTargets returns the targets with one status, or with any if status is "".
func (c *Client) listTargets(ctx context.Context, id string, status types.TargetStatus) (instances, error) {
	found := instances{}
	for page, err := range c.targetPages(ctx, id, status) {
		if err != nil {
			return nil, err
		}
		for _, target := range page {
			found[target] = true
		}
	}
	return found, nil
}

func (c *Client) targetPages(ctx context.Context, id string, status types.TargetStatus) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		in := &codedeploy.ListDeploymentTargetsInput{DeploymentId: &id}
		if status != "" {
			in.TargetFilters = map[string][]string{string(types.TargetFilterNameTargetStatus): {string(status)}}
		}
		for {
			page, err := c.api.ListDeploymentTargets(ctx, in)
			switch {
			case cloud.Is(err, "DeploymentNotStartedException"):
				return // it has no targets yet, or ended before it had any
			case err != nil:
				yield(nil, err)
				return
			case !yield(page.TargetIds, nil) || aws.ToString(page.NextToken) == "":
				return
			}
			in.NextToken = page.NextToken
		}
	}
}

// readListed reads all the targets of a deployment that has ended, whatever their status.
func (h *History) readListed(ctx context.Context, e *entry) (err error) {
	if e.targets.listed == nil {
		e.targets.listed, err = h.client.listTargets(ctx, e.ID, "")
	}
	return err
}

// failure reads a failed target's diagnostics, and those of its neighbours in
// the same call, since a bad revision fails on many at once.
func (h *History) failure(ctx context.Context, e *entry, instance string) (Failure, error) {
	t := &e.targets
	if f, ok := t.failures[instance]; ok {
		return f, nil
	}
	ids := []string{instance}
	for other := range t.failed {
		if _, read := t.failures[other]; !read && other != instance && len(ids) < batchSize {
			ids = append(ids, other)
		}
	}
	out, err := h.client.api.BatchGetDeploymentTargets(ctx, &codedeploy.BatchGetDeploymentTargetsInput{DeploymentId: &e.ID, TargetIds: ids})
	if err != nil {
		return Failure{}, err
	}
	if t.failures == nil {
		t.failures = map[string]Failure{}
	}
	t.failures[instance] = diagnose(nil)
	for _, target := range out.DeploymentTargets {
		if it := target.InstanceTarget; it != nil {
			t.failures[aws.ToString(it.TargetId)] = diagnose(it.LifecycleEvents)
		}
	}
	return t.failures[instance], nil
}

func diagnose(events []types.LifecycleEvent) Failure {
	for _, event := range events {
		if event.Status != types.LifecycleEventStatusFailed {
			continue
		}
		f := Failure{Event: aws.ToString(event.LifecycleEventName)}
		if d := event.Diagnostics; d != nil {
			f.Script, f.Message, f.LogTail = aws.ToString(d.ScriptName), aws.ToString(d.Message), aws.ToString(d.LogTail)
		}
		return f
	}
	return Failure{Message: "no lifecycle event failed, so the CodeDeploy agent probably never took the work"}
}

// Results is how a finished deployment went for each instance.
type Results struct {
	Deployment
	Listed, Passed map[string]bool
	// Failed is sorted.
	Failed []string
}

// Empty reports whether CodeDeploy found no instance to deploy to.
func (r *Results) Empty() bool {
	return len(r.Passed) == 0 && len(r.Failed) == 0 && (r.Succeeded() || r.FoundNoInstances())
}

// Results reads the targets of a known deployment. It returns nil until that
// has ended, since only then can "not a target" be believed.
func (h *History) Results(ctx context.Context, id string) (*Results, error) {
	e := h.byID[id]
	if e == nil || !e.Ended() {
		return nil, nil
	}
	t := &e.targets
	err := h.readResults(ctx, e, nil)
	if err == nil {
		err = h.readListed(ctx, e)
	}
	if err != nil {
		return nil, err
	}
	return &Results{Deployment: e.Deployment, Listed: t.listed, Passed: t.succeeded, Failed: slices.Sorted(maps.Keys(t.failed))}, nil
}

// FailureOn says why a deployment whose Results have been read failed on an instance.
func (h *History) FailureOn(ctx context.Context, id, instance string) (Failure, error) {
	return h.failure(ctx, h.byID[id], instance)
}

// Choice is whether a catch-up took an instance in.
type Choice int

// The choices.
const (
	NotChosenYet Choice = iota // the catch-up has no targets so far
	Unclear                    // it has ended in a way that hides the answer
	TakenIn
	LeftOut
)

// ChoiceOf reads what a known catch-up did about an instance. Ask while it runs: a current instance
// may be listed as Skipped, and after an early end so may one that was never tried.
func (h *History) ChoiceOf(ctx context.Context, id, instance string) (Choice, error) {
	if d := h.Get(id); d == nil || d.Status != types.DeploymentStatusInProgress && !d.Ended() {
		return NotChosenYet, nil
	}
	listed, err := h.client.listTargets(ctx, id, "")
	switch {
	case err != nil || len(listed) == 0:
		return Unclear, err
	case !listed[instance]:
		return LeftOut, nil
	}
	skipped, err := h.client.listTargets(ctx, id, types.TargetStatusSkipped)
	if err != nil || !skipped[instance] {
		return TakenIn, err
	}
	d, err := h.Reread(ctx, id)
	if err != nil || d.Ended() && !d.Succeeded() {
		return Unclear, err
	}
	return LeftOut, nil
}
