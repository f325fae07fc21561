package main

import (
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/status"
	"rollcall/internal/text"
)

// outlookRows shows the drains that are to come, and what would go wrong in them.
func (s section) outlookRows() []row {
	return slices.Concat(
		s.drainProblemRows("hook", func(n node) string { return n.DrainProblems.Hook }),
		s.drainProblemRows("cluster", func(n node) string { return n.DrainProblems.Cluster }),
		s.drainProblemRows("handler", func(n node) string {
			if n.State.InRollCall() {
				return "" // its revision may bring it
			}
			return n.DrainProblems.Handler
		}),
		s.maintenanceRows(), s.waitingRows(),
	)
}

// drainProblemRows has a row for each cause. AWS's denials name the caller, which makes no other cause.
func (s section) drainProblemRows(part string, problem func(node) string) (rows []row) {
	troubled := s.live(func(n status.Node) bool { return problem(node{n.ID, n.NodeStatus}) != "" })
	cause := func(n node) string { return strings.ReplaceAll(problem(n), n.id, "") }
	for _, same := range text.Fold(troubled, cause) {
		rows = append(rows, rowOf(s.name+"/drain/"+part+"/"+cause(same[0]),
			prose(bad, "%s: a drain of %s would fail at the %s: %s", s.name, idsOf(same), part, problem(same[0]))))
	}
	return rows
}

func (s section) maintenanceRows() (rows []row) {
	scheduled := s.live(func(n status.Node) bool { return n.Maintenance != roster.Window{} })
	slices.SortStableFunc(scheduled, func(a, b node) int { return a.Maintenance.NotBefore.Compare(b.Maintenance.NotBefore) })
	for _, same := range text.Fold(scheduled, func(n node) string { return windowWords(n.Maintenance) }) {
		words := windowWords(same[0].Maintenance)
		rows = append(rows, rowOf(s.name+"/maintenance/"+words, prose(caution, "%s: AWS has scheduled %s, for %s", s.name, words, idsOf(same))))
	}
	return rows
}

func windowWords(w roster.Window) string {
	const layout = "2006-01-02 15:04 UTC"
	words := fmt.Sprintf("%s from %s", w.Code, w.NotBefore.UTC().Format(layout))
	if !w.NotAfter.IsZero() {
		words += " to " + w.NotAfter.UTC().Format(layout)
	}
	return words
}

func (s section) waitingRows() (rows []row) {
	waiting := s.live(func(n status.Node) bool { return n.WaitsToDrain != "" })
	for _, same := range text.Fold(waiting, func(n node) string { return n.WaitsToDrain }) {
		why := same[0].WaitsToDrain
		rows = append(rows, rowOf(s.name+"/waiting/"+why, prose(caution, "%s: not draining %s yet, on a %s", s.name, idsOf(same), why)))
	}
	return rows
}
