package main

import (
	"fmt"
	"slices"

	"github.com/fatih/color"

	"rollcall/internal/text"
)

// abandonedKinds is how many different causes a listing gives for its abandoned hosts.
const abandonedKinds = 3

// foldAbandoned gathers hosts by what failed, though each failed in a deployment of its own.
// They come newest first, and only the newest kinds are kept.
func foldAbandoned(nodes []node) [][]node {
	kinds := text.Fold(nodes, func(n node) string {
		if !n.Abandoned {
			return fmt.Sprint(n.Reason, n.Failure.Event, n.Failure.Script)
		}
		return fmt.Sprint(n.CheckOutput != "", n.Failure.Event, n.Failure.Script)
	})
	return kinds[:min(len(kinds), abandonedKinds)]
}

// abandonedRows explains the newest host of each kind, and counts the rest.
func abandonedRows(key string, nodes []node, tone color.Attribute) (rows []row) {
	rest := len(nodes)
	for i, alike := range foldAbandoned(nodes) {
		alike = slices.Clone(alike)
		alike[0].State = "abandoned"
		r := nodesRow("", alike)
		r.key = fmt.Sprint(key, "/abandoned/", i)
		r.lines[0].tone = tone
		rows = append(rows, r)
		rest -= len(alike)
	}
	if rest > 0 {
		rows = append(rows, rowOf(key+"/abandoned", prose(aside, "  %5d abandoned earlier for other reasons (--json lists them)", rest)))
	}
	return rows
}

// explained returns the hosts that abandonedRows explains, whose logs are worth showing.
func explained(abandoned []node) (nodes []node) {
	for _, alike := range foldAbandoned(abandoned) {
		nodes = append(nodes, alike[0])
	}
	return nodes
}
