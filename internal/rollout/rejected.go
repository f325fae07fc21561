package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/images"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// ErrStalePlan refuses an apply whose plan no longer holds.
var ErrStalePlan = errors.New("what serves, its release record or what is to ship has changed since the plan")

// RejectedError refuses a version that has failed, or that a person has rolled back.
type RejectedError struct {
	Intent journal.Intent
	// Serving is what callers get.
	Serving  string
	Decision record.Decision
}

func (e *RejectedError) Error() string {
	return fmt.Sprintf("%s. Serving now: %s. Next: %s", e.Why(), cmp.Or(e.Serving, "nothing"), e.Next())
}

// Next is the command line's next step.
func (e *RejectedError) Next() string {
	return fmt.Sprintf("%s, or try this one again with %s %s", cmp.Or(e.TakeBack(), "ship another version"), usage.Retry, e.Retry())
}

// TakeBack is the step to take if someone has deployed the rejected version past rollcall, and otherwise "".
func (e *RejectedError) TakeBack() string {
	switch {
	case !e.Decision.RejectedServes:
		return ""
	case slices.ContainsFunc(e.Decision.Rejections, func(r record.Rejection) bool { return r.Change.Hosts != nil }):
		return "it serves even so, so ship another version"
	}
	return "it serves even so, so roll it back with the command line"
}

// Retry names the rollouts that a person must, to ship the version after all.
func (e *RejectedError) Retry() string {
	ids := slices.Clone(e.Decision.Lifts)
	for _, r := range e.Decision.Rejections {
		ids = append(ids, r.Rollout)
	}
	slices.Sort(ids)
	return strings.Join(slices.Compact(ids), ",")
}

// Why says what stands against the version.
func (e *RejectedError) Why() string {
	var reasons []string
	for _, r := range e.Decision.Rejections {
		switch r.Why {
		case record.RolledBack:
			reasons = append(reasons, fmt.Sprintf("%s was rolled back by rollout %s", describe(r.Change), r.Rollout))
		case record.Forgotten:
			reasons = append(reasons, fmt.Sprintf("the table lacks rollout %s, so it may have lost a rejection of this version too", r.Rollout))
		default:
			reasons = append(reasons, fmt.Sprintf("%s failed in rollout %s (%s)", describe(r.Change), r.Rollout, r.Evidence))
		}
	}
	return "this version of " + e.Intent.Target + " is rejected: " + strings.Join(reasons, "; ")
}

// describe names a change. The record has only the names of settings, and not their values.
func describe(change record.Version) string {
	var code, parts []string
	for _, a := range change.Code {
		if a.Name == "" && !strings.HasPrefix(a.Digest, "sha256:") {
			code = append(code, "the code "+s3artifact.Short(a.Digest))
		} else {
			code = append(code, fmt.Sprintf("%s (%s)", a.Source, cmp.Or(images.Short(a.Digest), "digest unknown")))
		}
	}
	if code != nil {
		return "the release of " + strings.Join(code, " and ")
	}
	if len(change.Settings) > 0 {
		parts = append(parts, "the change of "+text.Some(change.Settings.Names(), 5))
	}
	if len(change.Hosts) > 0 {
		parts = append(parts, "the move to "+change.Hosts.String())
	}
	return strings.Join(parts, " with ")
}
