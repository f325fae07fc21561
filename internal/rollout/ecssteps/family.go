package ecssteps

import (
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
	// Cover repeats what was the newest before, until the rollout has committed.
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
	newest, err := o.Deployer.Definitions.Get(ctx, aws.ToString(source.Family))
	if errors.Is(err, ecstaskdef.ErrUnknown) { // no schedule could run it before either
		return nil
	}
	sh.Family.Cover = &Copy{Source: newest.ARN}
	return err
}

// RegisterCovered registers a shipment's copy, and then its cover if it has one.
func (s *Deployer) RegisterCovered(ctx context.Context, r *rollout.Run, sh *Shipment, name string, made *Copy) error {
	if err := s.Register(ctx, r, name, made); err != nil || sh.Family.Cover == nil {
		return err
	}
	if err := s.Register(ctx, r, "cover", sh.Family.Cover); err != nil {
		return err
	}
	r.Record("that keeps a schedule which names only the family off the unproven revision")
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
