package rollout

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/caller"
	"rollcall/internal/rollout/journal"
)

// Goal is a state that a caller declares, as Terraform does, in place of giving a command.
type Goal interface {
	// Names refuses what is wrong in itself, and returns the names that may be ARNs. It makes no call.
	Names() ([]cloud.Name, error)
	// Target is that of its rollouts' journals. Names must have passed.
	Target() string
	// Compare only reads. It may keep in the goal what it has seen, for its caller.
	Compare(context.Context, *Session) (Comparison, error)
}

// Comparison is how a target stands against a Goal.
type Comparison struct {
	// Version is what the goal's names resolve to now, such as its digests.
	Version string
	Serves  string
	// Differs says how the target falls short, or is "".
	Differs string
	// Bad says why history speaks against shipping the goal, or is "".
	Bad string
	// Unsettled says what must end before a rollout can begin, or is "".
	Unsettled string
	// Notes are what the comparison could not tell, or what may not be meant.
	Notes []string
	// Requests returns what it takes to reach the goal, in order.
	Requests func(Terms) []Request
}

// Terms are what a goal's requests may do.
type Terms struct {
	// Withhold says that the goal's version must not be shipped, and Force that it must be, even if it serves.
	Withhold, Force bool
}

// Declaration is a Goal, and how it has changed since it was last reached.
type Declaration struct {
	Goal Goal
	// Inputs is all that was declared, in any fixed form.
	Inputs string
	// Changed says that a person has since asked for a version anew, and Forced that they want a rollout regardless.
	Changed, Forced bool
	// Timeout bounds the wait for the target to settle. Zero means DefaultTimeout.
	Timeout time.Duration
}

// Assessment is what a Declaration calls for.
type Assessment struct {
	Target string
	Comparison
	// Unfinished is the target's rollout that has not ended, and Last the newest that has served. Either may be nil.
	Unfinished, Last *journal.Journal
	// Failed is the last attempt, if that was at this very declaration, and proved it bad.
	Failed *journal.Journal
	Terms

	attempt string
	// settled is when reads show all that the target's rollouts wrote.
	settled time.Time
}

// Pending reports whether Apply has something to do, though the declaration has not changed.
func (a Assessment) Pending() bool {
	return a.Unfinished != nil || a.Differs != "" && !a.Withhold && a.Failed == nil
}

// Refusal says why the goal's version gets no new attempt, or returns "".
func (a Assessment) Refusal() string {
	switch {
	case a.Failed != nil:
		return fmt.Sprintf("it failed in rollout %s (%s)", a.Failed.ID, a.Failed.Blame)
	case a.Withhold:
		return a.Bad
	}
	return ""
}

// Assess writes nothing anywhere.
func (e *Engine) Assess(ctx context.Context, d Declaration) (Assessment, error) {
	s := e.newSession()
	defer s.close()
	names, err := d.Goal.Names()
	if err == nil {
		err = caller.Check(ctx, s.aws, names...)
	}
	if err != nil {
		return Assessment{}, err
	}
	c, err := d.Goal.Compare(ctx, s)
	if err != nil {
		return Assessment{}, err
	}
	history, _, err := e.History().List(ctx, d.Goal.Target()) // a rollout refuses a damaged journal if that matters
	return d.judge(c, history), err
}

// judge takes the target's history, newest first.
func (d Declaration) judge(c Comparison, history []*journal.Journal) Assessment {
	newest := func(match func(*journal.Journal) bool) *journal.Journal {
		if i := slices.IndexFunc(history, match); i >= 0 {
			return history[i]
		}
		return nil
	}
	a := Assessment{
		Target: d.Goal.Target(), Comparison: c, attempt: fmt.Sprintf("%.8x", sha256.Sum256([]byte(d.Inputs+"\n"+c.Version))),
		Unfinished: newest(func(j *journal.Journal) bool { return !j.Status.Finished() }),
		Last:       newest(func(j *journal.Journal) bool { return j.Status == journal.Succeeded }),
	}
	if len(history) > 0 {
		a.settled = history[0].Settled
	}
	// A rollout that the command line finished has reached the goal, though its caller has yet to hear of that.
	reached := false
	tried := newest(func(j *journal.Journal) bool {
		return j.Attempt != "" && (j.Status == journal.Succeeded || j.Status.Finished() && j.Blame != "")
	})
	if tried != nil && tried.Attempt == a.attempt {
		if reached = tried.Status == journal.Succeeded; !reached && (c.Differs != "" || a.Last == nil || a.Last.ID < tried.ID) {
			a.Failed = tried
		}
	}
	a.Withhold = c.Differs != "" && c.Bad != "" && (!d.Changed || reached)
	a.Force = d.Forced && !reached
	return a
}
