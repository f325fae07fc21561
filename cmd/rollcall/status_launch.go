package main

import (
	"slices"

	"rollcall/internal/inspect/status"
	"rollcall/internal/text"
)

// abandoned returns the section's abandoned hosts, newest first.
func (s section) abandoned() (recent, earlier []node) {
	for _, a := range s.Abandoned {
		if a.Recent {
			recent = append(recent, node{a.ID, a.NodeStatus})
		} else {
			earlier = append(earlier, node{a.ID, a.NodeStatus})
		}
	}
	return recent, earlier
}

func (s section) recentlyAbandonedRows() []row {
	recent, _ := s.abandoned()
	if len(recent) == 0 {
		return nil
	}
	key := "problems/" + s.name
	title := prose(bad, "%s has abandoned %s in the last hour:", s.name, text.Count(len(recent), "new host"))
	return slices.Insert(abandonedRows(key, recent, bad), 0, rowOf(key+"/recent", title))
}

// abandonedRows lists those that no longer need attention, or with --all each one.
func (s section) abandonedRows(q status.Query) (rows []row) {
	recent, earlier := s.abandoned()
	switch {
	case q.All && len(s.Abandoned) > 0:
		rows = append(rows, rowOf(s.name+"/earlier", prose(plain, "  abandoned, newest first:")))
		for _, n := range slices.Concat(recent, earlier) {
			rows = append(rows, ownRow(s.name, n))
		}
	case len(earlier) > 0:
		rows = append(rows, rowOf(s.name+"/earlier", prose(plain, "  over an hour ago:")))
		rows = append(rows, abandonedRows(s.name, earlier, aside)...)
	}
	return rows
}

func (s section) holdProblemRows() (rows []row) {
	stuck := s.live(func(n status.Node) bool { return n.HoldProblem != "" })
	if len(stuck) == 0 {
		return nil
	}
	// AWS's denials name the caller, so no two are the same.
	i := slices.IndexFunc(s.Nodes, func(n status.Node) bool { return n.ID == stuck[0].id })
	return []row{rowOf(s.name+"/hold",
		prose(bad, "%s: the launch hook holds %s, and rollcalld cannot end that: %s", s.name, idsOf(stuck), s.Nodes[i].HoldProblem))}
}

func (s section) outOfOrderRows() []row {
	early := s.live(func(n status.Node) bool { return n.OutOfOrder })
	if len(early) == 0 {
		return nil
	}
	return []row{rowOf(s.name+"/order", prose(caution,
		"  out of order: %s got this application before an earlier one; `rollcall doctor` checks the group's turn tag", idsOf(early)))}
}

// live returns the nodes that match, and have not been terminated.
func (s section) live(match func(status.Node) bool) (nodes []node) {
	for _, n := range s.Nodes {
		if !n.Terminated && match(n) {
			nodes = append(nodes, node{n.ID, n.NodeStatus})
		}
	}
	return nodes
}
