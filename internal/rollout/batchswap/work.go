// Package batchswap replaces a Batch compute environment under its queues:
// `rollcall batch replace`.
//
// Blue is the environment that there is, and green its changed copy. Since Batch
// cannot rename, the name is won back by a second swap, from green to a new blue.
package batchswap

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/compute"
	"rollcall/internal/cloud/hosts"
	"rollcall/internal/rollout"
)

// Kind is the kind, as the journal names it.
const Kind = "batch-replace"

// settleLimit bounds a wait for Batch's own work, which takes a minute or two.
const settleLimit = 30 * time.Minute

// work is the rollout's stored state.
type work struct {
	Options
	// Green is "" if the instances are already as wanted.
	Green    string `json:"green,omitempty"`
	BlueUUID string `json:"blue_uuid,omitempty"`
	// Request creates green, and then the new blue.
	Request cloud.Document        `json:"request,omitempty"`
	Policy  *compute.UpdatePolicy `json:"update_policy,omitempty"`
	// Ranks are each queue's order numbers, which must end as they began.
	Ranks   map[string][]int32 `json:"ranks"`
	Retag   bool               `json:"retag,omitempty"`
	Pointer *rollout.Pointer   `json:"pointer,omitempty"`

	aws   aws.Config
	batch *compute.Client
	ecs   *ecs.Client
}

// Blank returns the work for a stored state to be read into.
func Blank(e *rollout.Engine) rollout.Work {
	w := &work{}
	w.connect(e)
	return w
}

func (w *work) connect(e *rollout.Engine) {
	w.aws = e.AWS()
	w.batch, w.ecs = compute.New(w.aws), hosts.NewAPI(w.aws)
}

// Steps implements rollout.Work.
func (w *work) Steps() []rollout.Step {
	if w.Green == "" {
		return w.inPlace()
	}
	blue, green := w.Environment, w.Green
	out, home := swap{work: w, from: blue, to: green}, swap{work: w, from: green, to: blue}
	steps := []rollout.Step{{Name: "create green", Says: "create " + green + ", a copy of " + blue, Do: out.create, Undo: out.uncreate}}
	if w.Canary != "" {
		steps = append(steps,
			rollout.Step{Name: "canary", Says: "run " + w.Canary + " on " + green + ", through a queue of its own", Do: w.runCanary, Undo: w.removeCanary},
			rollout.Step{Name: "remove canary", Says: "delete the canary's queue", Do: w.removeCanary})
	}
	steps = append(steps,
		rollout.Step{Name: "attach green", Says: "put " + green + " ahead of " + blue + " in every queue", Do: out.attach, Undo: out.back().takeOver},
		rollout.Step{Name: "drain blue", Says: "disable " + blue + " and wait for its jobs", Do: out.drain, Undo: out.undrain})
	// Any sooner, and an apply could update blue in place, which ends long jobs.
	// Any later, and an apply could re-create it with the old AMI.
	steps = append(append(steps, w.pointing()...),
		rollout.Step{Name: "detach blue", Says: "take " + blue + " out of every queue", Do: out.detach, Commit: true},
		rollout.Step{Name: "delete blue", Says: "delete " + blue, Do: out.finish})
	if !w.KeepNewName {
		steps = append(steps,
			rollout.Step{Name: "create blue", Says: "create " + blue + " again, like " + green, Do: home.create},
			rollout.Step{Name: "attach blue", Says: "put " + blue + " ahead of " + green + " in every queue", Do: home.attach},
			rollout.Step{Name: "drain green", Says: "disable " + green + " and wait for its jobs", Do: home.drain},
			rollout.Step{Name: "detach green", Says: "take " + green + " out of every queue", Do: home.detach},
			rollout.Step{Name: "delete green", Says: "delete " + green, Do: home.finish})
	}
	return steps
}

func (w *work) pointing() []rollout.Step {
	if w.Pointer == nil {
		return nil
	}
	return []rollout.Step{{
		Name: "point", Says: "write the AMI to " + w.Pointer.Name,
		Do:   func(ctx context.Context, r *rollout.Run) error { return r.Point(ctx, *w.Pointer) },
		Undo: func(ctx context.Context, r *rollout.Run) error { return r.Unpoint(ctx, *w.Pointer) },
	}}
}

func (w *work) inPlace() []rollout.Step {
	if !w.Retag {
		return w.pointing()
	}
	return append(w.pointing(), rollout.Step{Name: "tag", Says: "tag " + w.Environment + " in place", Do: w.tag, Commit: true})
}

// tag is one call, and has no undo: an abort that comes after it leaves the tags.
func (w *work) tag(ctx context.Context, r *rollout.Run) error {
	e, err := w.batch.Environment(ctx, w.Environment)
	if err != nil {
		return err
	}
	w.advise(r)
	return w.batch.Tag(ctx, e.ARN, w.Tags)
}

func (w *work) advise(r *rollout.Run) {
	if advice := w.terraformAdvice(); advice != "" {
		r.Note("%s", advice)
	}
}

// settle waits on Batch, through the refusals that pass by themselves.
func settle(ctx context.Context, r *rollout.Run, name string, look rollout.Look) error {
	return r.Wait(ctx, name, settleLimit, func(ctx context.Context) (string, error) {
		waiting, err := look(ctx)
		if compute.Busy(err) || compute.Taken(err) {
			return cloud.Explain(err), nil
		}
		return waiting, err
	})
}
