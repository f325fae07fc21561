// Package ecsdeploy follows a moved image tag, and goes back from one: `rollcall
// ecs deploy` and `rollcall ecs rollback`.
//
// With pointers, every outcome leaves three things in agreement: the service's
// revision, its family's latest ACTIVE revision, and the images that the pointers
// hold. That is what makes Terraform's next plan empty.
package ecsdeploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
)

// The kinds, as the journal names them.
const (
	DeployKind   = "ecs-deploy"
	RollbackKind = "ecs-rollback"
)

// change is what happens to one watched container.
type change struct {
	Container string `json:"container"`
	// Before is what really ran, pinned to its digest, or "" if that is not known.
	Before string `json:"before,omitempty"`
	// After is what is to run, pinned. It is corrected to what really did.
	After string `json:"after"`
	// Floats says that the revision names only the tag, so that ECS chooses the digest.
	Floats  bool             `json:"floats,omitempty"`
	Pointer *rollout.Pointer `json:"pointer,omitempty"`
}

// work is the rollout's stored state, and afterwards what history knows of digests.
type work struct {
	Service ecsservice.Name `json:"service"`
	Changes []change        `json:"changes"`
	// Definition is shipped as it is, unless Copy is set.
	Definition string           `json:"definition"`
	Copy       *ecssteps.Copy   `json:"copy,omitempty"`
	Release    ecssteps.Release `json:"shipment"`

	session  *rollout.Session
	deployer *ecssteps.Deployer
}

// Blank returns the work for a stored state of either kind to be read into.
func Blank(s *rollout.Session) rollout.Work { return &work{session: s} }

// Restored implements rollout.Restorer.
func (w *work) Restored() { w.deployer = ecssteps.New(w.session.AWS(), w.Service) }

func (w *work) shipped() string {
	if w.Copy != nil {
		return w.Copy.ARN
	}
	return w.Definition
}

// Steps implements rollout.Work.
func (w *work) Steps() (steps []rollout.Step) {
	if w.Copy != nil {
		steps = append(steps, rollout.Step{
			Name: "register", Says: "register a copy of " + cloud.LastPart(w.Definition) + ", pinned to the digests",
			Do: func(ctx context.Context, r *rollout.Run) error { return w.deployer.Register(ctx, r, "copy", w.Copy) },
			Undo: func(ctx context.Context, r *rollout.Run) error {
				return w.deployer.Deregister(ctx, r, "copy", w.Copy)
			},
		})
	}
	// The pointers come first, so that an apply during the deployment agrees with it.
	for _, c := range w.Changes {
		if c.Pointer != nil {
			steps = append(steps, rollout.Step{
				Name: "point " + c.Container, Says: "write the image to " + c.Pointer.Name,
				Do:   func(ctx context.Context, r *rollout.Run) error { return r.SetPointer(ctx, *c.Pointer) },
				Undo: func(ctx context.Context, r *rollout.Run) error { return w.unpoint(ctx, r, c) },
			})
		}
	}
	return append(steps,
		rollout.Step{Name: "deploy", Says: "deploy " + w.Service.String(), Do: w.deploy, Undo: w.revert},
		rollout.Step{Name: "verify", Says: "check the digests that its tasks run", Do: w.verify, Commit: true},
	)
}

// unpoint follows the service: if going back took a pinned revision, the pointer
// gets that image rather than its old value.
func (w *work) unpoint(ctx context.Context, r *rollout.Run, c change) error {
	pointer := *c.Pointer
	if w.Release.BackCopy != nil && c.Before != "" {
		pointer.Old = c.Before
	}
	return r.RestorePointer(ctx, pointer)
}

func (w *work) deploy(ctx context.Context, r *rollout.Run) error {
	err := w.deployer.Deploy(ctx, r, &w.Release, w.shipped(), nil)
	if errors.Is(err, ecssteps.ErrDisplaced) {
		return rollout.Abandon("%w", err)
	}
	if err != nil && ctx.Err() == nil {
		w.noteWhatWasTried(ctx, r)
	}
	return err
}

// noteWhatWasTried blames the digest that really failed, if a push got in between.
func (w *work) noteWhatWasTried(ctx context.Context, r *rollout.Run) {
	tasks, _ := w.deployer.Cluster.OfService(ctx, w.Service.Service, true) // if unread, the planned digest is blamed
	for _, t := range tasks {
		if t.StartedBy == w.Release.BlueSet || t.Created.Before(r.Started()) || t.Definition != w.shipped() {
			continue
		}
		for _, container := range t.Containers {
			i := slices.IndexFunc(w.Changes, func(c change) bool { return c.Container == container.Name && c.Floats })
			if i >= 0 && container.Digest != "" && container.Digest != digestOf(w.Changes[i].Before) {
				w.Changes[i].After = repinned(w.Changes[i].After, container.Digest)
			}
		}
	}
}

func (w *work) revert(ctx context.Context, r *rollout.Run) error {
	err := w.deployer.Revert(ctx, r, &w.Release)
	if back := w.Release.BackCopy; err == nil && back != nil && !w.pointed() {
		r.Record("going back took the pinned revision %s. %s", cloud.LastPart(back.ARN), applyWarning)
	}
	return err
}

func (w *work) pointed() bool {
	return slices.ContainsFunc(w.Changes, func(c change) bool { return c.Pointer != nil })
}

// verify looks only at this deployment's own tasks, since older ones may linger.
func (w *work) verify(ctx context.Context, r *rollout.Run) error {
	s := w.deployer
	return r.Wait(ctx, "digests", w.Release.Limit, func(ctx context.Context) (string, error) {
		service, err := s.Service.Get(ctx)
		if err != nil {
			return "", err
		}
		green := w.Release.Green(service)
		if !green.Primary {
			return "", rollout.Abandon("%w: the service now runs %s", ecssteps.ErrDisplaced, cloud.LastPart(service.Primary().Definition))
		}
		if service.DesiredCount == 0 {
			r.Record("unverified: the service wants no tasks, so nothing has run the images")
			return "", nil
		}
		tasks, err := s.Cluster.OfService(ctx, w.Service.Service, false)
		if err != nil {
			return "", err
		}
		running := service.Containers(slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return !green.Started(t) }))
		if len(running) == 0 {
			return "none of the deployment's tasks is running", nil
		}
		resolver := images.NewResolver(s.AWS)
		for i := range w.Changes {
			if err := w.Changes[i].check(ctx, r, resolver, find(running, w.Changes[i].Container)); err != nil {
				return "", err
			}
		}
		return "", nil
	})
}

// check compares what runs with what was planned. Where ECS chose the digest, a
// push in between wins, and history must hold what really runs.
func (c *change) check(ctx context.Context, r *rollout.Run, resolver *images.Resolver, running ecsservice.Container) error {
	if !c.Floats {
		return nil // the revision names the digest, and ECS can run no other
	}
	ref, err := images.Parse(c.After)
	if err != nil {
		return err
	}
	runs, err := running.Runs(ctx, resolver, ref, ref.Digest)
	switch {
	case err != nil:
		r.Record("unverified: %s: %v", c.Container, err)
	case runs:
	case slices.Contains(running.Running, digestOf(c.Before)):
		return fmt.Errorf("the deployment finished, but %s still runs %s", c.Container, images.Short(digestOf(c.Before)))
	default:
		r.Record("%s was pushed to again before its first task started: it runs %s, not %s",
			ref.Followed(), images.Short(running.Running[0]), images.Short(ref.Digest))
		c.After = ref.Pinned(running.Running[0]).String()
	}
	return nil
}

func find(containers []ecsservice.Container, name string) ecsservice.Container {
	if i := slices.IndexFunc(containers, func(c ecsservice.Container) bool { return c.Name == name }); i >= 0 {
		return containers[i]
	}
	return ecsservice.Container{Name: name}
}
