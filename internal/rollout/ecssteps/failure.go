package ecssteps

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

const (
	// countEvery spares ECS's read limit.
	countEvery = 30 * time.Second
	// fewestFailures, or half the service's tasks if that is more, is where ECS's own circuit breaker trips too.
	fewestFailures = 3
)

// tasksOf returns what it can read of a deployment's tasks, stopped ones too, newest first.
func (s *Deployer) tasksOf(ctx context.Context, r *rollout.Run, dep *deployment) []ecscluster.Task {
	tasks, _ := s.Cluster.OfService(ctx, s.Service.Service, true) // unread tasks are no evidence
	tasks = slices.DeleteFunc(tasks, func(t ecscluster.Task) bool {
		if dep.Set != "" {
			return t.StartedBy != dep.Set && t.StartedBy != dep.ID
		}
		// Its set came and went while nobody watched.
		return t.Definition != dep.Definition || slices.Contains(dep.Before, t.StartedBy) || t.Created.Before(r.Started().Add(-time.Minute))
	})
	slices.SortFunc(tasks, func(a, b ecscluster.Task) int { return b.Created.Compare(a.Created) })
	return tasks
}

// watchFailures stands in for a circuit breaker. CodeDeploy has none, and would go on starting tasks for an hour.
func (s *Deployer) watchFailures(r *rollout.Run, dep *deployment) func(context.Context, ecsservice.Service) error {
	counted := time.Now()
	return func(ctx context.Context, service ecsservice.Service) error {
		if service.HasBreaker() || time.Since(counted) < r.Scaled(countEvery) {
			return nil
		}
		counted = time.Now()
		if n := failuresInARow(s.tasksOf(ctx, r, dep)); n >= max(fewestFailures, int(service.DesiredCount)/2) {
			return fmt.Errorf("%w: %d of its tasks in a row have failed", errFailed, n)
		}
		return nil
	}
}

// failuresInARow takes tasks newest first. Those started since the last failure have not shown yet how they will do.
func failuresInARow(tasks []ecscluster.Task) (n int) {
	for _, t := range tasks {
		switch {
		case t.Failed():
			n++
		case n > 0 && t.Running():
			return n
		}
	}
	return n
}

// diagnose adds to a deployment's failure why its tasks stopped. It blames the images only if their own tasks or an alarm failed them.
func (s *Deployer) diagnose(ctx context.Context, r *rollout.Run, sh *Shipment, failure error) error {
	tasks := s.tasksOf(ctx, r, &sh.Release.Out)
	sh.noteWhatWasTried(tasks)
	findings := []string{""}
	for _, t := range slices.Backward(tasks) { // the oldest have their exit codes
		if ending := strings.TrimPrefix(t.Ending, "; "); ending != "" && len(findings) <= 3 {
			findings = append(findings, "task "+t.ID()+" stopped: "+text.Head(ending, 400))
		}
	}
	if service, err := s.Service.Get(ctx); err == nil {
		events := service.EventsSince(r.Started())
		for _, e := range events[max(len(events)-2, 0):] {
			findings = append(findings, "ECS said: "+text.Head(aws.ToString(e.Message), 400))
		}
	}
	failed := errors.Is(failure, errFailed)
	blamed := slices.ContainsFunc(tasks, ecscluster.Task.FailedItself) || failed && byAlarm.MatchString(failure.Error())
	sh.Release.Failed = failed || blamed
	failure = fmt.Errorf("%w%s", failure, strings.Join(findings, "; "))
	if blamed {
		return rollout.Blame(failure)
	}
	return failure
}

// byAlarm matches CodeDeploy's error code, and ECS's reason, for a deployment that an alarm stopped.
var byAlarm = regexp.MustCompile(`ALARM_ACTIVE|(?i: alarm )`)
