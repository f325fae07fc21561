package scaleout

import (
	"testing"
	"time"

	"rollcall/internal/cloud/deployments"
	"rollcall/internal/cloud/scaling"
	"rollcall/internal/fleet/roster"
)

func TestDecide(t *testing.T) {
	open, sent, deploying := &roster.Round{}, &roster.Round{Token: "t"}, &roster.Round{Token: "t", Deployment: "d-1"}
	one := []string{"i-1"}
	for name, c := range map[string]struct {
		facts facts
		want  move
	}{
		"a settled fleet needs no leader":          {facts{fresh: true}, retire},
		"verdicts are stored before retiring":      {facts{fresh: true, unstored: 1}, wait},
		"a due node opens a round":                 {facts{fresh: true, due: one}, openRound},
		"but not in a group with no revision":      {facts{fresh: true, due: one, unsettled: 1, halt: "none"}, wait},
		"the last answer sends at once":            {facts{fresh: true, round: open, due: one}, send},
		"but never on an old survey":               {facts{round: open, due: one}, resurvey},
		"the absent are awaited":                   {facts{fresh: true, round: open, due: one, absent: one}, wait},
		"so are those not launched":                {facts{fresh: true, round: open, due: one, shortfall: 1}, wait},
		"but not for ever":                         {facts{fresh: true, round: open, due: one, absent: one, waitOver: true}, send},
		"someone's release goes first":             {facts{fresh: true, round: open, due: one, running: "d-2", waitOver: true}, wait},
		"a covered round closes":                   {facts{fresh: true, round: open, absent: one}, closeRound},
		"an unanswered attempt is looked for":      {facts{fresh: true, round: sent, due: one, waitOver: true}, wait},
		"even when nobody needs it any more":       {facts{fresh: true, round: sent}, wait},
		"and then given up":                        {facts{fresh: true, round: sent, due: one, searchOver: true}, giveUpToken},
		"a round never has a second deployment":    {facts{fresh: true, round: deploying, due: one, waitOver: true, searchOver: true}, wait},
		"results are stored before a round closes": {facts{round: deploying, finished: &deployments.Results{}, unstored: 1}, wait},
		"and then it closes":                       {facts{round: deploying, finished: &deployments.Results{}}, closeRound},
	} {
		if got := decide(c.facts); got.move != c.want {
			t.Errorf("%s: got %+v, want move %d", name, got, c.want)
		}
	}
}

func TestAttemptsAreChargedOncePerDeployment(t *testing.T) {
	now := time.Unix(1e9, 0)
	c := candidate{
		Node:       roster.Node{ID: "i-1", Presence: &roster.Presence{Life: "a", Answered: true}},
		membership: membership{"web", scaling.InService}, attached: true,
	}
	for i, id := range []string{"d-1", "d-1", "d-2", "d-3", "d-4"} {
		stopped := &deployments.Results{Deployment: deployments.Deployment{ID: id}, Listed: map[string]bool{"i-1": true}, Failed: []string{"i-0"}}
		v := judge(c, deployments.Group{ID: "g"}, stopped, now)
		if want := []int{1, 1, 2, 3, 3}[i]; v.Attempts != want || v.State.Spent() != (want == maxAttempts) {
			t.Fatalf("after %s: %+v, want %d attempts", id, v, want)
		}
		c.Verdict = &v
	}
	if v := judge(c, deployments.Group{ID: "remade"}, nil, now); v.Attempts != 0 || roleOf(c, v, now) != due {
		t.Errorf("attempts outlived their deployment group: %+v", v)
	}
}
