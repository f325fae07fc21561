package batchreplace

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
)

// work is the stored state of one replacement.
type work struct {
	Request
	BlueARN  string            `json:"blue_arn"`
	BlueUUID string            `json:"blue_uuid"`
	OldTags  map[string]string `json:"old_tags,omitempty"`
	// Green is "" if nothing needs replacing.
	Green        string           `json:"green,omitempty"`
	Spec         awsbatch.Spec    `json:"spec,omitempty"`
	UpdatePolicy cloud.Document   `json:"update_policy,omitempty"`
	Pointer      *rollout.Pointer `json:"pointer,omitempty"`
	CanaryJob    string           `json:"canary_job,omitempty"`
	// Intruder is the UUID of an environment that took blue's name between the
	// swaps. It is set when the operator is told.
	Intruder string `json:"intruder,omitempty"`

	batch *awsbatch.Client
	ecs   *ecs.Client
}

func newWork(s *rollout.Session) *work {
	return &work{batch: awsbatch.New(s.AWS()), ecs: ecscluster.NewAPI(s.AWS())}
}

// Blank returns an empty Work, for a stored one to be read into.
func Blank(s *rollout.Session) rollout.Work { return newWork(s) }

type action = func(context.Context, *rollout.Run) error

func (w *work) Steps() []rollout.Step {
	if w.Green == "" {
		return append(w.tagSteps(), w.pointerSteps()...)
	}
	out := swap{work: w, from: w.Environment, uuid: w.BlueUUID, to: w.Green}
	back := swap{work: w, from: w.Green, to: w.Environment}

	steps := []rollout.Step{
		{Name: "create", Says: "create " + w.Green + ", a changed copy of " + w.Environment, Do: out.create, Undo: twice(back.remove)},
	}
	steps = append(steps, w.canarySteps()...)
	handOver := out.handOverSteps("")
	handOver[0].Undo = back.takeBack
	// The pointer moves before blue goes, so that an apply which re-creates blue gives it the new AMI.
	steps = append(append(steps, handOver...), w.pointerSteps()...)
	steps[len(steps)-1].Commit = true
	steps = append(steps, rollout.Step{Name: "delete", Says: "delete " + out.from, Do: out.remove})
	if w.KeepNewName {
		return steps
	}
	steps = append(steps, rollout.Step{Name: "create-again", Says: "create " + back.to + " again, with the change", Do: back.reclaim})
	return append(append(steps, back.handOverSteps("-again")...), rollout.Step{
		Name: "delete-again", Says: "delete " + back.from, Do: back.remove,
	})
}

func (s swap) handOverSteps(suffix string) []rollout.Step {
	return []rollout.Step{
		{Name: "attach" + suffix, Says: fmt.Sprintf("put %s ahead of %s in its queues", s.to, s.from), Do: s.attach},
		{Name: "drain" + suffix, Says: fmt.Sprintf("disable %s, and wait for its jobs", s.from), Do: s.drain},
		{Name: "detach" + suffix, Says: fmt.Sprintf("take %s out of its queues", s.from), Do: s.detach},
	}
}

func (w *work) pointerSteps() []rollout.Step {
	if w.Pointer == nil {
		return nil
	}
	return []rollout.Step{{
		Name: "point", Says: fmt.Sprintf("write %s to %s", w.Pointer.New, w.Pointer.Name),
		Do:   func(ctx context.Context, r *rollout.Run) error { return r.SetPointer(ctx, *w.Pointer) },
		Undo: func(ctx context.Context, r *rollout.Run) error { return r.RestorePointer(ctx, *w.Pointer) },
	}}
}

func (w *work) tagSteps() []rollout.Step {
	if awsbatch.HasTags(w.OldTags, w.Tags) {
		return nil
	}
	return []rollout.Step{{
		Name: "tag", Says: "tag " + w.Environment + " in place",
		Do: func(ctx context.Context, _ *rollout.Run) error { return w.batch.Tag(ctx, w.BlueARN, w.Tags, nil) },
		Undo: func(ctx context.Context, _ *rollout.Run) error {
			old, added := map[string]string{}, []string(nil)
			for key := range w.Tags {
				if value, had := w.OldTags[key]; had {
					old[key] = value
				} else {
					added = append(added, key)
				}
			}
			return w.batch.Tag(ctx, w.BlueARN, old, added)
		},
	}}
}

// twice repeats an undo after a pause, in case the write that it undoes was still on its way.
func twice(undo action) action {
	return func(ctx context.Context, r *rollout.Run) error {
		if err := undo(ctx, r); err != nil {
			return err
		}
		if err := pace.Sleep(ctx, r.Scaled(30*time.Second)); err != nil {
			return err
		}
		return undo(ctx, r)
	}
}
