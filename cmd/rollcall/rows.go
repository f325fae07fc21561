package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/text"
)

// logLines is how much of a failed script's log is shown. JSON has all that was stored.
const logLines = 10

// row is one item of a listing.
type row struct {
	// key says what the row is about, and gist what is worth printing it again for.
	key, gist string
	lines     []string
}

func plainRow(key, line string) row { return row{key, line, []string{line}} }

func nodeRow(key, id string, s roster.NodeStatus) row {
	lines := []string{fmt.Sprintf("  %-19s  %-17s  %s", id, s.State, s.Reason)}
	if s.State != roster.Ready {
		lines = append(lines, failureLines(s.Failure)...)
	}
	if d := s.Drain; d != nil {
		for _, b := range d.Blockers {
			lines = append(lines, "      "+b.String())
		}
		if more := d.Left - len(d.Blockers); more > 0 {
			lines = append(lines, fmt.Sprintf("      and %d more, which the host's /status names", more))
		}
	}
	r := row{key, strings.Join(lines, "\n"), lines}
	if s.State == roster.Stale {
		r.gist = string(s.State) // its reason counts the seconds
	}
	return r
}

func failureLines(f roster.Failure) []string {
	if f == (roster.Failure{}) {
		return nil
	}
	where := f.Deployment + " failed at " + cmp.Or(f.Event, "an unknown event")
	if f.Script != "" {
		where += " in " + f.Script
	}
	if f.Message != "" {
		where += ": " + f.Message
	}
	lines := []string{"      " + where}
	log := slices.Collect(strings.Lines(f.LogTail))
	for _, line := range log[max(0, len(log)-logLines):] {
		lines = append(lines, "      | "+strings.TrimRight(line, "\r\n"))
	}
	return lines
}

func adviceRows(key string, all []advice.Advice) (rows []row) {
	for _, a := range all {
		lines := []string{"  " + a.Problem, "  fix: " + a.Fix, "    " + a.Command}
		rows = append(rows, row{key + "/" + a.Command, a.Problem, lines})
	}
	return rows
}

func allLines(rows []row) []string {
	var lines []string
	for _, r := range rows {
		lines = append(lines, r.lines...)
	}
	return lines
}

// changes remembers the gist of the last listing, by key.
type changes map[string]string

// since returns the rows that are new or differ, and remembers the listing.
func (c changes) since(rows []row) []row {
	changed := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return c[r.key] == r.gist })
	clear(c)
	for _, r := range rows {
		c[r.key] = r.gist
	}
	return changed
}

// columns lines cells up, whatever tabs and line breaks they hold.
func columns(rows [][]string) []string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for _, cell := range cells {
			fmt.Fprint(w, text.Line(cell), "\t")
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // a Builder cannot fail
	var lines []string
	for line := range strings.Lines(out.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}
