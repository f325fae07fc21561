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
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
)

const (
	// countEvery spares ECS's read limit.
	countEvery = 30 * time.Second
	// fewestFailures, or half the service's tasks if that is more, is where ECS's own circuit breaker trips too.
	fewestFailures = 3
	// maxEnding is how much is quoted of why a task stopped.
	maxEnding = 300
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
	slices.SortFunc(tasks, newestFirst)
	return tasks
}

// watchFailures stands in for a circuit breaker. CodeDeploy has none, and ECS's does not count a task that crashes once it runs.
func (s *Deployer) watchFailures(r *rollout.Run, dep *deployment) func(context.Context, ecsservice.Service) error {
	counted := time.Now()
	return func(ctx context.Context, service ecsservice.Service) error {
		if time.Since(counted) < r.Scaled(countEvery) {
			return nil
		}
		counted = time.Now()
		if n := failuresInARow(s.tasksOf(ctx, r, dep)); n >= tooManyFailures(service) {
			return fmt.Errorf("%w: %d of its tasks in a row have failed", errFailed, n)
		}
		return nil
	}
}

// tooManyFailures leaves a service's own circuit breaker the first word.
func tooManyFailures(service ecsservice.Service) int {
	n := max(fewestFailures, int(service.DesiredCount)/2)
	if service.HasBreaker() {
		return 2 * n
	}
	return n
}

// Stuck says why the deployment that is under way will never end, or returns "".
func (o *Observed) Stuck(ctx context.Context) string {
	tasks, _ := o.Deployer.Cluster.OfService(ctx, o.Deployer.Service.Service, true) // unread tasks are no evidence
	tasks = slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return !o.Service.Primary().Started(t) })
	slices.SortFunc(tasks, newestFirst)
	n := failuresInARow(tasks)
	if n < tooManyFailures(o.Service) {
		return ""
	}
	failure := fmt.Errorf("%d tasks in a row of the deployment %s have failed", n, o.Service.Primary().ID)
	return explain(failure, tasks, nil).Error()
}

func newestFirst(a, b ecscluster.Task) int { return b.Created.Compare(a.Created) }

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
	var events []string
	service, _ := s.Service.Get(ctx) // it only tells more
	for _, e := range service.EventsSince(r.Started()) {
		events = append(events, aws.ToString(e.Message))
	}
	failed := errors.Is(failure, errFailed)
	alarmed := failed && byAlarm.MatchString(failure.Error())
	blamed := alarmed || slices.ContainsFunc(tasks, ecscluster.Task.FailedItself)
	sh.Release.Failed = failed || blamed
	failure = s.withFailedLog(ctx, r, explain(failure, tasks, events), service, tasks)
	if alarmed {
		failure = rollout.WithTrouble(journal.Alarmed, failure)
	}
	if blamed {
		return rollout.Blame(failure)
	}
	return failure
}

// explain puts the commonest reason for which tasks stopped into the failure, and the rest into its details.
func explain(failure error, tasks []ecscluster.Task, events []string) error {
	ending := func(t ecscluster.Task) string { return strings.TrimPrefix(t.Ending, "; ") }
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t ecscluster.Task) bool { return ending(t) == "" })
	stopped := text.Fold(tasks, func(t ecscluster.Task) string { return anyID.ReplaceAllString(ending(t), "") })
	slices.SortStableFunc(stopped, func(a, b []ecscluster.Task) int { return len(b) - len(a) })
	var details []string
	for i, same := range stopped[:min(len(stopped), 5)] {
		oldest := same[len(same)-1] // it has its exit codes
		words := text.Count(len(same), "task") + " stopped: " + ending(oldest)
		if i == 0 {
			failure, words = fmt.Errorf("%w; %s", failure, text.Head(words, maxEnding)), "the first of those tasks was "+oldest.ID()
		}
		details = append(details, words)
	}
	said := text.Fold(events, func(e string) string { return anyID.ReplaceAllString(e, "") })
	for _, same := range said[max(len(said)-3, 0):] {
		times := ""
		if len(same) > 1 {
			times = fmt.Sprintf(", %d times", len(same))
		}
		details = append(details, "ECS said"+times+": "+same[len(same)-1])
	}
	return rollout.WithDetails(failure, details)
}

// anyID matches the ids of tasks and instances, which make repeats of one message differ.
var anyID = regexp.MustCompile(`[0-9a-f]{17,}`)

// byAlarm matches CodeDeploy's error code, and ECS's reason, for a deployment that an alarm stopped.
var byAlarm = regexp.MustCompile(`ALARM_ACTIVE|(?i: alarm )`)
