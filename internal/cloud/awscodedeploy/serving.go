package awscodedeploy

import (
	"context"
	"errors"
	"fmt"

	"rollcall/internal/cloud/ec2instance"
)

// errTooLong means that a search ran out of its budget of calls.
var errTooLong = errors.New("the deployment group's history is too long to read")

// Census is what a group's history says of the instances that its next catch-up could take in.
// Those that it leaves out are known to be current.
type Census struct {
	// Doubt, if set, says why some instance may be serving and outdated. The lists are then incomplete.
	Doubt string
	// Bare have had no successful install from this group, unless its launch hook made them current.
	Bare []ec2instance.Machine
	// Partial got the revision from a catch-up that did not succeed overall.
	// AWS does not document whether it then counts them as current.
	Partial []PartialSuccess
}

// PartialSuccess is an instance whose last install succeeded, in a catch-up that did not.
type PartialSuccess struct {
	Instance   ec2instance.Machine
	Deployment *Deployment
}

// Doubt says why the instance may be serving and outdated.
func (p PartialSuccess) Doubt() string {
	return mayServe(p.Instance.ID, p.Deployment, "ended "+string(p.Deployment.Status))
}

func mayServe(instance string, last *Deployment, why string) string {
	return fmt.Sprintf("%s may be serving and outdated, since its last deployment, %s, %s", instance, last.ID, why)
}

// TakeCensus reads the history of each instance. instances must be all that the group selects.
func (h *History) TakeCensus(ctx context.Context, g Group, instances []ec2instance.Machine) (c Census, err error) {
	if g.onPremises {
		return Census{Doubt: "the deployment group also selects on-premises instances, which rollcall cannot see"}, nil
	}
	if d := h.Newest(func(d *Deployment) bool { return !d.Ended() && !launchOfCurrent(d, g) }); d != nil {
		return Census{Doubt: fmt.Sprintf("deployment %s is still running", d.ID)}, nil
	}
	for _, m := range instances {
		if err = h.count(ctx, g, m, &c); errors.Is(err, errTooLong) {
			return Census{Doubt: fmt.Sprintf("%v for %s", err, m.ID)}, nil
		}
		if c.Doubt != "" || err != nil {
			break
		}
	}
	return c, err
}

// launchOfCurrent reports whether d is a launch deployment that leaves its instance current.
func launchOfCurrent(d *Deployment, g Group) bool {
	return d.Kind == Launch && d.Revision.Is(g.Revision) && (d.Succeeded() || !d.Ended())
}

// count adds one instance to the census.
func (h *History) count(ctx context.Context, g Group, m ec2instance.Machine, c *Census) error {
	s := SubjectOf(m.ID, m)
	// Launch deployments of the current revision can be passed over, at no cost in calls.
	// An instance that has no other target is current if it has one of those, and otherwise bare.
	newest, err := h.search(ctx, s, func(e *entry) (bool, error) {
		if launchOfCurrent(&e.Deployment, g) {
			return false, nil
		}
		return h.involved(ctx, e, s.ID)
	})
	if err != nil {
		return err
	}
	if newest == nil {
		c.Bare = append(c.Bare, m)
		return nil
	}
	succeeded := newest.targets.succeeded[s.ID]
	hasRevision := succeeded && newest.Revision.Is(g.Revision)
	if hasRevision && newest.Succeeded() {
		return nil
	}
	if hasRevision && newest.Kind == CatchUp {
		c.Partial = append(c.Partial, PartialSuccess{m, &newest.Deployment})
		return nil
	}
	switch installed, err := h.lastSuccess(ctx, s); {
	case err != nil:
		return err
	case installed == nil:
		c.Bare = append(c.Bare, m)
	case !newest.Succeeded():
		c.Doubt = mayServe(s.ID, &newest.Deployment, "ended "+string(newest.Status))
	case !succeeded:
		c.Doubt = mayServe(s.ID, &newest.Deployment, "failed on it")
	default:
		c.Doubt = mayServe(s.ID, &newest.Deployment, "was of another revision")
	}
	return nil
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
