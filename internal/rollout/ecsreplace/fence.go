package ecsreplace

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostpool"
	"rollcall/internal/text"
)

func fenceName(r *rollout.Run) string { return ecstaskdef.FencePrefix + r.ID() }

func (w *work) fence(ctx context.Context, r *rollout.Run) error {
	if err := w.mark(ctx, r, w.Old, "retire"); err != nil {
		return err
	}
	return w.mark(ctx, r, w.Others, "keep")
}

func (w *work) mark(ctx context.Context, r *rollout.Run, hosts []hostpool.Host, value string) error {
	// A host that has gone since the plan would fail its whole batch.
	present, err := w.cluster.Describe(ctx, hostpool.ARNs(hosts))
	if err != nil {
		return err
	}
	var targets []string
	for _, h := range present {
		if h.Status != ecscluster.Inactive {
			targets = append(targets, h.ARN)
		}
	}
	return w.cluster.Mark(ctx, targets, fenceName(r), value)
}

func (w *work) unfence(ctx context.Context, r *rollout.Run) error {
	if w.Green == nil {
		return nil
	}
	return w.cluster.Unmark(ctx, hostpool.ARNs(slices.Concat(w.Old, w.Others)), fenceName(r))
}

// fencedDrain surrounds the move of a running revision with the steps that keep its tasks off the
// other hosts, if there are any. With no new revision to carry the constraint, it goes on the service.
func (w *work) fencedDrain(drain rollout.Step) []rollout.Step {
	if len(w.Others) == 0 {
		return []rollout.Step{drain}
	}
	lift := func(ctx context.Context, r *rollout.Run) error {
		if err := w.constrain(ctx, r, false); err != nil {
			return err
		}
		return w.cluster.Unmark(ctx, hostpool.ARNs(w.Others), fenceName(r))
	}
	fence := rollout.Step{
		Name: "fence", Says: "keep tasks off " + text.Count(len(w.Others), "other old host"), Undo: lift, Until: "unfence",
		Leaves: "the service may have a placement constraint that keeps its tasks off the old hosts",
		Do: func(ctx context.Context, r *rollout.Run) error {
			if err := w.mark(ctx, r, w.Others, "keep"); err != nil {
				return err
			}
			return w.constrain(ctx, r, true)
		},
	}
	return []rollout.Step{fence, drain, {Name: "unfence", Says: "let tasks use them again", Do: lift}}
}

// constrain adds or removes the rollout's own constraint, and keeps any others. It writes even if
// a read shows no need, since that may trail an earlier write.
func (w *work) constrain(ctx context.Context, r *rollout.Run, on bool) error {
	service, err := w.deployer.Service.Get(ctx)
	if err != nil {
		return err
	}
	ours := "attribute:" + fenceName(r) + " !exists"
	constraints := slices.DeleteFunc(service.PlacementConstraints, func(c types.PlacementConstraint) bool {
		return aws.ToString(c.Expression) == ours
	})
	if on {
		constraints = append(constraints, types.PlacementConstraint{Type: types.PlacementConstraintTypeMemberOf, Expression: &ours})
	}
	return w.deployer.Service.SetConstraints(ctx, constraints)
}
