package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

// watchRollout returns a listener that shows progress on stderr, until stop.
func (a *app) watchRollout() (tell func(rollout.Event), stop func()) {
	if _, _, err := a.progressScreen(); err != nil {
		return a.logEvent, func() {}
	}
	b := &board{out: a.stderr, size: a.progressScreen, step: -1}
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
func (a *app) logEvent(e rollout.Event) {
	var lines []string
	switch e.Kind {
	case rollout.Opened:
		lines = openingLines(e.Journal)
	case rollout.StepBegan:
		lines = []string{fmt.Sprintf("[%d/%d] %s", e.Step+1, len(e.Journal.Steps), e.Text)}
	case rollout.StepEnded:
		lines = []string{fmt.Sprintf("[%d/%d] %s", e.Step+1, len(e.Journal.Steps), stepOutcome(e.Journal.Steps[e.Step]))}
	case rollout.UndoBegan:
		lines = []string{"      " + undoLine(e)}
	case rollout.Stopped, rollout.Ended: // the command's result says how
	case rollout.Waiting, rollout.Shown:
		if e.Text != "" {
			lines = []string{"      " + e.Text}
		}
	}
	for _, line := range lines {
		a.progress(time.Now().UTC().Format(time.TimeOnly) + " " + line)
	}
}

func undoLine(e rollout.Event) string {
	if e.Journal.Undoing == rollout.Failed {
		return "failed, so undoing: " + e.Text
	}
	return "undoing: " + e.Text
}

func openingLines(j *rollout.Journal) []string {
	return append([]string{"Rollout " + j.ID + ": " + j.Kind + " " + j.Target}, summaryLines(j)...)
}

// board is a list of steps that is redrawn in place. Lines worth keeping scroll
// away above it.
type board struct {
	out  io.Writer
	size func() (width, height int, err error)

	mu             sync.Mutex
	steps          []rollout.StepRecord
	step           int // the one under way, or -1
	since          time.Time
	doing, waiting string
	keep           []string
	drawn          int
}

func (b *board) tell(e rollout.Event) {
	b.update(func() {
		if e.Journal != nil {
			b.steps = slices.Clone(e.Journal.Steps)
		}
		switch e.Kind {
		case rollout.Opened:
			b.keep, b.waiting = openingLines(e.Journal), ""
		case rollout.StepBegan:
			b.step, b.since, b.doing, b.waiting = e.Step, time.Now(), e.Text, ""
		case rollout.StepEnded:
			b.step, b.waiting = -1, ""
		case rollout.Waiting:
			b.waiting = e.Text
		case rollout.Shown:
			b.keep = []string{e.Text}
		case rollout.UndoBegan:
			b.keep = []string{undoLine(e)}
		case rollout.Stopped, rollout.Ended:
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
	lines := b.fitted()
	_ = printLines(&frame, slices.Concat(b.keep, lines)...) // a Builder cannot fail
	_, _ = io.WriteString(b.out, frame.String())            // nor may a closed terminal stop a rollout
	b.keep, b.drawn = nil, len(lines)
}

// fitted cuts the list to the screen, around the step under way: the cursor
// cannot go back over lines that have wrapped or scrolled off.
func (b *board) fitted() []string {
	width, height, err := b.size()
	if err != nil || width < 2 || height < 2 {
		width, height = 80, 24
	}
	lines := b.lines()
	if room := height - 1; len(lines) > room {
		first := min(max(b.step-room/2, 0), len(lines)-room)
		lines = lines[first : first+room]
	}
	for i, line := range lines {
		lines[i] = text.Head(text.Line(line), width-1)
	}
	return lines
}

func (b *board) lines() []string {
	var lines, waiting []string
	if b.waiting != "" {
		waiting = []string{strings.Repeat(" ", 20) + b.waiting}
	}
	for i, s := range b.steps {
		if i == b.step {
			lines = append(append(lines, stepLine("now", elapsed(b.since, time.Now()), b.doing)), waiting...)
		} else {
			lines = append(lines, recordLine(s))
		}
	}
	if b.step < 0 && b.waiting != "" {
		lines = append(lines, b.waiting)
	}
	return lines
}
