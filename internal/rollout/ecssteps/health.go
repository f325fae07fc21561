package ecssteps

import (
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

// Health is the goal that the service runs the definition, with as many healthy tasks as complete a deployment.
// It fails as soon as one of them fails that had not by its first look.
func (s *Deployer) Health(r *rollout.Run, sh *Shipment, definition string) rollout.Look {
	var failedBefore []string
	return func(ctx context.Context) (move rollout.Move, _ error) {
		service, err := s.Service.Get(ctx)
		if err != nil {
			return move, err
		}
		if now := service.Primary().Definition; now != definition {
			return move, rollout.Suspect(fmt.Errorf("%w: the service now runs %s", ErrDisplaced, cloud.LastPart(now)))
		}
		tasks, err := s.Cluster.OfService(ctx, s.Service.Service, true)
		if err != nil {
			return move, err
		}
		tasks = slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return !service.Primary().Started(t) })
		failed := slices.DeleteFunc(slices.Clone(tasks), func(t ecscluster.Task) bool {
			return !t.FailedItself() || slices.Contains(failedBefore, t.ARN)
		})
		switch {
		case failedBefore == nil:
			failedBefore = []string{}
			for _, t := range failed {
				failedBefore = append(failedBefore, t.ARN)
			}
		case len(failed) > 0:
			sh.noteWhatWasTried(failed)
			failure := explain(fmt.Errorf("%s failed", text.Count(len(failed), "task")), failed, nil)
			return move, rollout.Blame(s.withFailedLog(ctx, r, failure, service, failed))
		}
		well := len(slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return !t.Running() || t.Unhealthy }))
		if groups := service.TargetGroups(); len(groups) > 0 {
			targets, err := ecsservice.HealthyTargets(ctx, s.AWS, groups)
			well = min(well, targets)
			if err != nil {
				return move, err
			}
		}
		if well < service.Enough() {
			return rollout.Await("%d of %d tasks are healthy", well, service.DesiredCount), nil
		}
		return move, nil
	}
}

// Facts are the variables that a check gets.
func (s *Deployer) Facts(definition string) []string {
	return []string{
		"ROLLCALL_CLUSTER=" + s.Service.Cluster, "ROLLCALL_SERVICE=" + s.Service.Service, "ROLLCALL_TASK_DEFINITION=" + definition,
	}
}
