package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/text"
)

const (
	// logLines is how much of a failed script's log is shown. JSON has all that was stored.
	logLines = 10
	// namedInRow is how many of the nodes that a row folds it names.
	namedInRow = 3
)

// row is one item of a listing.
type row struct {
	// key says what the row is about, and gist what is worth printing it again for.
	key, gist string
	lines     []line
}

func rowOf(key string, lines ...line) row { return row{key, fmt.Sprint(lines), lines} }

// node is an instance in a listing.
type node struct {
	id string
	roster.NodeStatus
}

// needsPerson reports whether a node will stay as it is until someone acts.
func (n node) needsPerson() bool {
	if d := n.Drain; d != nil {
		return d.Stuck || slices.ContainsFunc(d.Blockers, roster.Blocker.Stuck)
	}
	return n.State.OutOfAttempts() || slices.Contains([]roster.State{
		roster.Refused, roster.NoRevision, roster.Stale, roster.Stopped, roster.Unreadable,
	}, n.State)
}

func (n node) tone() color.Attribute {
	switch {
	case n.State == roster.Ready:
		return good
	case n.needsPerson():
		return bad
	}
	return caution
}

// likeness is equal for the nodes that one row can stand for.
func (n node) likeness() string {
	if n.State == roster.Ready || n.State == roster.Stale { // their reasons differ only in a deployment's id, or in seconds
		return string(n.State)
	}
	return fmt.Sprint(n.State, n.Reason, where(n.Failure), blockerLines(n.Drain))
}

// fold gathers the nodes that are alike, with those that need a person first and the ready last.
func fold(nodes []node) [][]node {
	order := []color.Attribute{bad, caution, good}
	groups := text.Fold(nodes, node.likeness)
	slices.SortStableFunc(groups, func(a, b []node) int { return slices.Index(order, a[0].tone()) - slices.Index(order, b[0].tone()) })
	return groups
}

func idsOf(nodes []node) string {
	ids := make([]string, len(nodes))
	for i, n := range nodes {
		ids[i] = n.id
	}
	return text.Some(ids, namedInRow)
}

// nodesRow gives nodes that are alike a count, and explains their state.
func nodesRow(key string, alike []node) row {
	n := alike[0]
	lines := []line{{fmt.Sprintf("  %5d %s: %s", len(alike), n.State, idsOf(alike)), n.tone(), wrap, 8}}
	if d := n.Drain; d != nil && len(d.Blockers) > 0 {
		n.Reason = strings.Replace(n.Reason, "; "+d.Blockers[0].String(), "", 1) // it gets a line of its own
	}
	lines = append(lines, prose(plain, "        %s", n.Reason))
	if failed := where(n.Failure); failed != "" && n.State != roster.Ready {
		lines = append(lines, prose(plain, "        %s", failed))
	}
	gist := lines[0].text + n.likeness()
	return row{key + "/" + n.likeness(), gist, append(lines, blockerLines(n.Drain)...)}
}

func blockerLines(d *roster.Drain) (lines []line) {
	if d == nil {
		return nil
	}
	for _, b := range d.Blockers {
		lines = append(lines, prose(plain, "        %s", b))
	}
	if more := d.Left - len(d.Blockers); more > 0 {
		lines = append(lines, prose(plain, "        and %d more, which the host's /status names", more))
	}
	return lines
}

// where says where an install failed, or returns "".
func where(f roster.Failure) string {
	if f == (roster.Failure{}) {
		return ""
	}
	words := f.Deployment + " failed at " + cmp.Or(f.Event, "an unknown event")
	if f.Script != "" {
		words += " in " + f.Script
	}
	if f.Message != "" {
		words += ": " + f.Message
	}
	return words
}

// logRows shows the end of one log for each way in which installs or ready checks have failed.
func logRows(nodes []node, most int) (rows []row) {
	unready := slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return n.State == roster.Ready })
	for _, alike := range text.Fold(unready, func(n node) string { return n.log().key }) {
		log := alike[0].log()
		if log.text == "" {
			continue
		}
		lines := []line{{}, prose(heading, "%s on %s:", log.title, alike[0].id)}
		logged := slices.Collect(strings.Lines(log.text))
		for _, l := range logged[max(0, len(logged)-most):] {
			lines = append(lines, line{text: "  | " + strings.TrimRight(l, "\r\n"), tone: aside})
		}
		// A check's output may differ at each try, which is no reason to print it again.
		rows = append(rows, row{"log/" + log.key, log.key, lines})
	}
	return rows
}

// nodeLog is the output that explains a node. Those with the same key tell the same story.
type nodeLog struct{ key, title, text string }

func (n node) log() nodeLog {
	switch f := n.Failure; {
	case n.CheckOutput != "":
		return nodeLog{"check/" + string(n.State), "The output of the ready check", n.CheckOutput}
	case f.LogTail != "":
		return nodeLog{f.Event + "/" + f.Script + "/" + f.Message, "The log of " + cmp.Or(f.Script, f.Deployment), f.LogTail}
	}
	return nodeLog{}
}

func fixLines(problem, fix, command string) []line {
	lines := []line{prose(plain, "  %s", problem), prose(plain, "  fix: %s", fix)}
	if command != "" {
		lines = append(lines, line{text: "    " + command, tone: heading})
	}
	return lines
}

func adviceRows(key string, all []advice.Advice) (rows []row) {
	for _, a := range all {
		rows = append(rows, row{key + "/" + a.Command, a.Problem, fixLines(a.Problem, a.Fix, a.Command)})
	}
	return rows
}

func allLines(rows []row) (lines []line) {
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
