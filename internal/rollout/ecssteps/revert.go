package ecssteps

import (
	"context"
	"slices"
	"strings"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
)

// Revert undoes Deploy, and waits until the service is at rest without green. It
// leaves the service alone if someone else has deployed to it since.
func (s *Deployer) Revert(ctx context.Context, r *rollout.Run, rel *Release) error {
	if landed, err := r.Landed(ctx, s.call(r, rel, &rel.Out, "deploy")); !landed {
		return err
	}
	if rel.Back == nil {
		var next func(context.Context, *rollout.Run, *Release) error
		err := r.Wait(ctx, "stop", rel.Limit, func(ctx context.Context) (waiting string, err error) {
			next, waiting, err = s.stop(ctx, r, rel)
			return waiting, err
		})
		if err != nil || next == nil {
			return err
		}
		return next(ctx, r, rel)
	}
	return s.redeploy(ctx, r, rel)
}

// stop asks for a rollback if that is still possible, and returns what must follow.
func (s *Deployer) stop(
	ctx context.Context, r *rollout.Run, rel *Release,
) (next func(context.Context, *rollout.Run, *Release) error, waiting string, err error) {
	service, err := s.Service.Get(ctx)
	if err != nil {
		return nil, "", err
	}
	c := s.controller(rel)
	state, words, err := c.judge(ctx, service, &rel.Out)
	if err != nil {
		return nil, "", err
	}
	if state == displaced {
		r.Record("left the service alone: %s", words)
		return nil, "", nil
	}
	rollingBack, err := c.stop(ctx, service, &rel.Out)
	green := rel.Green(service)
	switch {
	case err != nil:
		return nil, "", err
	case rollingBack:
		return nil, "the deployment is being stopped", nil
	case green.Primary && state != underWay:
		return s.redeploy, "", nil // it finished, or failed with no rollback
	case state == underWay:
		return nil, words, nil
	}
	tasks, err := s.Cluster.OfService(ctx, s.Service.Service, false)
	switch primary := service.Primary(); {
	case err != nil:
		return nil, "", err
	case primary.ID != green.ID && slices.ContainsFunc(tasks, func(t ecscluster.Task) bool {
		return primary.Started(t) && runsOtherDigest(t, rel.Pins)
	}):
		return s.redeploy, "", nil
	case green.Running+green.Pending > 0 || primary.Running < primary.Desired || !primary.Settled:
		return nil, "rolling back: " + primary.String(), nil
	case slices.ContainsFunc(tasks, func(t ecscluster.Task) bool { return !primary.Started(t) && t.Definition != primary.Definition }):
		return nil, "rolling back: green's tasks are stopping", nil
	}
	return nil, "", nil
}

// runsOtherDigest reports whether a task runs another digest than it is pinned to. ECS's own
// rollback may resolve a tag again, and so bring the bad image straight back.
func runsOtherDigest(t ecscluster.Task, pins []ecstaskdef.Image) bool {
	return slices.ContainsFunc(t.Containers, func(c ecscluster.Container) bool {
		return c.Digest != "" && !strings.Contains(c.Image, "@") && slices.ContainsFunc(pins, func(pin ecstaskdef.Image) bool {
			return pin.Container == c.Name && !strings.HasSuffix(pin.Reference, "@"+c.Digest)
		})
	})
}

// redeploy goes back by a deployment of its own: of blue, or of a copy where blue
// has been deregistered or must be pinned.
func (s *Deployer) redeploy(ctx context.Context, r *rollout.Run, rel *Release) error {
	if rel.Back == nil {
		blue, err := s.Definitions.Get(ctx, rel.Blue)
		if err != nil {
			return err
		}
		edit := ecstaskdef.Edit{Images: rel.Pins}
		pinned, err := blue.Edited(edit)
		if err != nil {
			return err
		}
		rel.Back = &deployment{Definition: rel.Blue}
		if !blue.Active() || !pinned.Matches(blue) {
			rel.BackCopy = &Copy{Source: rel.Blue, Edit: edit}
		}
	}
	if rel.BackCopy != nil {
		if err := s.Register(ctx, r, "the way back", rel.BackCopy); err != nil {
			return err
		}
		rel.Back.Definition = rel.BackCopy.ARN
	}
	return s.deployAndWait(ctx, r, rel, rel.Back, s.call(r, rel, rel.Back, "revert"), nil)
}
