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
func (s *Shipper) Revert(ctx context.Context, r *rollout.Run, sh *Shipment) error {
	if landed, err := r.Landed(ctx, s.call(r, sh, &sh.Out, "deploy")); !landed {
		return err
	}
	if sh.Back == nil {
		var next func(context.Context, *rollout.Run, *Shipment) error
		err := r.Wait(ctx, "stop", sh.Limit, func(ctx context.Context) (waiting string, err error) {
			next, waiting, err = s.stop(ctx, r, sh)
			return waiting, err
		})
		if err != nil || next == nil {
			return err
		}
		return next(ctx, r, sh)
	}
	return s.redeploy(ctx, r, sh)
}

// stop asks for a rollback if that is still possible, and returns what must follow.
func (s *Shipper) stop(ctx context.Context, r *rollout.Run, sh *Shipment) (next func(context.Context, *rollout.Run, *Shipment) error, waiting string, err error) {
	service, err := s.Service.Get(ctx)
	if err != nil {
		return nil, "", err
	}
	c := s.controller(sh)
	state, words, err := c.judge(ctx, service, &sh.Out)
	if err != nil {
		return nil, "", err
	}
	if state == displaced {
		r.Note("left the service alone: %s", words)
		return nil, "", nil
	}
	rollingBack, err := c.stop(ctx, service, &sh.Out)
	green := sh.Green(service)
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
	case primary.ID != green.ID && slices.ContainsFunc(tasks, func(t ecscluster.Task) bool { return primary.Started(t) && strays(t, sh.Pins) }):
		return s.redeploy, "", nil
	case green.Running+green.Pending > 0 || primary.Running < primary.Desired || !primary.Settled:
		return nil, "rolling back: " + primary.String(), nil
	case slices.ContainsFunc(tasks, func(t ecscluster.Task) bool { return !primary.Started(t) && t.Definition != primary.Definition }):
		return nil, "rolling back: green's tasks are stopping", nil
	}
	return nil, "", nil
}

// strays reports whether a task runs another digest than it is pinned to. ECS's own
// rollback may resolve a tag again, and so bring the bad image straight back.
func strays(t ecscluster.Task, pins []ecstaskdef.Image) bool {
	return slices.ContainsFunc(t.Containers, func(c ecscluster.Container) bool {
		return c.Digest != "" && !strings.Contains(c.Image, "@") && slices.ContainsFunc(pins, func(pin ecstaskdef.Image) bool {
			return pin.Container == c.Name && !strings.HasSuffix(pin.Reference, "@"+c.Digest)
		})
	})
}

// redeploy goes back by a deployment of its own: of blue, or of a copy where blue
// has been deregistered or must be pinned.
func (s *Shipper) redeploy(ctx context.Context, r *rollout.Run, sh *Shipment) error {
	if sh.Back == nil {
		blue, err := s.Definitions.Get(ctx, sh.Blue)
		if err != nil {
			return err
		}
		edit := ecstaskdef.Edit{Images: sh.Pins}
		pinned, err := blue.Edited(edit)
		if err != nil {
			return err
		}
		if sh.Back = (&leg{Definition: sh.Blue}); !blue.Active() || !pinned.Matches(blue) {
			sh.BackCopy = &Copy{Source: sh.Blue, Edit: edit}
		}
	}
	if sh.BackCopy != nil {
		if err := s.Register(ctx, r, "the way back", sh.BackCopy); err != nil {
			return err
		}
		sh.Back.Definition = sh.BackCopy.ARN
	}
	return s.ship(ctx, r, sh, sh.Back, s.call(r, sh, sh.Back, "revert"), nil)
}
