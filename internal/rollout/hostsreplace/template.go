package hostsreplace

import (
	"context"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/rollout"
)

// launching is the goal that the group launches the new version. If that is taken away while it watches,
// it pauses, since an apply may still be at work. A resumed run sets it again.
func (w *work) launching(r *rollout.Run, g asg.Group) (rollout.Move, error) {
	switch {
	case g.Template == w.To.launched() && (!w.To.Moved || w.To.Copy != ""):
		w.inForce = true
		return rollout.Move{}, nil
	case w.inForce:
		return rollout.Move{}, rollout.Suspect(rollout.Pause("something else, such as a terraform apply, has set %s to launch version %s. "+
			"Have Terraform ignore the group's version; a resume sets it to %s again", g.Name, g.Template.Version, w.To.launched().Version))
	}
	return w.setting(r, g, &w.To), nil
}

func (w *work) setting(r *rollout.Run, g asg.Group, v *version) rollout.Move {
	says := "having " + g.Name + " launch " + v.String()
	return rollout.Move{Key: rollout.KeyOf("version"), Says: says, Write: func(ctx context.Context) (err error) {
		if v.Moved && v.Copy == "" {
			if v.Copy, err = w.ec2.WithAMI(ctx, ec2instance.Template{ID: v.ID, Version: v.Version}, v.AMI, "rollcall-"+r.ID()); err != nil {
				return err
			}
			r.Record("version %s of the launch template is a copy of version %s that names %s", v.Copy, v.Version, v.AMI)
		}
		w.Set = true
		if err := r.Save(); err != nil {
			return err
		}
		err = w.asg.SetTemplate(ctx, g, v.launched())
		return rollout.BusyIf(err, asg.Busy(err))
	}}
}

func (w *work) setVersion(ctx context.Context, r *rollout.Run) error {
	return r.Wait(ctx, "version", w.Timeout, func(ctx context.Context) (rollout.Move, error) {
		g, err := w.asg.Group(ctx, w.Batch.Group)
		if err != nil {
			return rollout.Move{}, err
		}
		return w.launching(r, g)
	})
}

func (w *work) undoVersion(ctx context.Context, r *rollout.Run) error {
	if w.rollback && w.Set {
		return rollout.ErrCommitted
	}
	return w.putVersionBack(ctx, r)
}

// putVersionBack leaves alone a version that someone else has set.
func (w *work) putVersionBack(ctx context.Context, r *rollout.Run) error {
	if w.inForce = false; w.Back == nil {
		return nil
	}
	return r.Wait(ctx, "version", w.Timeout, func(ctx context.Context) (rollout.Move, error) {
		g, err := w.asg.Group(ctx, w.Batch.Group)
		if err != nil || g.Template != w.To.launched() {
			return rollout.Move{}, err
		}
		return w.setting(r, g, w.Back), nil
	})
}

// whileHeld puts first the goals that the group launches the new version, and is raised.
func (w *work) whileHeld(r *rollout.Run, next func(context.Context, asg.Group) (rollout.Move, error)) rollout.Look {
	return func(ctx context.Context) (rollout.Move, error) {
		g, err := w.group(ctx)
		if err != nil {
			return rollout.Move{}, err
		}
		if move, err := w.launching(r, g); !move.Reached() || err != nil {
			return move, err
		}
		if move, err := w.Batch.Hold(r, g); !move.Reached() || err != nil || next == nil {
			return move, err
		}
		return next(ctx, g)
	}
}
