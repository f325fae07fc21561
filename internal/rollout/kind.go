// Package rollout runs a change to AWS as a list of journalled steps.
//
// Each intent is written to the table before it is acted on, and each result
// after. So every kind of rollout can be shown as a dry run, resumed from any
// machine after a crash, undone on failure, and found in history.
//
// A kind supplies a Request, a Planner that reads AWS, and a Work that has the steps.
package rollout

import (
	"cmp"
	"context"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// Request is what a caller asks for: a plain value, with names as the user gave them.
type Request interface {
	// Check applies defaults and refuses what is wrong in itself, with a usage.Error. It makes no call.
	Check() (Checked, error)
}

// Checked is a request that is sound in itself.
type Checked struct {
	// Names are those that may be ARNs. The engine refuses any of another account, region or partition.
	Names   []cloud.Name
	Planner func(*Session) Planner
}

// DefaultTimeout is how long each wait may take, in a request that does not say.
const DefaultTimeout = 20 * time.Minute

// CheckTimeout gives a request's zero time-out its default.
func CheckTimeout(timeout time.Duration) (time.Duration, error) {
	if timeout < 0 {
		return 0, usage.Errorf("%s must not be negative", usage.Timeout)
	}
	return cmp.Or(timeout, DefaultTimeout), nil
}

// Planner turns a request into a plan. Neither method can write to AWS.
type Planner interface {
	// Identify says what the request is about. It must also work while a rollout is half done.
	Identify(ctx context.Context) (journal.Intent, error)
	// Plan reads AWS and refuses what could not end well. The leases are already
	// held, except in a dry run.
	Plan(ctx context.Context) (Plan, error)
}

// Replanner is a Planner whose request can name something else than it did an hour ago, as a tag can.
type Replanner interface {
	// Replan is Plan for a request whose unfinished rollout has just succeeded. It plans only what is still missing.
	Replan(ctx context.Context) (Plan, error)
}

// Plan is what a request comes to.
type Plan struct {
	journal.Summary
	// Resources adds any that Identify could not know of.
	Resources []journal.Resource
	// Work is nil if there is nothing to do, and Unneeded then says why.
	Work     Work
	Unneeded string
	// Skips says that what was asked for is not in place, but is known to be bad.
	Skips bool
	// Doubt, if set, is why a person may not have meant this.
	Doubt string
	// Growth is how many bytes the work's stored state may gain as it runs.
	Growth int
}

// Work is a rollout's steps and their state. It is a pointer to a struct whose
// exported fields are stored, as JSON, with each write of the journal.
type Work interface {
	// Steps must give the same names whenever it is called on a stored state.
	Steps() []Step
	// Inspect reads how the target stands. The engine asks before it reports success, and after a failure.
	Inspect(ctx context.Context) (Inspection, error)
}

// Inspection is a target as it stands.
type Inspection struct {
	// Serves is what callers get, as in "api:1".
	Serves string
	// Missing says which of the rollout's effects is not in place, or is "" if all are.
	Missing string
}
