package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fatih/color"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

const stampLayout = "2006-01-02 15:04:05Z"

func stamp(t time.Time) string { return t.UTC().Format(stampLayout) }

func statusTone(s journal.Status) color.Attribute {
	switch s {
	case journal.Succeeded:
		return good
	case journal.Failed:
		return bad
	case journal.Paused, journal.Interrupted, journal.Abandoned:
		return caution
	default:
		return plain
	}
}

// resultLines words how a command left a rollout. The reason for a failure is
// in the command's error.
func resultLines(j *journal.Journal) []line {
	switch j.Status {
	case journal.Unneeded:
		return append([]line{prose(plain, "Nothing to do: %s", j.Reason)}, noteLines(j.Summary)...)
	case journal.Planned:
		return planLines(j)
	}
	after := ""
	if !j.Ended.IsZero() {
		after = " after " + elapsed(j.Started, j.Ended)
	}
	result := prose(statusTone(j.Status), "Rollout %s (%s %s): %s%s.", j.ID, j.Kind, j.Target, j.Status, after)
	lines := []line{result}
	if j.StoppedBy != "" && j.Blame != "" && j.Change.Rejectable() && j.Status.Finished() {
		lines = append(lines, prose(plain, "Its version is rejected: %s. Serving now: %s", j.Blame, cmp.Or(j.Serves, "not known")))
	}
	if j.StoppedBy != "" && j.Lasting != "" { // whoever has stopped it gets no error
		lines = append(lines, prose(caution, "Note: %s", j.Lasting))
	}
	return append(lines, leftoverLines(j)...)
}

// leftoverLines lists what is, or would be, for a person to tidy.
func leftoverLines(j *journal.Journal) []line {
	if len(j.Leftovers) == 0 || j.Status == journal.Interrupted || (j.Phase == journal.AwaitingApproval && !j.Status.Finished()) {
		return nil
	}
	lines := verbatim("Left to tidy:")
	if j.Status == journal.Paused {
		lines = verbatim(usage.Leave(j.ID) + " would leave this to tidy:")
	}
	for _, left := range j.Leftovers {
		lines = append(lines, prose(plain, "  - %s", left))
	}
	return lines
}

func planLines(j *journal.Journal) []line {
	lines := []line{prose(heading, "Plan: %s %s", j.Kind, j.Target)}
	lines = slices.Concat(lines, summaryLines(j), field(plain, "note", j.Reason), verbatim(""))
	for i, s := range j.Steps {
		step := line{text: fmt.Sprintf("  %2d. %s", i+1, s.Says), fit: wrap, hang: 6}
		if s.State != journal.Pending {
			step.text += " (" + string(s.State) + ")"
		}
		lines = append(lines, step)
		if s.Commit {
			lines = append(lines, prose(caution, "      -- commit point: after this, nothing is undone --"))
		}
	}
	return append(lines, verbatim("", "This was a dry run: nothing was changed.")...)
}

func openingLines(j *journal.Journal) []line {
	return append([]line{prose(heading, "Rollout %s: %s %s", j.ID, j.Kind, j.Target)}, summaryLines(j)...)
}

func summaryLines(j *journal.Journal) []line {
	return slices.Concat(field(plain, "from", j.From), field(plain, "to", j.To), noteLines(j.Summary))
}

// noteLines puts the warnings last, where they are read.
func noteLines(s journal.Summary) (lines []line) {
	for _, note := range s.Notes {
		lines = append(lines, field(plain, "note", note)...)
	}
	for _, risk := range s.Warnings {
		lines = append(lines, field(caution, "warning:", risk)...)
	}
	return lines
}

// nextMoves is "" for a rollout that needs nobody.
func nextMoves(j *journal.Journal) string {
	if j.Status.Finished() || (j.Status == journal.Running && j.Phase != journal.AwaitingApproval) {
		return ""
	}
	return j.NextMoves()
}

// journalLines is all that history knows of a rollout.
func journalLines(j *journal.Journal) []line {
	lines := openingLines(j)
	add := func(name string, values ...string) { lines = append(lines, field(plain, name, values...)...) }
	add("by", j.Operator)
	add("job", j.URL)
	add("commit", j.Commit)
	add("started", stamp(j.Started))
	if !j.Ended.IsZero() {
		add("ended", stamp(j.Ended)+", after "+elapsed(j.Started, j.Ended))
	}
	lines = append(lines, field(statusTone(j.Status), "status", string(j.Status))...)
	add("reason", j.Reason)
	add("detail", j.Details...)
	add("note", j.Lasting)
	add("serving", j.Serves)
	if !j.Status.Finished() {
		add("undoing", j.Cause)
		for _, r := range j.Resources {
			add("holds", string(r))
		}
	}
	add("next", nextMoves(j))
	lines = append(append(lines, leftoverLines(j)...), line{})
	for _, s := range j.Steps {
		lines = append(lines, recordLine(s))
	}
	if len(j.Log) > 0 {
		lines = append(lines, line{})
	}
	for _, entry := range j.Log {
		lines = append(lines, prose(aside, "  %s  %s", stamp(entry.At), entry.Text))
	}
	return lines
}

func recordLine(s journal.StepRecord) line {
	switch s.State {
	case journal.Done:
		return stepLine(good, string(s.State), elapsed(s.Started, s.Ended), s.Says)
	case journal.Pending:
		return stepLine(aside, string(s.State), "", s.Says)
	default:
		return stepLine(caution, string(s.State), "", s.Says)
	}
}

func stepLine(tone color.Attribute, state, took, says string) line {
	return line{fmt.Sprintf("  %-7s %6s  %s", state, took, says), tone, wrap, 18}
}

func stepOutcome(s journal.StepRecord) string {
	if s.State == journal.Done {
		return "done in " + elapsed(s.Started, s.Ended)
	}
	return string(s.State)
}

// elapsed is never negative, though the two times may come from different machines.
func elapsed(from, to time.Time) string { return max(to.Sub(from), 0).Round(time.Second).String() }
