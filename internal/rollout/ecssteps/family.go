package ecssteps

import (
	"cmp"
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/record"
)

// Family keeps a rollout's copy from whatever runs a family's newest revision, as a schedule may. ECS has no way to
// register a revision that is not the newest, so another is registered straight after it.
type Family struct {
	// Cover repeats what serves, until the rollout has committed.
	Cover *Copy `json:"cover,omitempty"`
	// Unfenced is what was shipped, without the fence that keeps it off Fargate. It stays.
	Unfenced *Copy `json:"unfenced,omitempty"`
}

// PlanFamily is for a shipment with a copy that no schedule may run: one whose pre-deploy task has yet to pass,
// or one that has lost FARGATE. With pointers the copy must end as the newest, because Terraform compares with that.
func (o *Observed) PlanFamily(ctx context.Context, sh *Shipment, source ecstaskdef.Definition, made *Copy, to record.Direction) error {
	losesFargate := made.Edit.Unfence && source.RequiresFargate() && len(sh.Parameters()) == 0
	if losesFargate {
		sh.Family.Unfenced = &Copy{Source: made.Source, Edit: ecstaskdef.Edit{Images: made.Edit.Images}}
	}
	switch {
	case sh.PreDeploy == nil && !losesFargate:
		return nil
	case to != record.Forward: // the newest is what it is leaving
		sh.Family.Cover = new(*sh.Family.Unfenced)
		return nil
	}
	var err error
	sh.Family.Cover, err = o.cover(ctx, sh, source)
	return err
}

// cover is nil if what serves is of another family.
func (o *Observed) cover(ctx context.Context, sh *Shipment, source ecstaskdef.Definition) (*Copy, error) {
	switch {
	case aws.ToString(o.Blue.Family) != aws.ToString(source.Family):
		return nil, nil
	case len(sh.Parameters()) > 0: // as it is, so that an apply meanwhile finds nothing to change
		return &Copy{Source: o.Blue.ARN}, nil
	}
	own, err := o.Deployer.Definitions.Get(ctx, o.Serves.Origin) // blue may have lost FARGATE itself
	if errors.Is(err, ecstaskdef.ErrUnknown) {
		own, err = o.Blue, nil
	}
	c := &Copy{Source: own.ARN}
	for _, image := range own.Images() {
		if runs := cmp.Or(o.Present(image.Container), o.Blue.Image(image.Container)); runs != "" {
			c.Edit.Images = append(c.Edit.Images, ecstaskdef.Image{Container: image.Container, Reference: runs})
		}
	}
	return c, err
}

// RegisterCovered registers a shipment's copy, and then its cover if it has one.
func (s *Deployer) RegisterCovered(ctx context.Context, r *rollout.Run, sh *Shipment, name string, made *Copy) error {
	if err := s.Register(ctx, r, name, made); err != nil || sh.Family.Cover == nil {
		return err
	}
	if err := s.Register(ctx, r, "cover", sh.Family.Cover); err != nil {
		return err
	}
	r.Record("until the end, a schedule that names only the family gets that, and not the new revision")
	return nil
}

// DeregisterCovered undoes RegisterCovered. The cover goes last, so that the copy is never the newest.
func (s *Deployer) DeregisterCovered(ctx context.Context, r *rollout.Run, sh *Shipment, name string, made *Copy) error {
	if err := s.Deregister(ctx, r, name, made); err != nil || sh.Family.Cover == nil {
		return err
	}
	return s.Deregister(ctx, r, "cover", sh.Family.Cover)
}

// FamilySteps has the step that makes the family name what is shipped, if it would not. It goes before the pointers, or else last.
func (s *Deployer) FamilySteps(sh *Shipment) (beforePointers, last []rollout.Step) {
	f := sh.Family
	if f == (Family{}) {
		return nil, nil
	}
	steps := []rollout.Step{{
		Name: "family", Says: "make the family's newest revision the one that is shipped",
		Do: func(ctx context.Context, r *rollout.Run) (err error) {
			if f.Unfenced != nil {
				err = s.Register(ctx, r, "unfenced", f.Unfenced)
			}
			if f.Cover != nil && err == nil {
				err = s.Deregister(ctx, r, "cover", f.Cover)
			}
			return err
		},
	}}
	if len(sh.Parameters()) > 0 {
		return steps, nil
	}
	return nil, steps
}

// Copies lists those that the shipment may register after its own, in order. It has nil for one that it does not need.
func (sh *Shipment) Copies() []*Copy {
	return []*Copy{sh.Family.Cover, sh.Family.Unfenced, sh.Release.BackCopy}
}
