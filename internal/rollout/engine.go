package rollout

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// Options is what an Engine needs. All but AWS and Restore have defaults.
type Options struct {
	AWS   aws.Config
	Table string
	// Operator names the user, for history and for anyone who finds a lease held.
	Operator string
	Job      journal.Job
	// Poll is how often waits look at AWS.
	Poll time.Duration
	// SettleScale multiplies the times for which a rollout waits to be sure, such as the
	// search for an unanswered request. Only a stand-in for AWS can do with less than 1.
	SettleScale float64
	// Safeguards are for the rollouts that it starts. One that it resumes has its own.
	Safeguards journal.Safeguards
	// Check is a shell command, which a rollout that it starts must pass. A resume needs it again.
	Check string
	// Amend, which may be nil, is given the work of a rollout that is resumed by its id.
	Amend Amending
	// NoLogs is Checked.NoLogs for such a rollout.
	NoLogs bool
	// Retry names the rollouts whose rejections a person overrules.
	Retry []string
	// Declared is set if Terraform asks, and Naming then has its names for the flags.
	Declared *Declared
	Naming   usage.Naming
	// Restore makes a stored rollout's Work, or returns nil if this build has no
	// such kind. Both a resume and the release record need it.
	Restore func(*Session, *journal.Journal) (Work, error)
	// Tell, which may be nil, gets progress. Several goroutines may call it at once.
	Tell func(journal.Event)
	// Ask puts a plan's Question to a person, and reports whether to go on. If it is nil, the rollout goes on.
	Ask func(ctx context.Context, q Question) bool
}

// DefaultPoll is how often waits look at AWS, unless the caller says.
const DefaultPoll = 2 * time.Second

// SettleScaleVariable scales the safety windows, for the sandbox's fast clock. No flag
// does, so that a pipeline cannot shorten them on real AWS by asking for quicker polls.
const SettleScaleVariable = "ROLLCALL_SETTLE_SCALE"

// SettleScaleOf reads Options.SettleScale from the environment.
func SettleScaleOf(getenv func(string) string) (float64, error) {
	scale, err := strconv.ParseFloat(cmp.Or(getenv(SettleScaleVariable), "1"), 64)
	if err != nil || !(scale > 0 && scale <= 100) {
		return 0, usage.Errorf("%s must be a number above 0 and at most 100; leave it unset on real AWS", SettleScaleVariable)
	}
	return scale, nil
}

// Engine runs rollouts. It is safe for concurrent use.
type Engine struct {
	opts  Options
	table *store.Table
}

// New makes no call.
func New(opts Options) *Engine {
	opts.AWS = cloud.MarkCredentialErrors(cloud.WithTimeout(opts.AWS, cloud.CallTimeout))
	opts.Operator = text.Head(cmp.Or(opts.Operator, "unknown"), journal.MaxOperator)
	opts.Safeguards.Check = opts.Check != ""
	if opts.Poll <= 0 {
		opts.Poll = DefaultPoll
	}
	if !(opts.SettleScale > 0) { // so also if it is not a number
		opts.SettleScale = 1
	}
	return &Engine{opts: opts, table: store.Open(opts.AWS, cmp.Or(opts.Table, store.DefaultName))}
}

// History reads the engine's table.
func (e *Engine) History() journal.History { return journal.History{Table: e.table} }

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
