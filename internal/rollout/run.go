package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/alarms"
	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
)

const (
	// outagePatience is how long a step is retried through errors that may pass.
	outagePatience              = 3 * time.Minute
	maxLog, maxEntry, maxReason = 100, 1000, 4000
	maxDetails, maxDetail       = 15, 400
	// maxJournal stays under DynamoDB's 400 KB. A new rollout must leave reserve free, for its reasons and its log.
	maxJournal, reserve = 390 << 10, 30 << 10
)

// Run is a rollout under way, as its steps see it.
type Run struct {
	session *Session
	locks   *locks
	journal *journal.Journal
	work    Work
	step    int
	// opened is when this process took it up.
	opened time.Time
	// settled is when reads show all that was written before an undo began.
	settled time.Time
	// stored is the record as the table holds it, and unconfirmed a later version whose write had no reply.
	stored, unconfirmed string
	waiting             string
	alarms              *alarms.Client
	// alarmsDue is when the alarms are to be read again, and blindAt when they last could not be.
	alarmsDue, blindAt time.Time
	// orders are all that this process knows of, and own those that it has given itself.
	orders, own journal.Orders
	// inStage says that the present step is behind the first commit point, in a stage that can still be undone.
	inStage bool
	// superseded says that it is to end at such a stage.
	superseded bool
	// excerpt is nil unless a log explains its failure.
	excerpt *excerpt
}

// ID is the rollout's id.
func (r *Run) ID() string { return r.journal.ID }

// Started is when the rollout first began.
func (r *Run) Started() time.Time { return r.journal.Started }

// Declared reports whether Terraform began the rollout.
func (r *Run) Declared() bool { return r.journal.Owner == journal.Terraform }

func (s *Session) newRun(ls *locks, j *journal.Journal, work Work) *Run {
	return &Run{session: s, locks: ls, journal: j, work: work, step: -1, opened: now()}
}

// journalError is a failure to write the journal. Without one nothing may be
// done, not even an undo.
type journalError struct{ error }

func (e journalError) Unwrap() error { return e.error }

// Save stores the work's state. Call it between deciding on something that an
// undo must know of and doing it.
func (r *Run) Save() error {
	// An interrupt must not cost the record of what was just done.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.locks.ctx), journal.LeaseTTL)
	defer cancel()
	var err error
	if r.work != nil {
		if r.journal.State, err = json.Marshal(r.work); err != nil {
			return journalError{err}
		}
	}
	r.journal.Writes++
	body, err := r.journal.Encode()
	for len(body) > maxJournal && len(r.journal.Log) > 0 {
		r.journal.Log = r.journal.Log[1:]
		body, err = r.journal.Encode()
	}
	for retry := (pace.Backoff{Min: 200 * time.Millisecond, Max: 2 * time.Second}); err == nil; {
		if err = r.write(ctx, string(body)); !cloud.Transient(err) || pace.Sleep(ctx, retry.Next()) != nil {
			break
		}
		err = nil
	}
	if err != nil {
		return journalError{fmt.Errorf("write the journal: %w", err)}
	}
	return nil
}

// write is a compare-and-swap, so a process that has lost its leases without
// knowing it cannot write over its successor.
func (r *Run) write(ctx context.Context, body string) error {
	if err := r.locks.check(); err != nil {
		return err
	}
	change := store.Change{Key: journal.Key(r.journal.ID), Part: store.Body, Old: r.stored, New: body}
	found, err := r.session.engine.table.Swap(ctx, change)
	if errors.Is(err, store.ErrConflict) && r.unconfirmed != "" && found.Body == r.unconfirmed {
		change.Old = r.unconfirmed
		found, err = r.session.engine.table.Swap(ctx, change)
	}
	if err != nil {
		r.unconfirmed = body
		return err
	}
	r.stored, r.unconfirmed, r.orders = body, "", r.orders.With(journal.OrdersOf(found))
	return nil
}

// Record shows a line, and stores it in the rollout's history.
func (r *Run) Record(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !slices.ContainsFunc(r.journal.Log, func(e journal.Entry) bool { return e.Text == text.Head(note, maxEntry) }) {
		r.log(note)
		r.Show(note)
	}
}

// Show shows a line, and does not store it.
func (r *Run) Show(line string) { r.tell(journal.Shown, line) }

// ShowWaiting shows what the step is busy with, in place of what it showed before. It is not stored.
func (r *Run) ShowWaiting(waiting string) {
	if waiting != r.waiting {
		r.waiting = waiting
		r.tell(journal.Waiting, waiting)
	}
}

func (r *Run) log(line string) {
	j := r.journal
	j.Log = append(j.Log, journal.Entry{At: now(), Text: text.Head(line, maxEntry)})
	j.Log = j.Log[max(len(j.Log)-maxLog, 0):]
}

func (r *Run) tell(kind journal.EventKind, words string) {
	r.session.tell(journal.Event{Kind: kind, Journal: r.journal, Step: r.step, Text: words})
}
