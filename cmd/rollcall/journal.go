package main

import (
	"fmt"
	"time"

	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

const stampLayout = "2006-01-02 15:04:05Z"

// resultLines words how a command left a rollout. The reason for a failure is
// in the command's error.
func resultLines(j *rollout.Journal) []string {
	switch j.Status {
	case rollout.Unneeded:
		return append([]string{"Nothing to do: " + j.Reason}, field("note", j.Notes...)...)
	case rollout.Planned:
		return planLines(j)
	}
	line := fmt.Sprintf("Rollout %s (%s %s): %s", j.ID, j.Kind, j.Target, j.Status)
	if !j.Ended.IsZero() {
		line += " after " + elapsed(j.Started, j.Ended)
	}
	return append([]string{line + "."}, leftoverLines(j)...)
}

// leftoverLines lists what is, or would be, for a person to tidy.
func leftoverLines(j *rollout.Journal) []string {
	if len(j.Leftovers) == 0 || j.Status == rollout.Interrupted {
		return nil
	}
	lines := []string{"Left to tidy:"}
	if j.Status == rollout.Paused {
		lines = []string{usage.Leave(j.ID) + " would leave this to tidy:"}
	}
	for _, left := range j.Leftovers {
		lines = append(lines, "  - "+left)
	}
	return lines
}

func planLines(j *rollout.Journal) []string {
	lines := append([]string{"Plan: " + j.Kind + " " + j.Target}, summaryLines(j)...)
	lines = append(append(lines, field("note", j.Reason)...), "")
	for i, s := range j.Steps {
		line := fmt.Sprintf("  %2d. %s", i+1, s.Says)
		if s.State != rollout.Pending {
			line += " (" + string(s.State) + ")"
		}
		lines = append(lines, line)
		if s.Commit {
			lines = append(lines, "      -- commit point: after this, nothing is undone --")
		}
	}
	return append(lines, "", "This was a dry run: nothing was changed.")
}

func summaryLines(j *rollout.Journal) []string {
	return append(append(field("from", j.From), field("to", j.To)...), field("note", j.Notes...)...)
}

// journalLines is all that history knows of a rollout.
func journalLines(j *rollout.Journal) []string {
	lines := openingLines(j)
	add := func(name string, values ...string) { lines = append(lines, field(name, values...)...) }
	add("by", j.Operator)
	add("started", j.Started.UTC().Format(stampLayout))
	if !j.Ended.IsZero() {
		add("ended", j.Ended.UTC().Format(stampLayout)+", after "+elapsed(j.Started, j.Ended))
	}
	add("status", string(j.Status))
	add("reason", j.Reason)
	add("serving", j.Serves)
	if !j.Status.Finished() {
		add("undoing", j.Cause)
		for _, r := range j.Resources {
			add("holds", string(r))
		}
	}
	if !j.Status.Finished() && j.Status != rollout.Running {
		add("next", j.NextMoves())
	}
	lines = append(append(lines, leftoverLines(j)...), "")
	for _, s := range j.Steps {
		lines = append(lines, recordLine(s))
	}
	if len(j.Log) > 0 {
		lines = append(lines, "")
	}
	for _, entry := range j.Log {
		lines = append(lines, "  "+entry.At.UTC().Format(stampLayout)+"  "+entry.Text)
	}
	return lines
}

// field gives a labelled line for each value that is not empty.
func field(name string, values ...string) []string {
	var lines []string
	for _, v := range values {
		if v != "" {
			lines = append(lines, fmt.Sprintf("  %-8s %s", name, v))
		}
	}
	return lines
}

func recordLine(s rollout.StepRecord) string {
	took := ""
	if s.State == rollout.Done {
		took = elapsed(s.Started, s.Ended)
	}
	return stepLine(string(s.State), took, s.Says)
}

func stepLine(state, took, says string) string {
	return fmt.Sprintf("  %-7s %6s  %s", state, took, says)
}

func stepOutcome(s rollout.StepRecord) string {
	if s.State == rollout.Done {
		return "done in " + elapsed(s.Started, s.Ended)
	}
	return string(s.State)
}

// elapsed is never negative, though the two times may come from different machines.
func elapsed(from, to time.Time) string { return max(to.Sub(from), 0).Round(time.Second).String() }
