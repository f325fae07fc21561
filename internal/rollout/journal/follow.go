package journal

import (
	"context"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/pace"
)

// Follow tells of a rollout's progress as its journal shows it, until it ends or stops.
// It only reads. The error is nil only if the rollout succeeded.
func (h History) Follow(ctx context.Context, j *Journal, poll time.Duration, tell func(Event)) (*Journal, error) {
	tell(Event{Kind: Opened, Target: j.Target, Journal: j, Step: -1, Followed: true})
	told, checked := &Journal{Steps: make([]StepRecord, len(j.Steps))}, time.Time{}
	for {
		for _, e := range news(told, j) {
			tell(e)
		}
		if j.Status != Running {
			return j, j.outcome()
		}
		if err := pace.Sleep(ctx, poll); err != nil {
			return nil, err
		}
		next, err := h.Get(ctx, j.ID)
		if err == nil && next.Writes == j.Writes && time.Since(checked) > LeaseTTL {
			err, checked = h.ShowInterrupted(ctx, next), time.Now()
		}
		switch told = j; {
		case err == nil:
			j = next
		case !cloud.Transient(err):
			return nil, err
		}
	}
}

// news returns the events that lead from one version of a journal to a later one.
func news(was, is *Journal) (events []Event) {
	add := func(kind EventKind, step int, words string) {
		events = append(events, Event{Kind: kind, Target: is.Target, Journal: is, Step: step, Text: words, Followed: true})
	}
	for _, entry := range is.Log {
		if !slices.Contains(was.Log, entry) {
			add(Shown, -1, entry.Text)
		}
	}
	if is.Cause != "" && was.Cause == "" {
		add(UndoBegan, -1, is.Cause)
	}
	if is.Status == Running && is.Phase == AwaitingApproval && was.Phase != AwaitingApproval {
		add(AwaitsApproval, -1, "")
	}
	for i, s := range is.Steps[:min(len(is.Steps), len(was.Steps))] {
		before := was.Steps[i]
		moved := s.State != before.State && s.State != Pending
		if moved && (!before.State.HadEffect() || s.State == Undone) {
			add(StepBegan, i, s.Says)
		}
		if moved && s.State != Begun {
			add(StepEnded, i, "")
		}
		if s.State == Begun && s.Baked != before.Baked {
			add(Waiting, i, Baking(is.Safeguards.Bake-s.Baked))
		}
	}
	return events
}
