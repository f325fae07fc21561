package ecssteps

import (
	"context"
	"errors"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
)

var errRollbackFailed = errors.New("ECS's own rollback has failed")

// Revert undoes Deploy, and waits until the service is at rest without green. It
// leaves the service alone if someone else has deployed to it since.
func (s *Deployer) Revert(ctx context.Context, r *rollout.Run, sh *Shipment) error {
	rel := &sh.Release
	if landed, err := r.Landed(ctx, s.call(r, rel, &rel.Out, "deploy")); !landed {
		return err
	}
	tooLate := rel.Back != nil
	if !tooLate {
		err := r.Wait(ctx, "stop", rel.Limit, func(ctx context.Context) (move rollout.Move, err error) {
			move, tooLate, err = s.stop(ctx, r, sh)
			return move, err
		})
		if err != nil || !tooLate {
			return err
		}
	}
	return s.redeploy(ctx, r, rel)
}

// stop asks for a rollback if that is still possible. It reports if going back takes a deployment of its own instead.
func (s *Deployer) stop(ctx context.Context, r *rollout.Run, sh *Shipment) (move rollout.Move, tooLate bool, _ error) {
	service, err := s.Service.Get(ctx)
	if err != nil {
		return move, false, err
	}
	rel, c := &sh.Release, s.controller(&sh.Release)
	state, words, err := c.judge(ctx, service, &rel.Out)
	switch {
	case err != nil:
	case state == displaced:
		r.Record("left the service alone: %s", words)
		return rollout.Move{Confirm: rollout.StaleFor}, false, nil
	case sh.Rollback && state != failed && !rel.Failed:
		err = rollout.ErrCommitted
	}
	if err == nil {
		move, err = c.stop(ctx, service, &rel.Out)
	}
	switch {
	case errors.Is(err, errRollbackFailed):
		r.Record("%v, so blue is deployed again", err)
		return move, true, nil
	case err != nil || !move.Reached():
		return move, false, err
	case state == succeeded: // which is final, so no rollback can be about to show
		return rollout.Move{}, true, nil
	case rel.Green(service).Primary: // it failed with no rollback, or cannot be stopped
		return rollout.Move{Confirm: rollout.StaleFor}, true, nil
	case state == underWay:
		return rollout.Move{Says: words}, false, nil
	}
	tasks, err := s.Cluster.OfService(ctx, s.Service.Service, false)
	move, tooLate = rel.awaitBlue(service, tasks)
	return move, tooLate, err
}

// awaitBlue is the goal that a rollback by ECS or CodeDeploy has ended.
func (rel *Release) awaitBlue(service ecsservice.Service, tasks []ecscluster.Task) (_ rollout.Move, failed bool) {
	switch green, primary := rel.Green(service), service.Primary(); {
	case slices.ContainsFunc(tasks, func(t ecscluster.Task) bool {
		return primary.Definition == rel.Blue && primary.Started(t) && runsOtherDigest(t, rel.Pins)
	}):
		return rollout.Move{}, true
	case green.Running+green.Pending > 0 || primary.Running < primary.Desired || !primary.Settled:
		return rollout.Await("rolling back: %s", primary), false
	case slices.ContainsFunc(tasks, func(t ecscluster.Task) bool { return !primary.Started(t) && t.Definition != primary.Definition }):
		return rollout.Await("rolling back: green's tasks are stopping"), false
	}
	return rollout.Move{}, false
}

// runsOtherDigest reports whether a task runs another digest than it is pinned to. ECS's own
// rollback may resolve a tag again, and so bring the bad image straight back.
func runsOtherDigest(t ecscluster.Task, pins []ecstaskdef.Image) bool {
	return slices.ContainsFunc(t.Containers, func(c ecscluster.Container) bool {
		pin := ecstaskdef.ImageOf(pins, c.Name)
		return c.Digest != "" && images.DigestOf(c.Image) == "" && pin != "" && images.DigestOf(pin) != c.Digest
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
		moved, err := s.movedTags(ctx, blue, rel.Pins)
		if err != nil {
			return err
		}
		rel.Back = &deployment{Definition: rel.Blue}
		if !blue.Active() || len(moved) > 0 {
			rel.BackCopy = &Copy{Source: rel.Blue, Edit: ecstaskdef.Edit{Images: moved}}
		}
	}
	if rel.BackCopy != nil {
		if err := s.Register(ctx, r, "the way back", rel.BackCopy); err != nil {
			return err
		}
		rel.Back.Definition = rel.BackCopy.ARN
	}
	err := s.deployAndWait(ctx, r, rel, rel.Back, s.call(r, rel, rel.Back, "revert"), nil)
	if errors.Is(err, ErrDisplaced) {
		r.Record("left the service alone: %v", err)
		return nil
	}
	return err
}

// movedTags returns the pins of those of blue's images that may no longer name what ran.
func (s *Deployer) movedTags(ctx context.Context, blue ecstaskdef.Definition, pins []ecstaskdef.Image) (moved []ecstaskdef.Image, _ error) {
	resolver := images.NewResolver(s.AWS)
	for _, pin := range pins {
		ref, err := images.Parse(blue.Image(pin.Container))
		digest := ref.Digest
		if err == nil && digest == "" {
			digest, err = resolver.Digest(ctx, ref)
		}
		if cloud.Transient(err) || cloud.BadCredentials(err) {
			return nil, err
		}
		if digest != images.DigestOf(pin.Reference) {
			moved = append(moved, pin)
		}
	}
	return moved, nil
}
