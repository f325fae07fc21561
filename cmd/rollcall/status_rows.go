package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/status"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// section is a fleet, or the hosts of one cluster that are in none.
type section struct {
	name string
	status.Fleet
}

func sectionsOf(r status.Report) (sections []section) {
	var clusters []section
	for _, f := range r.Fleets {
		if f.HasRollCall() {
			sections = append(sections, section{f.String(), f})
			continue
		}
		clusters = byCluster(f)
		slices.SortFunc(clusters, func(a, b section) int { return strings.Compare(a.name, b.name) })
		if len(clusters) > 0 {
			clusters[len(clusters)-1].Terminated = f.Terminated
		}
	}
	return append(sections, clusters...)
}

// byCluster divides the hosts that have no deployment group.
func byCluster(f status.Fleet) (clusters []section) {
	sectionOf := func(n status.Node) *section {
		name := "other hosts"
		if n.Cluster != "" {
			name = "cluster " + n.Cluster
		}
		i := slices.IndexFunc(clusters, func(s section) bool { return s.name == name })
		if i < 0 {
			i = len(clusters)
			clusters = append(clusters, section{name: name})
		}
		return &clusters[i]
	}
	for _, n := range f.Nodes {
		s := sectionOf(n)
		s.Nodes = append(s.Nodes, n)
	}
	for _, a := range f.Abandoned {
		s := sectionOf(a.Node)
		s.Abandoned = append(s.Abandoned, a)
	}
	return clusters
}

// scalingGroup is a section's nodes in one Auto Scaling group.
type scalingGroup struct {
	name  string
	nodes []node
}

// groups leaves out the abandoned hosts, which have rows of their own and count for nothing.
func (s section) groups() (groups []scalingGroup) {
	kept := slices.DeleteFunc(slices.Clone(s.Nodes), func(n status.Node) bool { return n.Abandoned })
	for _, members := range text.Fold(kept, func(n status.Node) string { return n.ScalingGroup }) {
		g := scalingGroup{name: "no Auto Scaling group"}
		if name := members[0].ScalingGroup; name != "" {
			g.name = "Auto Scaling group " + name
		}
		for _, n := range members {
			if n.Terminated {
				n.NodeStatus = roster.NodeStatus{State: "terminated", Reason: "last " + string(n.State)}
			}
			g.nodes = append(g.nodes, node{n.ID, n.NodeStatus})
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b scalingGroup) int { return strings.Compare(a.name, b.name) })
	return groups
}

// statusRows puts what needs a person first, then each section, and the logs of failed scripts last.
// On a terminal the logs are cut short, so that they do not push the rest off the screen.
func statusRows(r statusResult, q status.Query, d display) []row {
	sections := sectionsOf(r.Report)
	var problems, running, rest []row
	var nodes []node
	for _, s := range sections {
		problems, rest = append(problems, s.problemRows()...), append(rest, s.rows(q)...)
		for _, g := range s.groups() {
			nodes = append(nodes, g.nodes...)
		}
		recent, earlier := s.abandoned()
		nodes = slices.Concat(nodes, explained(recent), explained(earlier))
	}
	for _, o := range r.Outdated {
		rest = append(rest, rowOf("outdated/"+o.ScalingGroup, line{},
			prose(caution, "Auto Scaling group %s: %d of %s outdated; it launches version %s (%s)",
				o.ScalingGroup, len(o.Instances), text.Count(o.Of, "host"), o.Version, o.AMI),
			prose(plain, "  to replace them, run %s", usage.ReplaceHosts(o.ScalingGroup, o.Version))))
	}
	for _, j := range r.Rollouts {
		if nextMoves(&j) == "" {
			running = append(running, rowOf(j.ID, line{}, prose(heading, "Rollout %s", unfinishedWords(&j))))
		} else {
			problems = append(problems, rowOf(j.ID, prose(bad, "Rollout %s", unfinishedWords(&j)), prose(plain, "  fix: %s", j.NextMoves())))
		}
	}
	first := prose(good, "Nothing needs attention.")
	switch {
	case len(problems) > 0:
		first = prose(heading, "Needs attention:")
	case r.Problem != "":
		first = prose(caution, "Nothing that could be read needs attention.")
	case len(sections) == 0 && q.Narrows():
		first = prose(caution, "No node of %s has registered in this table.", cmp.Or(q.ScalingGroup, q.Cluster))
	case len(sections) == 0:
		first = prose(plain, "No node has registered in this table yet.")
	}
	if r.Problem != "" {
		problems = append(problems, rowOf("problem", prose(caution, "Note: %s", r.Problem)))
	}
	rows, room := slices.Concat([]row{rowOf("first", first)}, problems, running, rest), logLines
	if d.height > 0 && !q.All {
		const titleAndPrompt = 3
		room = min(max(d.height-len(d.render(allLines(rows)...))-titleAndPrompt, 2), logLines)
	}
	return append(rows, logRows(nodes, room)...)
}

// unfinishedWords says where a rollout stands, and what it has left so far.
func unfinishedWords(j *journal.Journal) string {
	words := fmt.Sprintf("%s (%s %s, by %s) is %s", j.ID, j.Kind, j.Target, j.Operator, j.Status)
	if i := slices.IndexFunc(j.Steps, func(s journal.StepRecord) bool { return s.State != journal.Done }); i >= 0 {
		words += fmt.Sprintf(" at step %d of %d", i+1, len(j.Steps))
	}
	if j.Status == journal.Paused {
		words += ": " + text.Head(j.Reason, 200)
	} else if j.Phase == journal.AwaitingApproval {
		words += ": it waits for approval"
	}
	if j.Status != journal.Running {
		words += ". No other rollout of " + j.Target + " can start"
	}
	if len(j.Leftovers) > 0 {
		words += ". It has left: " + text.Some(j.Leftovers, 2)
	}
	return words + "."
}

func (s section) problemRows() (rows []row) {
	for _, g := range s.groups() {
		stuck := slices.DeleteFunc(slices.Clone(g.nodes), func(n node) bool { return !n.needsPerson() })
		if len(stuck) > 0 {
			rows = append(rows, rowOf("problems/"+s.name+g.name, prose(bad, "%s, %s:", s.name, g.name)))
		}
		for _, alike := range fold(stuck) {
			rows = append(rows, nodesRow("problems/"+s.name+g.name, alike))
		}
	}
	rows = slices.Concat(rows, s.settingsRows(), s.holdProblemRows(), s.recentlyAbandonedRows(), s.outlookRows(), adviceRows(s.name, s.Advice))
	if d := s.Latest; d != nil && d.Failed {
		rows = append(rows, rowOf(s.name+"/failed",
			prose(bad, "%s: its latest deployment, %s, ended as %s: %s", s.name, d.ID, d.Status, text.Head(d.Error, 160))))
	}
	if d := s.FailedRelease; d != nil {
		rows = append(rows, rowOf(s.name+"/release",
			prose(bad, "%s: its latest release, %s, ended as %s, and may have left hosts down; rollcall wait names them", s.name, d.ID, d.Status)))
	}
	if s.Problem != "" {
		rows = append(rows, rowOf(s.name+"/lease", prose(bad, "%s: lease: %s", s.name, s.Problem)))
	}
	if s.Setback != "" {
		rows = append(rows, rowOf(s.name+"/setback", prose(caution, "%s: setback: %s", s.name, s.Setback)))
	}
	return rows
}

func countReady(nodes []node) (ready int) {
	for _, n := range nodes {
		if n.State == roster.Ready {
			ready++
		}
	}
	return ready
}

// countLine counts the group's nodes by state, in the tone of the worst.
func (g scalingGroup) countLine() line {
	words := fmt.Sprintf("  %s: %d of %d ready", g.name, countReady(g.nodes), len(g.nodes))
	for _, same := range text.Fold(g.nodes, func(n node) roster.State { return n.State }) {
		if same[0].State != roster.Ready {
			words += fmt.Sprintf(", %d %s", len(same), same[0].State)
		}
	}
	if held := slices.DeleteFunc(slices.Clone(g.nodes), func(n node) bool { return !n.Held }); len(held) > 0 {
		words += fmt.Sprintf("; the launch hook holds %d", len(held))
	}
	return prose(fold(g.nodes)[0][0].tone(), "%s", words)
}

func (s section) rows(q status.Query) []row {
	rows := s.fleetRows(q)
	var ready, total int
	for _, g := range s.groups() {
		key := s.name + "/" + g.name
		ready += countReady(g.nodes)
		total += len(g.nodes)
		rows = append(rows, rowOf(key, g.countLine()))
		for _, alike := range fold(g.nodes) {
			switch {
			case q.All:
				for _, n := range alike {
					rows = append(rows, ownRow(key, n))
				}
			case alike[0].needsPerson(), alike[0].State == roster.Ready: // the first are named above, and the others need no name
			default:
				rows = append(rows, nodesRow(key, alike))
			}
		}
	}
	rows = slices.Concat(rows, s.outOfOrderRows(), s.abandonedRows(q))
	if s.Terminated > 0 {
		count := text.Count(s.Terminated, "terminated instance")
		rows = append(rows, rowOf(s.name+"/terminated", prose(aside, "  and %s (--all lists them)", count)))
	}
	return slices.Insert(rows, 0, rowOf(s.name, line{}, prose(heading, "%s: %d of %s ready", s.name, ready, text.Count(total, "node"))))
}

func ownRow(key string, n node) row {
	words := fmt.Sprintf("    %-19s  %-17s  %s", n.id, n.State, n.Reason)
	if n.Held {
		words += " (held by the launch hook)"
	}
	return row{key + n.id, fmt.Sprint(n.likeness(), n.Held), []line{{words, n.tone(), wrap, 6}}}
}

// fleetRows shows the deployment group and its roll call.
func (s section) fleetRows(q status.Query) (rows []row) {
	add := func(name, format string, args ...any) {
		rows = append(rows, rowOf(s.name+"/"+name, prose(plain, "  "+format, args...)))
	}
	if s.Revision != "" {
		add("revision", "revision: %s", s.Revision)
	}
	if s.Previous != "" {
		add("previous", "a rollback goes to: %s", s.Previous)
	}
	if d := s.Latest; d != nil && d.Revision != s.Revision {
		add("latest", "latest deployment: %s, %s, started %s, of %s", d.ID, d.Status, stamp(d.Created), d.Revision)
	} else if d != nil {
		add("latest", "latest deployment: %s, %s, started %s", d.ID, d.Status, stamp(d.Created))
	}
	switch l := s.Leader; {
	case l != nil && l.Stale:
		add("leader", "leader: %s (stale: it has fallen silent, and the next node that needs the lease will take it)", l.ID)
	case l != nil:
		add("leader", "leader: %s", l.ID)
	case s.HasRollCall() && s.Problem == "":
		add("leader", "leader: none")
	}
	if s.Round != nil && (s.Round.Open || !q.Rounds) {
		add("round", "%s", roundWords(*s.Round))
	}
	if s.Round != nil && s.Round.NotParallel != "" && !s.Round.Open {
		add("not parallel", "it kept the group's own configuration because %s", s.Round.NotParallel)
	}
	if s.Redundant > 0 {
		add("redundant", "redundant deployments: %d", s.Redundant)
	}
	if q.Rounds && s.HasRollCall() {
		rows = append(rows, rowOf(s.name+"/rounds", roundLines(s.Rounds)...))
	}
	return rows
}

func roundWords(r status.Round) string {
	which, news := "last round", r.Outcome
	if r.Open {
		which, news = "round", r.Reason
	}
	words := fmt.Sprintf("%s: %d, started %s", which, r.Number, stamp(r.StartedAt))
	if !strings.Contains(news, r.Deployment) {
		words += ", deployment " + r.Deployment
	}
	if r.Parallel {
		words += ", all at once"
	}
	if news != "" {
		words += " (" + news + ")"
	}
	return words
}

func roundLines(rounds []roster.PastRound) (lines []line) {
	if len(rounds) == 0 {
		return verbatim("  no round has ended in the last week")
	}
	cells := [][]string{{"ROUND", "STARTED", "TOOK", "DEPLOYMENT", "OUTCOME", "CAUSE"}}
	for _, r := range rounds {
		took := "-"
		if !r.EndedAt.IsZero() {
			took = elapsed(r.StartedAt, r.EndedAt)
		}
		cells = append(cells, []string{strconv.Itoa(r.Number), stamp(r.StartedAt), took, cmp.Or(r.Deployment, "-"), r.Outcome, r.Cause})
	}
	for _, l := range columns(cells) {
		lines = append(lines, line{"  " + l, plain, wrap, 9})
	}
	return lines
}
