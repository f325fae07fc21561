package codedeployrelease

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
)

// maxDeployments allows for instances that launch or leave during one, and still ends a rollout that can never reach them all.
const maxDeployments = 5

// need is what a leg calls for, once the group is free.
type need int

const (
	nothing need = iota
	wholeGroup
	catchUp
)

// install sends deployments until every instance has the leg's revision.
func (w *work) install(ctx context.Context, r *rollout.Run, l *leg) error {
	if err := w.findLast(ctx, r, l); err != nil {
		return err
	}
	for made, freeAt := 0, time.Now(); ; {
		if !l.last().Judged {
			if err := w.follow(ctx, r, l); err != nil {
				return err
			}
			freeAt = time.Now()
		}
		var next turn
		err := r.Wait(ctx, "turn", w.Timeout, func(ctx context.Context) (move rollout.Move, err error) {
			next, move, err = w.turn(ctx, r, l)
			return move, err
		})
		if err != nil || next.need == nothing {
			return err
		}
		if made == maxDeployments {
			return fmt.Errorf("%d deployments have not brought the revision to every instance", made)
		}
		switch err := w.send(ctx, r, l, next); {
		case err == nil:
			made++
		case !awscodedeploy.IsBusy(err), time.Since(freeAt) > w.Timeout:
			return err
		default: // another has come in between, or the account has too many
			r.ShowWaiting("CodeDeploy is busy: " + cloud.Explain(err))
			if err := pace.Sleep(ctx, w.session.Poll()); err != nil {
				return err
			}
		}
	}
}

// turn is what to send next.
type turn struct {
	need
	hasAlarms bool
	// present is the group's revision. A catch-up names it to the letter, or CodeDeploy may find every instance outdated.
	present awscodedeploy.Bundle
}

// turn is the goal that the group is free, and then says what it needs.
func (w *work) turn(ctx context.Context, r *rollout.Run, l *leg) (next turn, move rollout.Move, _ error) {
	w.history.RenewBudget()
	if err := w.history.Refresh(ctx, r.Started()); err != nil {
		return next, move, err
	}
	if move, err := w.undisturbed(ctx, r.ID(), l); !move.Reached() || err != nil {
		return next, move, err
	}
	group, err := w.codeDeploy.Group(ctx)
	if err != nil {
		return next, move, err
	}
	next.hasAlarms, next.present = group.HasAlarms, group.Revision.Bundle()
	newest := w.history.Newest(func(d *awscodedeploy.Deployment) bool { return d.Kind == awscodedeploy.Release })
	released := !l.Whole || (newest != nil && newest.Succeeded() && l.has(newest) && (newest.ID != w.After || w.rollback))
	switch running := w.history.Running(); {
	case running != nil && l.Back && !released && (running.Kind != awscodedeploy.Release || !l.has(running)):
		return next, w.stopping(running.ID), nil
	case running != nil:
		return next, rollout.Await("deployment %s is under way", running.ID), nil
	case !released:
		next.need = wholeGroup
	case !group.Revision.Is(l.Bundle.Revision()):
		return next, rollout.Await("the group still has %s", group.Revision), nil
	default:
		next.need, move, err = w.cover(ctx, group, l)
	}
	if next.need != nothing && group.RollsBack && w.mayBeRolledBack(l, newest) {
		move.Confirm = rollout.StaleFor
	}
	return next, move, err
}

func (l *leg) has(d *awscodedeploy.Deployment) bool { return d.Revision.Is(l.Bundle.Revision()) }

// mayBeRolledBack reports whether CodeDeploy may be about to take back the rollout's own release by itself.
func (w *work) mayBeRolledBack(l *leg, d *awscodedeploy.Deployment) bool {
	return d != nil && !d.Succeeded() && !d.StoppedOnRequest() && l == w.Undo && d.ID == w.Out.last().ID && !w.Out.Back
}

// undisturbed is the goal that nobody's release of something else, begun since the plan, has changed an instance or may yet.
func (w *work) undisturbed(ctx context.Context, rolloutID string, l *leg) (rollout.Move, error) {
	for _, d := range slices.Backward(w.history.All()) {
		switch {
		case d.Kind != awscodedeploy.Release:
			continue
		case d.ID == w.After, d.RollbackOf != "", strings.Contains(d.Description, rolloutID), l.has(d), w.Out.has(d):
			return rollout.Move{}, nil
		case !d.Ended() && d.Done() == 0:
			return rollout.Await("someone else has begun deployment %s, of %s", d.ID, d.Revision), nil
		case d.Ended():
			touched, err := w.history.Touched(ctx, d.ID)
			if err != nil {
				return rollout.Move{}, err
			}
			if len(touched) == 0 {
				continue // it is harmless, but one before it may not be
			}
		}
		return rollout.Move{}, rollout.Suspect(rollout.Abandon("someone else has released %s, in deployment %s", d.Revision, d.ID))
	}
	return rollout.Move{}, nil
}

// cover is for a group that has the revision. It says what its instances still need.
func (w *work) cover(ctx context.Context, group awscodedeploy.Group, l *leg) (need, rollout.Move, error) {
	if d, err := w.outdatedLaunch(ctx, l); d != nil || err != nil {
		return nothing, rollout.Await("a new instance is getting another revision from its launch hook"), err
	}
	reach, err := w.codeDeploy.Reach(ctx, group)
	if err != nil {
		return nothing, rollout.Move{}, err
	}
	lacking, launching, err := w.withoutRevision(ctx, group, reach)
	switch lacking = slices.DeleteFunc(lacking, func(id string) bool { return w.excuses(l, id) }); {
	case len(lacking) > 0 && l.last().Empty: // CodeDeploy counts them as current
		return wholeGroup, rollout.Move{}, err
	case len(lacking) > 0:
		return catchUp, rollout.Move{}, err
	case len(launching) > 0:
		return nothing, rollout.Await("%s has another revision, and is not in service yet", launching[0]), err
	}
	return nothing, rollout.Move{}, err
}

// outdatedLaunch returns a deployment that is giving a new instance another revision than the leg's, or nil.
func (w *work) outdatedLaunch(ctx context.Context, l *leg) (*awscodedeploy.Deployment, error) {
	for stalled := map[string]bool{}; ; {
		d := w.history.Newest(func(d *awscodedeploy.Deployment) bool {
			return d.Kind == awscodedeploy.Launch && !d.Ended() && !l.has(d) && !stalled[d.ID]
		})
		if d == nil {
			return nil, nil
		}
		if gone, err := w.awaitsOnlyGone(ctx, d.ID); gone == nil {
			return d, err
		}
		stalled[d.ID] = true
	}
}

// excuses reports whether a leg may end without an instance: it is an undo, and has tried one that was broken before.
func (w *work) excuses(l *leg, instance string) bool {
	tried := l.Whole || (l.Sent != nil && !l.last().Empty)
	return l == w.Undo && tried && slices.Contains(w.Lacked, instance) && !slices.ContainsFunc(w.Out.Sent, func(s *sent) bool {
		return w.history.Passed(s.ID, instance)
	})
}

// withoutRevision lists the instances in service that lack the group's revision, and those that are launching with another.
// One that is launching with none gets the group's, from the launch hook or the daemon.
func (c clients) withoutRevision(
	ctx context.Context, g awscodedeploy.Group, reach awscodedeploy.Reach,
) (lacking, launching []string, _ error) {
	for _, m := range slices.Concat(reach.InService, reach.Launching) {
		found, err := c.history.Examine(ctx, g, awscodedeploy.SubjectOf(m.ID, m))
		overwritten := false
		if err == nil && found.Current {
			overwritten, err = c.history.OverwrittenAtLaunch(ctx, g, found.Deployment, m.ID)
		}
		inService := slices.ContainsFunc(reach.InService, func(other ec2instance.Machine) bool { return other.ID == m.ID })
		switch {
		case err != nil:
			return nil, nil, err
		case found.Current && !overwritten:
			c.history.Claim(found.Deployment, m.ID)
		case inService && (found.Deployment != "" || !c.history.Exhausted()):
			lacking = append(lacking, m.ID)
		case !inService && found.Deployment != "" && found.Failure == nil:
			launching = append(launching, m.ID)
		}
	}
	return lacking, launching, nil
}
