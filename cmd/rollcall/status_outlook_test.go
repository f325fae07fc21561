package main

import (
	"fmt"
	"strings"
	"testing"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/status"
)

func TestDrainProblemsAreFoldedByCause(t *testing.T) {
	var s section
	for i, problem := range []string{"CRLF", "no such file", "CRLF", "yet to be installed"} {
		n := status.Node{ID: fmt.Sprint("i-", i), NodeStatus: roster.NodeStatus{State: roster.Ready}}
		n.DrainProblems = roster.DrainProblems{Handler: problem, Hook: "role/" + n.ID + " is denied"}
		s.Nodes = append(s.Nodes, n)
	}
	s.Nodes[3].State = roster.Deploying
	rows := s.outlookRows()
	if got := fmt.Sprint(allLines(rows)); len(rows) != 3 || !strings.Contains(got, "i-0, i-2 would fail at the handler: CRLF") {
		t.Errorf("got %s", got)
	}
}
