package ecsreplace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostpool"
)

func (w *work) register(ctx context.Context, r *rollout.Run) error {
	w.Green.Edit.Fence = fenceName(r)
	return w.deployer.RegisterCovered(ctx, r, &w.Shipment, "green", w.Green)
}

func (w *work) deregister(ctx context.Context, r *rollout.Run) error {
	return w.deployer.DeregisterCovered(ctx, r, &w.Shipment, "green", w.Green)
}

// preDeploySteps run on the new hosts, where green's fence puts the task, so that hosts sized for one task have room.
func (w *work) preDeploySteps() []rollout.Step {
	steps := w.deployer.PreDeploySteps(&w.Shipment, w.shipped, func(r *rollout.Run) rollout.Look { return w.WhileHeld(r, nil) })
	for i, step := range steps {
		steps[i].Do = func(ctx context.Context, r *rollout.Run) error {
			if !w.Held() && !w.PreDeploy.Asked() { // after a pause the new hosts may be gone
				if err := w.await(ctx, r); err != nil {
					return err
				}
			}
			return step.Do(ctx, r)
		}
	}
	return steps
}

func (w *work) deploy(ctx context.Context, r *rollout.Run) error {
	// After a pause the new hosts may be gone, and green must not start without them.
	if !w.Held() && w.Release.Out.Definition == "" {
		if err := w.await(ctx, r); err != nil {
			return err
		}
	}
	return w.deployer.Deploy(ctx, r, &w.Shipment, w.Green.ARN, w.WhileHeld(r, nil))
}

func (w *work) revert(ctx context.Context, r *rollout.Run) error {
	return w.deployer.Revert(ctx, r, &w.Shipment)
}

// verify is the commit point. It trusts no summary, and looks at each task.
func (w *work) verify(ctx context.Context, r *rollout.Run) error {
	s := w.deployer
	err := r.Wait(ctx, "tasks", w.Release.Limit, w.WhileHeld(r, func(ctx context.Context, _ asg.Group) (move rollout.Move, _ error) {
		service, err := s.Service.Get(ctx)
		if err != nil {
			return move, err
		}
		if w.Rollback && service.Primary().Definition != w.shipped() {
			// It cannot be undone, so it tidies the hosts, and then ends as displaced.
			return rollout.Move{Confirm: rollout.StaleFor}, nil
		}
		tasks, err := s.Cluster.OfService(ctx, w.Service.Service, true)
		if err != nil {
			return move, err
		}
		if move.Says, err = w.judgeTasks(service, tasks); !move.Reached() || err != nil {
			return move, rollout.Suspect(err)
		}
		groups := service.TargetGroups()
		healthy, err := ecsservice.HealthyTargets(ctx, s.AWS, groups)
		if err != nil || len(groups) > 0 && healthy < int(service.DesiredCount) {
			return rollout.Await("the load balancer has %d of %d healthy targets", healthy, service.DesiredCount), err
		}
		if move, err = w.MovedServe(ctx, r); !move.Reached() || err != nil {
			return move, err
		}
		return move, s.CheckDigests(ctx, r, &w.Shipment, service.Containers(tasks))
	}))
	if err != nil {
		return err
	}
	return w.FinishPointers(ctx, r)
}

func (w *work) judgeTasks(service ecsservice.Service, tasks []ecscluster.Task) (waiting string, err error) {
	want, avoid := w.shipped(), hostpool.ARNs(w.Old)
	if w.Green != nil { // or the fence has been lifted, and the others are open to tasks again
		avoid = append(avoid, hostpool.ARNs(w.Others)...)
	}
	if running := service.Primary().Definition; running != want {
		return "", fmt.Errorf("the service now runs %s, not %s", cloud.LastPart(running), cloud.LastPart(want))
	}
	good := 0
	for _, t := range tasks {
		switch misplaced := slices.Contains(avoid, t.Host); {
		case t.Stopped() || t.Status == ecscluster.Missing:
		case t.Definition != want || misplaced && w.Green == nil:
			waiting = fmt.Sprintf("the old task %s is %s", t.ID(), t.Status)
		case misplaced:
			return "", errors.New("green's task " + t.ID() + " is on a fenced host")
		case t.Running() && !t.Unhealthy:
			good++
		}
	}
	if waiting == "" && good < int(service.DesiredCount) {
		waiting = fmt.Sprintf("%d of %d tasks are running and healthy", good, service.DesiredCount)
	}
	return waiting, nil
}
