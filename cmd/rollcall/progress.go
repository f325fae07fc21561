package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"rollcall/internal/rollout/journal"
)

// watchRollout returns a listener that shows progress on stderr, until stop.
func (a *app) watchRollout() (tell func(journal.Event), stop func()) {
	if _, _, err := a.progressScreen(); err != nil {
		return a.logEvent, func() {}
	}
	b := &board{out: a.stderr, display: func() display { return a.display(a.progressScreen) }, step: -1}
	done := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				b.update(func() {})
			case <-done:
				return
			}
		}
	})
	return b.tell, func() {
		close(done)
		ticking.Wait()
		b.update(func() { b.waiting, b.step = "", -1 })
	}
}

// logEvent prints progress for a pipeline's log.
func (a *app) logEvent(e journal.Event) {
	var lines []line
	switch e.Kind {
	case journal.Opened:
		lines = openingLines(e.Journal)
	case journal.StepBegan:
		lines = verbatim(fmt.Sprintf("[%d/%d] %s", e.Step+1, len(e.Journal.Steps), e.Text))
	case journal.StepEnded:
		lines = verbatim(fmt.Sprintf("[%d/%d] %s", e.Step+1, len(e.Journal.Steps), stepOutcome(e.Journal.Steps[e.Step])))
	case journal.UndoBegan:
		lines = verbatim("      " + undoWords(e.Journal))
	case journal.AwaitsApproval:
		lines = verbatim("      " + approvalWords(e.Journal))
	case journal.Stopped, journal.Ended: // the command's result says how
	case journal.Waiting, journal.Shown:
		if e.Text != "" {
			lines = verbatim("      " + e.Text)
		}
	}
	for _, l := range lines {
		a.progress(time.Now().UTC().Format(time.TimeOnly) + " " + l.text)
	}
}

func approvalWords(j *journal.Journal) string { return "it waits for approval: " + j.NextMoves() }

// undoWords names only the step that failed. The cause is printed once, at the end.
func undoWords(j *journal.Journal) string {
	if step, _, _ := strings.Cut(j.Cause, ":"); j.Phase == journal.Failing || (j.Phase == journal.UndoingStage && !j.RolledBack) {
		return "the step " + step + " failed, so undoing"
	}
	return "undoing: " + j.Cause
}

// board is a list of steps that is redrawn in place. Lines worth keeping scroll
// away above it.
type board struct {
	out     io.Writer
	display func() display

	mu             sync.Mutex
	steps          []journal.StepRecord
	step           int // the one under way, or -1
	since          time.Time
	doing, waiting string
	keep           []line
	drawn          int
}

func (b *board) tell(e journal.Event) {
	b.update(func() {
		if e.Journal != nil {
			b.steps = slices.Clone(e.Journal.Steps)
		}
		switch e.Kind {
		case journal.Opened:
			b.keep, b.waiting = openingLines(e.Journal), ""
		case journal.StepBegan:
			b.step, b.since, b.doing, b.waiting = e.Step, time.Now(), e.Text, ""
		case journal.StepEnded:
			b.step, b.waiting = -1, ""
		case journal.Waiting:
			b.waiting = e.Text
		case journal.Shown:
			b.keep = []line{prose(plain, "%s", e.Text)}
		case journal.UndoBegan:
			b.keep = []line{prose(caution, "%s", undoWords(e.Journal))}
		case journal.AwaitsApproval:
			b.keep = []line{prose(caution, "%s", approvalWords(e.Journal))}
		case journal.Stopped, journal.Ended:
			b.step, b.waiting = -1, ""
		}
	})
}

// update applies a change and redraws, in one write so that nothing flickers.
func (b *board) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	var frame strings.Builder
	if b.drawn > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", b.drawn) // up to its first line, and erase from there
	}
	d := b.display()
	lines := b.fitted(d.height)
	_ = d.print(&frame, slices.Concat(b.keep, lines)...) // a Builder cannot fail
	_, _ = io.WriteString(b.out, frame.String())         // nor may a closed terminal stop a rollout
	b.keep, b.drawn = nil, len(lines)
}

// fitted cuts the list to the screen, around the step under way: the cursor
// cannot go back over lines that have wrapped or scrolled off.
func (b *board) fitted(height int) []line {
	lines := b.lines()
	if room := max(height-1, 1); len(lines) > room {
		first := min(max(b.step-room/2, 0), len(lines)-room)
		lines = lines[first : first+room]
	}
	for i := range lines {
		lines[i].fit = cut
	}
	return lines
}

func (b *board) lines() (lines []line) {
	var waiting []line
	if b.waiting != "" {
		waiting = verbatim(strings.Repeat(" ", 20) + b.waiting)
	}
	for i, s := range b.steps {
		if i == b.step {
			lines = append(append(lines, stepLine(heading, "now", elapsed(b.since, time.Now()), b.doing)), waiting...)
		} else {
			lines = append(lines, recordLine(s))
		}
	}
	if b.step < 0 && b.waiting != "" {
		lines = append(lines, line{text: b.waiting})
	}
	return lines
}
