package rollouttest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox"
)

// Operator runs requests in a test.
type Operator struct {
	// SettleScale is for a sandbox that runs at another speed.
	SettleScale float64
	T           *testing.T
	AWS         aws.Config
	// Poll is 250 ms if zero.
	Poll time.Duration
	// Safeguards and Check are those of each command.
	Safeguards journal.Safeguards
	Check      string
	// Retry names the rollouts whose rejections each command lifts.
	Retry []string
	// Amend is what each resume is given again.
	Amend rollout.Amending
	// Tell, which may be nil, gets the events of the commands whose outcome is checked.
	Tell func(journal.Event)
	// Name is "operator" if it is empty.
	Name string
}

// Refused is the status of a request that began nothing.
const Refused journal.Status = ""

// Engine returns a new engine, as each command line has.
func (o Operator) Engine() *rollout.Engine { return o.engine(nil) }

func (o Operator) engine(tell func(journal.Event)) *rollout.Engine {
	return kinds.NewEngine(rollout.Options{
		AWS: o.AWS, Table: Table, Operator: cmp.Or(o.Name, "operator"), Poll: cmp.Or(o.Poll, defaultPoll), Tell: tell,
		SettleScale: cmp.Or(o.SettleScale, settleScale),
		Safeguards:  o.Safeguards, Check: o.Check, Retry: o.Retry, Amend: o.Amend,
	})
}

// Run checks how a request ends, and what is said on the way.
func (o Operator) Run(request func() rollout.Request, want journal.Status, says ...string) *journal.Journal {
	o.T.Helper()
	return o.check(want, says, func(e *rollout.Engine) (*journal.Journal, error) { return e.Start(o.T.Context(), request()) })
}

// Rejected requires a request to be refused for its version. It returns the rollouts that the refusal says to name.
func (o Operator) Rejected(request func() rollout.Request, says ...string) []string {
	o.T.Helper()
	var rejected *rollout.RejectedError
	o.check(Refused, says, func(e *rollout.Engine) (*journal.Journal, error) {
		_, err := e.Start(o.T.Context(), request())
		if !errors.As(err, &rejected) {
			o.T.Fatalf("it was not rejected: %v", err)
		}
		return nil, err
	})
	return strings.Split(rejected.Retry(), ",")
}

// Retrying follows a refusal's advice, and returns the operator who would.
func (o Operator) Retrying(request func() rollout.Request, says ...string) Operator {
	o.T.Helper()
	o.Retry = o.Rejected(request, says...)
	return o
}

// DryRun is Run for the plan alone.
func (o Operator) DryRun(request func() rollout.Request, want journal.Status, says ...string) {
	o.T.Helper()
	o.check(want, says, func(e *rollout.Engine) (*journal.Journal, error) { return e.DryRun(o.T.Context(), request()) })
}

// Resume is Run for an unfinished rollout, by its id.
func (o Operator) Resume(j *journal.Journal, want journal.Status, says ...string) *journal.Journal {
	o.T.Helper()
	return o.check(want, says, func(e *rollout.Engine) (*journal.Journal, error) { return e.Resume(o.T.Context(), j.ID) })
}

// Approve is Resume for a rollout that waits for approval.
func (o Operator) Approve(j *journal.Journal, want journal.Status, says ...string) *journal.Journal {
	o.T.Helper()
	return o.check(want, says, func(e *rollout.Engine) (*journal.Journal, error) { return e.Approve(o.T.Context(), j.ID) })
}

// Colleague is someone at another machine, who gives no flags.
func (o Operator) Colleague(name string) Operator {
	return Operator{T: o.T, AWS: o.AWS, Poll: o.Poll, Name: name}
}

// During is Run, while someone else acts from a while after a step has begun. It returns when both have ended.
func (o Operator) During(
	request func() rollout.Request, step string, after time.Duration, act func(*journal.Journal), want journal.Status, says ...string,
) *journal.Journal {
	o.T.Helper()
	var acting sync.WaitGroup
	acted := false
	o.Tell = func(e journal.Event) {
		if e.Kind == journal.StepBegan && e.Journal.Steps[e.Step].Name == step && !acted {
			acted = true
			running := &journal.Journal{ID: e.Journal.ID}
			acting.Go(func() {
				time.Sleep(after)
				act(running)
			})
		}
	}
	defer acting.Wait()
	j := o.Run(request, want, says...)
	if !acted {
		o.T.Fatalf("the step %s never began", step)
	}
	return j
}

// Abort is Resume for an undo.
func (o Operator) Abort(j *journal.Journal, want journal.Status, says ...string) *journal.Journal {
	o.T.Helper()
	return o.check(want, says, func(e *rollout.Engine) (*journal.Journal, error) { return e.Abort(o.T.Context(), j.ID) })
}

// Leave closes an unfinished rollout as it stands.
func (o Operator) Leave(j *journal.Journal, says ...string) {
	o.T.Helper()
	o.check(journal.Abandoned, says, func(e *rollout.Engine) (*journal.Journal, error) { return e.Abandon(o.T.Context(), j.ID) })
}

// Cancel starts a request and stops it, as SIGTERM would, when the named step begins.
func (o Operator) Cancel(request func() rollout.Request, step string) *journal.Journal {
	o.T.Helper()
	ctx, cancel := context.WithCancel(o.T.Context())
	defer cancel()
	return o.interrupted(ctx, request, func(event journal.Event) {
		if event.Kind == journal.StepBegan && event.Journal.Steps[event.Step].Name == step {
			cancel()
		}
	})
}

// CancelAfter is Cancel, a while after the first call of an operation.
func (o Operator) CancelAfter(request func() rollout.Request, sb *sandbox.Sandbox, operation string, wait time.Duration) *journal.Journal {
	o.T.Helper()
	ctx, cancel := context.WithCancel(o.T.Context())
	defer cancel()
	After(sb, operation, func() { time.AfterFunc(wait, cancel) })
	return o.interrupted(ctx, request, nil)
}

func (o Operator) interrupted(ctx context.Context, request func() rollout.Request, tell func(journal.Event)) *journal.Journal {
	o.T.Helper()
	j, err := o.engine(tell).Start(ctx, request())
	if j == nil || j.Status != journal.Interrupted {
		o.T.Fatalf("it was not interrupted: %v", err)
	}
	return j
}

func (o Operator) check(want journal.Status, says []string, act func(*rollout.Engine) (*journal.Journal, error)) *journal.Journal {
	o.T.Helper()
	var (
		said   []string
		saying sync.Mutex
	)
	j, err := act(o.engine(func(event journal.Event) {
		saying.Lock()
		defer saying.Unlock()
		said = append(said, event.Text)
		if o.Tell != nil {
			o.Tell(event)
		}
	}))
	if j == nil {
		j = &journal.Journal{}
	}
	said = slices.Concat(said, []string{j.Reason, j.Lasting}, j.Notes, j.Warnings, j.Leftovers)
	if err != nil {
		said = append(said, cloud.Explain(err))
	}
	if failure, began := errors.AsType[*journal.Error](err); began {
		said = append(said, failure.Log.Title, strings.Join(failure.Log.Lines, "\n"))
	}
	all := strings.Join(said, "\n")
	overruled := j.StoppedBy != "" && j.Operator == cmp.Or(o.Name, "operator") && j.StoppedBy != j.Operator
	if mustPass := want == journal.Succeeded || want == journal.Unneeded || (want == journal.Aborted && !overruled); j.Status != want ||
		(err != nil && mustPass) || (err == nil && overruled) {
		o.T.Fatalf("it is %q, want %q:\n%s", j.Status, want, all)
	}
	for _, words := range says {
		if !strings.Contains(all, words) {
			o.T.Errorf("want %q in:\n%s", words, all)
		}
	}
	return j
}
