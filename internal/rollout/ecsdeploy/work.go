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
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
)

// work is the rollout's stored state.
type work struct {
	Service ecsservice.Name `json:"service"`
	// Definition is shipped as it is, unless Copy is set.
	Definition string         `json:"definition"`
	Copy       *ecssteps.Copy `json:"copy,omitempty"`
	ecssteps.Shipment
	// PointersOnly says that the service is right, and only its pointers are not.
	PointersOnly bool `json:"pointers_only,omitempty"`

	deployer *ecssteps.Deployer
}

// Restore returns the work of a stored deploy, or of a rollback in place.
func Restore(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
	w, err := journal.ReadState[work](j)
	if err != nil {
		return nil, err
	}
	w.deployer, w.Rollback = ecssteps.New(s, w.Service), j.Kind == ecssteps.RollbackKind
	return w, nil
}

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
			Do: w.register, Undo: w.deregister, Leaves: w.Copy.Leftover(), Until: "deploy",
		})
	}
	beforePointers, last := w.deployer.FamilySteps(&w.Shipment)
	steps = slices.Concat(steps, w.deployer.PreDeploySteps(&w.Shipment, w.shipped, nil), beforePointers, w.PointerSteps())
	if w.PointersOnly {
		steps[len(steps)-1].Commit = true
		return steps
	}
	steps = append(steps,
		rollout.Step{
			Name: "deploy", Says: "deploy " + w.Service.String(), Do: w.deploy, Undo: w.revert, Commit: w.Rollback, Exposes: !w.Rollback,
			Leaves: w.Release.Leftover(), Until: "deploy",
		},
		rollout.Step{Name: "verify", Says: "check the digests that its tasks run", Do: w.verify, Commit: !w.Rollback},
	)
	return append(steps, last...)
}

func (w *work) register(ctx context.Context, r *rollout.Run) error {
	return w.deployer.RegisterCovered(ctx, r, &w.Shipment, "copy", w.Copy)
}

func (w *work) deregister(ctx context.Context, r *rollout.Run) error {
	return w.deployer.DeregisterCovered(ctx, r, &w.Shipment, "copy", w.Copy)
}

// Inspect implements rollout.Work.
func (w *work) Inspect(ctx context.Context) (rollout.Inspection, error) {
	return w.deployer.Inspect(ctx, &w.Shipment, w.shipped())
}

// Report implements rollout.Work.
func (w *work) Report(result *record.Result) {
	if w.PointersOnly {
		result.From, result.To = record.Version{}, record.Version{}
		w.ReportPointers(result)
		return
	}
	w.ReportDeployment(result, w.Definition, w.Copy)
}

// Copies implements ecssteps.Copier.
func (w *work) Copies() []*ecssteps.Copy {
	return append([]*ecssteps.Copy{w.Copy}, w.Shipment.Copies()...)
}

// Settings implements rollout.Revisioned.
func (w *work) Settings(ctx context.Context, revision string) (record.Values, error) {
	return w.deployer.Settings(ctx, revision)
}

// Health implements rollout.Provable.
func (w *work) Health(r *rollout.Run) rollout.Look {
	health := w.deployer.Health(r, &w.Shipment, w.shipped())
	return func(ctx context.Context) (rollout.Move, error) {
		move, err := health(ctx)
		if errors.Is(err, ecssteps.ErrDisplaced) {
			err = rollout.Suspect(rollout.Abandon("%w", err))
		}
		return move, err
	}
}

// Facts implements rollout.Provable.
func (w *work) Facts() []string { return w.deployer.Facts(w.shipped()) }

func (w *work) deploy(ctx context.Context, r *rollout.Run) error {
	err := w.deployer.Deploy(ctx, r, &w.Shipment, w.shipped(), nil)
	if errors.Is(err, ecssteps.ErrDisplaced) {
		return rollout.Abandon("%w", err)
	}
	return err
}

func (w *work) revert(ctx context.Context, r *rollout.Run) error {
	err := w.deployer.Revert(ctx, r, &w.Shipment)
	if back := w.Release.BackCopy; err == nil && back != nil && !w.pointed() && !r.Declared() {
		r.Record("going back took the pinned revision %s. %s", cloud.LastPart(back.ARN), applyWarning)
	}
	return err
}

func (w *work) pointed() bool { return len(w.Parameters()) > 0 }

// verify looks only at this deployment's own tasks, since older ones may linger.
func (w *work) verify(ctx context.Context, r *rollout.Run) error {
	s := w.deployer
	err := r.Wait(ctx, "digests", w.Release.Limit, func(ctx context.Context) (move rollout.Move, _ error) {
		service, err := s.Service.Get(ctx)
		if err != nil {
			return move, err
		}
		green := w.Release.Green(service)
		if !green.Primary {
			now := cloud.LastPart(service.Primary().Definition)
			return move, rollout.Suspect(rollout.Abandon("%w: the service now runs %s", ecssteps.ErrDisplaced, now))
		}
		if service.DesiredCount == 0 {
			r.Record("unverified: the service wants no tasks, so nothing has run the images")
			return move, nil
		}
		tasks, err := s.Cluster.OfService(ctx, w.Service.Service, false)
		running := green.Tried(slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return !t.Running() }))
		if err != nil || len(running) == 0 {
			return rollout.Await("none of the deployment's tasks is running"), err
		}
		if service.Enough() < int(service.DesiredCount) && (green.Running < int(service.DesiredCount) || len(service.Sets()) > 1) {
			r.Record("ECS has completed the deployment by its early success criteria, and goes on replacing the other tasks")
		}
		return move, s.CheckDigests(ctx, r, &w.Shipment, running)
	})
	if err != nil {
		return err
	}
	return w.FinishPointers(ctx, r)
}
