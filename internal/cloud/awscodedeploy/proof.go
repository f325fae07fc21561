package awscodedeploy

import (
	"context"
	"regexp"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ec2instance"
)

// Subject is an instance whose revision is in question.
type Subject struct {
	ID string
	// Launched is its last start, and Created its first. Either may be unknown.
	Launched, Created time.Time
	// Hints are deployments that may have installed on it. They may be wrong.
	Hints []string
}

// SubjectOf describes an instance, which EC2 may not know.
func SubjectOf(id string, m ec2instance.Machine) Subject {
	return Subject{ID: id, Launched: m.Launched, Created: m.Created}
}

// predatedBy reports whether a deployment that was created at t is too old to have had the subject as a target.
func (s Subject) predatedBy(t time.Time) bool {
	// Targets are chosen some time after a deployment is created.
	const slack = 10 * time.Minute
	return !s.Created.IsZero() && t.Before(s.Created.Add(-slack))
}

// Evidence is what an instance's newest target shows. It is zero if none was found.
type Evidence struct {
	// Deployment holds the newest target that succeeded or failed.
	Deployment string
	// Current is the proof: the target succeeded, and nothing has replaced its revision.
	Current bool
	// Failure is set if the target failed.
	Failure *Failure
}

var deploymentID = regexp.MustCompile(`^d-[A-Z0-9]{1,32}$`)

// IsID reports whether s has the form of a deployment id.
func IsID(s string) bool { return deploymentID.MatchString(s) }

// launchSlack allows for EC2's and CodeDeploy's clocks differing.
const launchSlack = time.Minute

// Examine looks for the subject's newest target. No call tells which revision an
// instance has, so this is the only way to know. What it reads is kept, and a
// repeat costs no calls until the history changes.
func (h *History) Examine(ctx context.Context, g Group, s Subject) (Evidence, error) {
	if err := h.loadHints(ctx, s.Hints); err != nil {
		return Evidence{}, err
	}
	var (
		found *entry
		err   error
	)
	for more := true; more; {
		var settled bool
		if found, settled, err = h.newestTarget(ctx, g, s); err != nil {
			return Evidence{}, err
		}
		if settled {
			break
		}
		if more, err = h.deepen(ctx); err != nil {
			return Evidence{}, err
		}
	}
	if found == nil || !h.proves(found, g, s.ID) {
		launch, err := h.launchTarget(ctx, s, found)
		if err != nil {
			return Evidence{}, err
		}
		if launch != nil {
			found = launch
		}
	}
	if found == nil {
		return Evidence{}, nil
	}
	evidence := Evidence{Deployment: found.ID, Current: h.proves(found, g, s.ID)}
	if found.targets.failed[s.ID] {
		failure, err := h.failure(ctx, found, s.ID)
		if err != nil {
			return Evidence{}, err
		}
		// A stop fails the installs that it cuts short, through no fault of theirs.
		if failure.Event != "" || !found.Interrupted() {
			evidence.Failure = &failure
		}
	}
	return evidence, nil
}

// proves accepts, besides the group's revision, a release that is newer than the
// last to succeed: one that still runs, or that failed on other instances.
func (h *History) proves(e *entry, g Group, instance string) bool {
	if !e.targets.succeeded[instance] {
		return false
	}
	if e.Revision.Is(g.Revision) {
		return true
	}
	last := h.LastRelease()
	return (e.Kind == Release || e.Revision.IsZero()) && (last == nil || !last.Created.After(e.Created))
}

// newestTarget walks the known deployments, newest first. The answer is settled
// if no older window could change it.
func (h *History) newestTarget(ctx context.Context, g Group, s Subject) (found *entry, settled bool, err error) {
	replaced := false
	for _, e := range h.newest {
		hinted := slices.Contains(s.Hints, e.ID)
		if e.Kind == Other || !hinted && (e.Kind == Launch || replaced || s.predatedBy(e.Created)) {
			continue
		}
		hit, err := h.tried(ctx, e, s.ID, hinted)
		if hit || err != nil {
			return e, replaced || !e.Created.Before(h.horizon), err
		}
		// Behind a release of another revision there is only what it replaced.
		replaced = replaced || e.Kind == Release && e.Succeeded() && !e.Revision.Is(g.Revision)
	}
	return nil, replaced || s.predatedBy(h.horizon), nil
}

// launchTarget looks among the launch deployments that are newer than after.
// There is one per instance and each costs a call, so it starts with those
// nearest the subject's launch.
func (h *History) launchTarget(ctx context.Context, s Subject, after *entry) (*entry, error) {
	since := s.Launched.Add(-launchSlack)
	if after != nil && after.Created.After(since) {
		since = after.Created
	}
	for _, e := range slices.Backward(h.newest) {
		if e.Kind != Launch || !e.Created.After(since) || e.claimedBy != "" && e.claimedBy != s.ID {
			continue
		}
		if hit, err := h.tried(ctx, e, s.ID, false); hit || err != nil {
			return e, err
		}
	}
	return nil, nil
}

// tried reports whether the deployment succeeded or failed on the instance. A
// skipped target tells nothing: it may have been current, or never reached.
func (h *History) tried(ctx context.Context, e *entry, instance string, hinted bool) (bool, error) {
	allowed := h.budgetFor(e)
	if hinted {
		allowed = nil
	}
	err := h.readResults(ctx, e, allowed)
	return e.targets.succeeded[instance] || e.targets.failed[instance], err
}

func (h *History) budgetFor(e *entry) *budget {
	if e.witnessed {
		return nil
	}
	return &h.probing
}

// Claim says that a deployment is already some instance's proof. If it is a
// launch deployment it can be no other's, and the search passes it by.
func (h *History) Claim(id, instance string) {
	if e := h.byID[id]; e != nil {
		e.claimedBy = instance
	}
}

// askAgainAfter is how long a hint that CodeDeploy did not know is left alone.
const askAgainAfter = 30 * time.Second

func (h *History) loadHints(ctx context.Context, hints []string) error {
	for _, id := range hints {
		if h.byID[id] != nil || !IsID(id) || time.Since(h.absent[id]) < askAgainAfter {
			continue
		}
		// IAM denies the read if the hint came from another group's image.
		if err := h.load(ctx, []string{id}, false, nil); err != nil && cloud.Classify(err) != cloud.Denied {
			return err
		}
		if h.byID[id] == nil {
			h.absent[id] = time.Now()
		}
	}
	return nil
}
