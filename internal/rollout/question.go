package rollout

import (
	"context"
	"fmt"
	"time"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Question is why a person may not have meant a rollout. The zero Question asks nothing.
type Question struct {
	Text string
	// Insists says that the answer is no, where there is nobody to ask.
	Insists bool
}

// soonAfter is how long a rollback or an undo makes a further rollback more likely a slip than a choice.
const soonAfter = 15 * time.Minute

// FurtherBack returns the Question for a rollback that follows hard on another, an undo or a revert. Whoever is
// paged for a release does not know that it has been taken back already, and would take back the good one.
func FurtherBack(target string, r *record.Record, serves record.Version) Question {
	const so = "%s ago, so this goes one release further back"
	ago := func(t time.Time) time.Duration { return max(time.Since(t), 0).Round(time.Second) }
	switch undone, last := r.Undone, r.Last; {
	case !r.LastIs(serves):
	case ago(undone.Ended) <= soonAfter:
		return Question{fmt.Sprintf("rollout %s of %s was undone "+so, undone.Rollout, target, ago(undone.Ended)), true}
	case last.Direction == record.Back && ago(last.Ended) <= soonAfter:
		return Question{fmt.Sprintf("%s took %s back to an earlier release "+so, last.Operator, target, ago(last.Ended)), true}
	case last.Direction == record.Rollback && ago(last.Ended) <= soonAfter:
		return Question{Text: fmt.Sprintf("%s rolled %s back "+so, last.Operator, target, ago(last.Ended))}
	}
	return Question{}
}

func (l *loop) confirm(ctx context.Context, q Question, j *journal.Journal) error {
	ask := l.engine.opts.Ask
	if ask == nil || q.Text == "" {
		return nil
	}
	if q.Text += fmt.Sprintf(", from %s to %s", j.From, j.To); ask(ctx, q) {
		return nil
	}
	return Decline(fmt.Sprintf("%s. That was not confirmed: if you mean it, add %s", q.Text, usage.Yes))
}
