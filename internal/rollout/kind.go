// Package rollout runs a change to AWS as a list of journalled steps.
//
// Each intent is written to the table before it is acted on, and each result
// after. So every kind of rollout can be shown as a dry run, resumed from any
// machine after a crash, undone on failure, and found in history.
//
// The command line and Terraform go through one loop: compare, decide, run the steps, and compare again.
// A kind supplies a Request, a Planner that compares, and a Work that has the steps. Package record decides.
package rollout

import (
	"cmp"
	"context"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Request is what a caller asks for: a plain value, with names as the user gave them.
type Request interface {
	// Check applies defaults and refuses what is wrong in itself, with a usage.Error. It makes no call.
	Check() (Checked, error)
}

// Checked is a request that is sound in itself.
type Checked struct {
	// Target is that of its journals.
	Target string
	// Names are those that may be ARNs. The engine refuses any of another account, region or partition.
	Names []cloud.Name
	// Timeout bounds the wait for the target to settle. Zero means DefaultTimeout.
	Timeout time.Duration
	// Once says that it asks for a move and not for a state, as a rollback does. It is not compared again after a success.
	Once bool
	// Rollback is set for one, which stops the target's unfinished rollout and does not wait for it.
	Rollback *Rollback
	// NoLogs keeps containers' logs from being shown.
	NoLogs  bool
	Planner func(*Session) Planner
}

// Rollback is what the engine must know of a request to go back.
type Rollback struct {
	// Named says that it goes to a release that it names. Otherwise it takes back the last change, and no more.
	Named bool
	// Alias, unless it is "", leaves the rollouts of other aliases alone.
	Alias string
}

// Naming is the Planner of a rollback that may name its release.
type Naming interface {
	// CheckName fails unless the name stands for a release, or will once a rollout has been stopped.
	CheckName(ctx context.Context, stopped string) error
}

// Amending is a Planner whose request adds to an unfinished rollout as it takes that up: a permission, or what is never stored.
type Amending interface{ Amend(Work) }

// Exacting is a Planner that asks more of an unfinished rollout than its version and its safeguards.
type Exacting interface{ Accepts(Work) bool }

// DefaultTimeout is how long each wait may take, in a request that does not say.
const DefaultTimeout = 20 * time.Minute

// CheckTimeout gives a request's zero time-out its default.
func CheckTimeout(timeout time.Duration) (time.Duration, error) {
	if timeout < 0 {
		return 0, usage.Errorf("%s must not be negative", usage.Timeout)
	}
	return cmp.Or(timeout, DefaultTimeout), nil
}

// Planner reads a request's target. It cannot write to AWS, and must also work while a rollout is half done.
type Planner interface {
	// Identify gives the kind, the arguments and the resources to lease. A Terraform plan does not call it.
	Identify(ctx context.Context) (journal.Intent, error)
	Compare(ctx context.Context) (Comparison, error)
}

// Comparison is how a target stands against a request, and how to get from the one to the other.
type Comparison struct {
	record.Comparison
	// Alias names the record to go by, if the target is a function's alias.
	Alias string
	// Serving is what callers get, in words. InPlace says why there is nothing to do, if nothing differs.
	Serving, InPlace string
	// Unsettled says what to wait for before going on, or is "". Stuck says why such a wait would be in vain.
	Unsettled, Stuck string
	// Doubts are what the comparison could not tell, and what may not be meant.
	Doubts []string
	// Denied is a read that the policy must allow, because the outcome depends on it. Only a Terraform plan goes on without it.
	Denied error
	// Plan is called if the version is to ship. It refuses what could not end well.
	Plan func(context.Context, record.Decision) (Plan, error)
	// Mend, if it is set, is run when the version is rejected. It makes pointers name what serves, or Terraform would ship what they name.
	Mend *Plan
}

// Plan is one rollout.
type Plan struct {
	journal.Summary
	// Kind is set if Identify could not know it, and Resources adds any that it could not know of.
	Kind      string
	Resources []journal.Resource
	// Work is nil if there turns out to be nothing to do.
	Work Work
	// Partial says that the request takes another rollout after this one.
	Partial bool
	// Question, if set, is why a person may not have meant this.
	Question Question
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
	// Report adds to a result what the steps have learnt. If the result is Undecided, it has no versions yet.
	Report(*record.Result)
}

// Confidential is a Work that stores something which only its steps need, and which history must not keep.
type Confidential interface {
	// Forget is called as the rollout ends.
	Forget()
}

// Inspection is a target as it stands.
type Inspection struct {
	// Serves is what callers get, as in "api:1".
	Serves string
	// Missing says which of the rollout's effects is not in place, or is "" if all are.
	Missing string
	// Lasting says what the rollout has done that no undo takes back, or is "". It is set even beside an error.
	Lasting string
}
