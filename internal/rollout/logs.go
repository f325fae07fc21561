package rollout

import (
	"context"
	"sync/atomic"
	"time"

	"rollcall/internal/pace"
	"rollcall/internal/rollout/journal"
)

// Logs are read beside the steps, so that a slow or refused read holds nothing up.

const (
	// LogLag is how late a line may reach CloudWatch Logs.
	LogLag = 10 * time.Second
	// firstExcerptWithin is how long after a failure its report may wait for the log. Nearly every undo takes longer.
	firstExcerptWithin = time.Second
)

// ShowsLogs reports whether containers' logs may be shown.
func (r *Run) ShowsLogs() bool { return !r.journal.NoLogs }

// Background runs a reader until it returns, or the engine's call does. It must not touch a Run.
func (s *Session) Background(read func(context.Context)) {
	s.readers.Go(func() { read(s.lifetime) })
}

// Show shows a line from such a reader. It is not stored.
func (s *Session) Show(line string) { s.tell(journal.Event{Kind: journal.Shown, Step: -1, Text: line}) }

// excerpt is the log of a failure, as far as it has been read.
type excerpt struct {
	latest atomic.Pointer[journal.Excerpt]
	// first ends when there is one, or when it is no longer waited for.
	first context.Context
}

// ExplainWith adds a log to the report of the failure that the step is about to return. It is read again while lines may still arrive.
func (r *Run) ExplainWith(read func(context.Context) journal.Excerpt) {
	s := r.session
	first, done := context.WithTimeout(s.lifetime, s.scaled(firstExcerptWithin))
	e := &excerpt{first: first}
	r.excerpt = e
	s.Background(func(ctx context.Context) {
		for complete := time.Now().Add(s.scaled(LogLag)); ; {
			last := !time.Now().Before(complete)
			if found := read(ctx); found.Lines != nil || e.latest.Load() == nil {
				e.latest.Store(&found)
			}
			if done(); last || pace.Sleep(ctx, s.Poll()) != nil {
				return
			}
		}
	})
}

// failure is the journal's, with any log that explains it.
func (r *Run) failure(cause error, why string) error {
	failure := r.journal.Failure(cause, why)
	if r.excerpt != nil {
		<-r.excerpt.first.Done()
		if log := r.excerpt.latest.Load(); log != nil {
			failure.Log = *log
		}
	}
	return failure
}
