package ecssteps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
)

// RollbackKind names a rollback in the journal, whichever kind of work carries it out.
const RollbackKind = "ecs-rollback"

// The other kinds that change a service.
const (
	DeployKind  = "ecs-deploy"
	ReplaceKind = "ecs-replace"
)

// Shipment is the part of an ECS rollout's stored state that says what it ships.
type Shipment struct {
	Changes []Change `json:"changes,omitempty"`
	Release Release  `json:"shipment"`
	// PreDeploy is nil if no task is to run before the deployment.
	PreDeploy *OneOff `json:"pre_deploy,omitempty"`
	Family    Family  `json:"family,omitzero"`
	// Undoes is the rollout that a rollback takes back.
	Undoes string `json:"undoes,omitempty"`
	// Faulty are the containers that failed, as far as ECS tells.
	Faulty []string `json:"faulty,omitempty"`
	// Rollback follows from the journal's kind.
	Rollback bool `json:"-"`
}

// Change is what happens to one container.
type Change struct {
	Container string `json:"container"`
	// Before is what really ran, pinned to its digest, or "" if that is not known.
	Before string `json:"before,omitempty"`
	// After is what is to run, pinned if its registry could be read. It is corrected to what really did.
	After string `json:"after"`
	// Floats says that the revision names only the tag, so that ECS chooses the digest.
	Floats  bool             `json:"floats,omitempty"`
	Pointer *rollout.Pointer `json:"pointer,omitempty"`
	// Displaced is the digest of someone else's deployment that a rollback displaced. Only an undecided rollout has it.
	Displaced string `json:"displaced,omitempty"`
}

// Pins are the images that a revision must name.
func Pins(changes []Change) (pins []ecstaskdef.Image) {
	for _, c := range changes {
		if !c.Floats {
			pins = append(pins, ecstaskdef.Image{Container: c.Container, Reference: c.After})
		}
	}
	return pins
}

// Parameters are the pointers that it keeps, as resources to lease.
func (sh *Shipment) Parameters() (held []journal.Resource) {
	for _, c := range sh.Changes {
		if c.Pointer != nil {
			held = append(held, journal.Parameter(c.Pointer.Name))
		}
	}
	return held
}

// Digests words what runs before and after it, as in "web sha256:1a2b".
func (sh *Shipment) Digests() (before, after string) {
	var from, to []string
	short := func(reference string) string { return cmp.Or(images.Short(images.DigestOf(reference)), "unknown") }
	for _, c := range sh.Changes {
		from, to = append(from, c.Container+" "+short(c.Before)), append(to, c.Container+" "+short(c.After))
	}
	return strings.Join(from, ", "), strings.Join(to, ", ")
}

// PointerSteps come before the deployment, so that an apply during it agrees with it.
func (sh *Shipment) PointerSteps() (steps []rollout.Step) {
	for _, c := range sh.Changes {
		if c.Pointer == nil {
			continue
		}
		step := c.Pointer.Step("point "+c.Container, "write the image to "+c.Pointer.Name)
		step.Undo = func(ctx context.Context, r *rollout.Run) error { return sh.unpoint(ctx, r, c) }
		if sh.Rollback {
			step.Do = func(ctx context.Context, r *rollout.Run) error {
				if err := r.SetPointer(ctx, *c.Pointer); err != nil && ctx.Err() == nil {
					r.Record("going back first; %s is tried again afterwards: %s", c.Pointer.Name, cloud.Explain(err))
				}
				return context.Cause(ctx)
			}
		}
		steps = append(steps, step)
	}
	return steps
}

// FinishPointers writes the pointers that a rollback went ahead without.
func (sh *Shipment) FinishPointers(ctx context.Context, r *rollout.Run) error {
	for _, c := range sh.Changes {
		if c.Pointer != nil && sh.Rollback {
			if err := r.SetPointer(ctx, *c.Pointer); err != nil {
				return err
			}
		}
	}
	return nil
}

// unpoint follows the service: if going back took a pinned revision, the pointer
// gets that image rather than its old value.
func (sh *Shipment) unpoint(ctx context.Context, r *rollout.Run, c Change) error {
	pointer := *c.Pointer
	if back := sh.Release.BackCopy; back != nil {
		pointer.Old = cmp.Or(ecstaskdef.ImageOf(back.Edit.Images, c.Container), pointer.Old)
	}
	return r.RestorePointer(ctx, pointer)
}

// CheckDigests compares what the deployment's own tasks run with what was planned.
func (s *Deployer) CheckDigests(ctx context.Context, r *rollout.Run, sh *Shipment, running ecsservice.Containers) error {
	resolver := images.NewResolver(s.AWS)
	for i := range sh.Changes {
		if err := sh.Changes[i].check(ctx, r, resolver, running.Named(sh.Changes[i].Container)); err != nil {
			return err
		}
	}
	return nil
}

// check lets a push in between win where ECS chose the digest. History must hold what really runs.
func (c *Change) check(ctx context.Context, r *rollout.Run, resolver *images.Resolver, running ecsservice.Container) error {
	if !c.Floats {
		return nil // the revision names the digest, and ECS can run no other
	}
	ref, err := images.Parse(c.After)
	if err != nil {
		return err
	}
	if ref.Digest == "" {
		c.After = ref.Pinned(running.Digest()).String()
		return nil
	}
	switch runs, err := running.Runs(ctx, resolver, ref, ref.Digest); {
	case cloud.Transient(err), cloud.BadCredentials(err):
		return err
	case running.Digest() == "":
		r.Record("unverified: %s: %s", c.Container, cloud.Explain(err))
	case runs, err != nil && slices.Equal(running.Running, []string{ref.Digest}):
	case slices.Contains(running.Running, images.DigestOf(c.Before)):
		return fmt.Errorf("the deployment finished, but %s still runs %s", c.Container, images.Short(images.DigestOf(c.Before)))
	default:
		r.Record("%s was pushed to again before its first task started: it runs %s, not %s",
			ref.Followed(), images.Short(running.Digest()), images.Short(ref.Digest))
		c.After = ref.Pinned(running.Digest()).String()
	}
	return nil
}

// noteWhatWasTried makes sure that the digest that really failed is the one blamed:
// that of the right container, even if a push got in between.
func (sh *Shipment) noteWhatWasTried(tasks []ecscluster.Task) {
	for _, t := range tasks {
		for _, container := range t.Containers {
			if container.Failed && t.FailedItself() && !slices.Contains(sh.Faulty, container.Name) {
				sh.Faulty = append(sh.Faulty, container.Name)
			}
			i := slices.IndexFunc(sh.Changes, func(c Change) bool { return c.Container == container.Name && c.Floats })
			if i >= 0 && container.Digest != "" && t.FailedItself() {
				sh.Changes[i].After = images.Unpinned(sh.Changes[i].After) + "@" + container.Digest
			}
		}
	}
}

// Inspect says what the service runs, and whether that is the definition with the shipment's digests and pointers.
func (s *Deployer) Inspect(ctx context.Context, sh *Shipment, definition string) (seen rollout.Inspection, _ error) {
	seen.Lasting = s.lasting(ctx, sh.PreDeploy)
	service, err := s.Service.Get(ctx)
	if err != nil {
		return seen, err
	}
	serving := service.Serving()
	tasks, err := s.Cluster.OfService(ctx, s.Service.Service, false)
	running := service.ContainersOf(serving, tasks)
	seen.Serves = describe(serving, running)
	if primary := service.Primary(); primary.Definition != definition {
		seen.Missing = "the service now runs " + cloud.LastPart(primary.Definition)
	}
	resolver := images.NewResolver(s.AWS)
	for _, c := range sh.Changes {
		if seen.Missing != "" || err != nil {
			break
		}
		seen.Missing, err = c.Pointer.Missing(ctx, s.Session)
		if ref, unreadable := images.Parse(c.After); c.Floats && unreadable == nil && ref.Digest != "" {
			// What cannot be told now was noted as unverified when the deployment ended.
			if runs, unknown := running.Named(c.Container).Runs(ctx, resolver, ref, ref.Digest); !runs && unknown == nil {
				seen.Missing = c.Container + " now runs " + images.Short(running.Named(c.Container).Digest())
			}
		}
	}
	return seen, err
}

func describe(set ecsservice.Set, running ecsservice.Containers) string {
	details := []string{fmt.Sprintf("%d of %d tasks", set.Running, max(set.Desired, set.Running))}
	for _, c := range running {
		if c.Digest() != "" {
			details = append(details, c.Name+" "+images.Short(c.Digest()))
		}
	}
	return fmt.Sprintf("%s (%s)", cloud.LastPart(set.Definition), strings.Join(details, ", "))
}
