package codedeployrelease

import (
	"context"
	"fmt"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/rollout"
)

// send makes one deployment.
func (w *work) send(ctx context.Context, r *rollout.Run, l *leg, next turn) error {
	if err := w.checkBundle(ctx, l); err != nil {
		return err
	}
	if len(l.Sent) == 0 || l.Sent[len(l.Sent)-1].ID != "" {
		l.Sent = append(l.Sent, &sent{})
	}
	last := l.Sent[len(l.Sent)-1]
	last.CatchUp = next.need == catchUp
	request := awscodedeploy.ReleaseRequest{
		Bundle: l.Bundle, Options: w.Options, OutdatedOnly: last.CatchUp,
		NoRollback: l.Back || last.CatchUp, IgnoreAlarms: l.Back && next.hasAlarms,
	}
	if last.CatchUp {
		request.Bundle = next.present
	}
	// The stop script that runs is the one of the revision that is being left.
	request.Options.IgnoreStopFailures = request.Options.IgnoreStopFailures || w.leavesBad(l)
	err := r.Once(ctx, w.call(r, l, request))
	if request.IgnoreAlarms && cloud.Classify(err) == cloud.Denied && !cloud.BadCredentials(err) {
		r.Record("the group's alarms could not be set aside, so one that rings will stop this: %s", cloud.Explain(err))
		next.hasAlarms = false
		return w.send(ctx, r, l, next)
	}
	if err == nil {
		r.Record("deployment %s installs %s", last.ID, l.Bundle)
	}
	return err
}

// checkBundle matters because CodeDeploy stops the application before it downloads anything. The plan may be hours old.
func (w *work) checkBundle(ctx context.Context, l *leg) error {
	now, err := w.identify(ctx, l.Bundle, time.Time{})
	switch {
	case err != nil || now.gone == nil:
		return err
	case l == w.Undo || w.rollback:
		return rollout.Abandon("%w", cannotGoBack(now))
	}
	return now.gone
}

// leavesBad reports whether the instances may have a revision that is bad: one that is being taken back, or whose release failed.
func (w *work) leavesBad(l *leg) bool { return l.Back || w.AfterFailure }

// findLast learns whether the last deployment that was asked for exists, if its reply was lost.
func (w *work) findLast(ctx context.Context, r *rollout.Run, l *leg) error {
	if len(l.Sent) == 0 {
		return nil
	}
	_, err := r.Landed(ctx, w.call(r, l, awscodedeploy.ReleaseRequest{}))
	return err
}

// call is for the last of a leg's deployments.
func (w *work) call(r *rollout.Run, l *leg, request awscodedeploy.ReleaseRequest) rollout.Call {
	last, name, token := l.Sent[len(l.Sent)-1], fmt.Sprint("deployment ", len(l.Sent)), forwardToken
	if l == w.Undo {
		name = "undoing " + name
	}
	if w.leavesBad(l) {
		token = backToken
	}
	token += r.ID() + ", " + name
	return rollout.Call{
		Name: name,
		Find: func(ctx context.Context) (found bool, err error) {
			if last.ID != "" {
				return true, nil
			}
			err = w.history.Refresh(ctx, r.Started())
			if d := w.history.Newest(func(d *awscodedeploy.Deployment) bool { return d.Description == token }); d != nil {
				last.ID = d.ID
			}
			return last.ID != "", err
		},
		Send: func(ctx context.Context) (err error) {
			last.ID, err = w.codeDeploy.SendRelease(ctx, request, token)
			return err
		},
	}
}
