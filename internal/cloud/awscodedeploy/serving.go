package awscodedeploy

import (
	"context"
	"errors"
	"fmt"

	"rollcall/internal/cloud/ec2instance"
)

// errTooLong means that a search ran out of its budget of calls.
var errTooLong = errors.New("the deployment group's history is too long to read")

// DoubtAboutAllAtOnce returns "" if no outdated instance can be serving, so that a
// catch-up may install on all its targets together. Otherwise it says why not.
// instances must be all that the group selects.
func (h *History) DoubtAboutAllAtOnce(ctx context.Context, g Group, instances []ec2instance.Machine) (string, error) {
	if g.onPremises {
		return "the deployment group also selects on-premises instances, which rollcall cannot see", nil
	}
	if d := h.Newest(func(d *Deployment) bool { return !d.Ended() && !launchOfCurrent(d, g) }); d != nil {
		return fmt.Sprintf("deployment %s is still running", d.ID), nil
	}
	for _, m := range instances {
		doubt, err := h.doubtAbout(ctx, g, SubjectOf(m.ID, m))
		if errors.Is(err, errTooLong) {
			return fmt.Sprintf("%v for %s", err, m.ID), nil
		}
		if doubt != "" || err != nil {
			return doubt, err
		}
	}
	return "", nil
}

// launchOfCurrent reports whether d is a launch deployment that leaves its instance current.
func launchOfCurrent(d *Deployment, g Group) bool {
	return d.Kind == Launch && d.Revision.Is(g.Revision) && (d.Succeeded() || !d.Ended())
}

// doubtAbout clears an instance that has never had a successful install, or whose newest
// target succeeded in a deployment of the current revision that succeeded overall.
// AWS does not document how it counts an instance after any other ending.
func (h *History) doubtAbout(ctx context.Context, g Group, s Subject) (string, error) {
	// Launch deployments of the current revision can be passed over, at no cost in
	// calls: with or without one, an instance that has no other target is clear.
	newest, err := h.search(ctx, s, func(e *entry) (bool, error) {
		if launchOfCurrent(&e.Deployment, g) {
			return false, nil
		}
		return h.involved(ctx, e, s.ID)
	})
	if newest == nil || err != nil {
		return "", err
	}
	succeeded := newest.targets.succeeded[s.ID]
	if succeeded && newest.Succeeded() && newest.Revision.Is(g.Revision) {
		return "", nil
	}
	if installed, err := h.lastSuccess(ctx, s); installed == nil || err != nil {
		return "", err
	}
	why := "was of another revision"
	switch {
	case !newest.Succeeded():
		why = "ended " + string(newest.Status)
	case !succeeded:
		why = "failed on it"
	}
	return fmt.Sprintf("%s may be serving and outdated, since its last deployment, %s, %s", s.ID, newest.ID, why), nil
}

// involved reports whether the deployment may have changed how CodeDeploy counts the instance.
func (h *History) involved(ctx context.Context, e *entry, instance string) (bool, error) {
	if err := h.readEnded(ctx, e); err != nil {
		return false, err
	}
	// A catch-up may list current instances too, as skipped.
	if e.Kind == Release && !e.Succeeded() {
		err := h.readListed(ctx, e)
		return e.targets.listed[instance], err
	}
	return e.targets.succeeded[instance] || e.targets.failed[instance], nil
}

// NeverInstalled reports whether history shows that no install has ever succeeded on the instance.
func (h *History) NeverInstalled(ctx context.Context, s Subject) (bool, error) {
	installed, err := h.lastSuccess(ctx, s)
	if errors.Is(err, errTooLong) {
		return false, nil
	}
	return installed == nil && err == nil, err
}

func (h *History) lastSuccess(ctx context.Context, s Subject) (*entry, error) {
	return h.search(ctx, s, func(e *entry) (bool, error) {
		err := h.readEnded(ctx, e)
		return e.targets.succeeded[s.ID], err
	})
}

// readEnded is readResults for a caller that must not take "unread" for "not a target".
func (h *History) readEnded(ctx context.Context, e *entry) error {
	err := h.readResults(ctx, e, h.budgetFor(e))
	if err == nil && e.Ended() && !e.targets.ended {
		return errTooLong
	}
	return err
}

// search returns the newest deployment of the subject's lifetime that match accepts.
// It returns nil only if it has seen them all, and otherwise errTooLong.
func (h *History) search(ctx context.Context, s Subject, match func(*entry) (bool, error)) (*entry, error) {
	for {
		for _, e := range h.newest {
			// Behind the horizon there are gaps, so the first match there may not be the newest.
			if s.predatedBy(e.Created) || !h.complete && e.Created.Before(h.horizon) {
				break
			}
			if e.Kind == Other || e.Kind == Launch && e.claimedBy != "" && e.claimedBy != s.ID {
				continue
			}
			if hit, err := match(e); hit || err != nil {
				return e, err
			}
		}
		if h.complete || s.predatedBy(h.horizon) {
			return nil, nil
		}
		more, err := h.deepen(ctx)
		if err != nil {
			return nil, err
		}
		if !more {
			return nil, errTooLong
		}
	}
}
