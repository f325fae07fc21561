package scaleout

import (
	"testing"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
)

func TestDecide(t *testing.T) {
	open, sent, deploying := &roster.Round{}, &roster.Round{Token: "t"}, &roster.Round{Token: "t", Deployment: "d-1"}
	one, waited, searched := []string{"i-1"}, timers{waitOver: true}, timers{waitOver: true, searchOver: true}
	stalled := &roster.Stall{Deployment: "d-1"}
	for name, c := range map[string]struct {
		facts facts
		want  move
	}{
		"a settled fleet needs no leader":     {facts{fresh: true}, retire},
		"but only on a fresh survey":          {facts{}, resurvey},
		"verdicts are stored before retiring": {facts{fresh: true, unstored: 1}, wait},
		"a due node opens a round":            {facts{fresh: true, due: one}, openRound},
		"but not in a group with no revision": {facts{fresh: true, due: one, unsettled: 1, halt: "none"}, wait},
		"nor just after a setback":            {facts{fresh: true, due: one, holdOff: &roster.Setback{}}, wait},

		"the last answer prepares the catch-up": {facts{round: open, due: one}, prepare},
		"and then it is sent":                   {facts{prepared: true, round: open, due: one}, send},
		"an answer from a stranger is placed":   {facts{round: open, due: one, shortfall: 1, news: true, unsurveyed: 1}, resurvey},
		"the absent are awaited":                {facts{prepared: true, round: open, due: one, absent: one}, wait},
		"so are those not launched":             {facts{prepared: true, round: open, due: one, shortfall: 1}, wait},
		"but not for ever":                      {facts{prepared: true, round: open, due: one, absent: one, timers: waited}, send},
		"someone's release goes first":          {facts{prepared: true, round: open, due: one, running: "d-2", timers: waited}, wait},
		"a covered round closes":                {facts{fresh: true, round: open, absent: one}, closeRound},
		"so does one whose group has gone":      {facts{round: deploying, groupLost: true}, closeRound},

		"an unanswered attempt is looked for": {facts{fresh: true, round: sent, due: one, timers: waited}, wait},
		"even when nobody needs it any more":  {facts{fresh: true, round: sent}, wait},
		"and adopted when found":              {facts{round: sent, found: "d-1", timers: searched}, adopt},
		"or else given up":                    {facts{fresh: true, round: sent, due: one, timers: searched}, giveUpToken},

		"a round never has a second deployment":    {facts{prepared: true, round: deploying, due: one, timers: searched}, wait},
		"a stall is waited out":                    {facts{round: deploying, stall: stallFacts{Stall: stalled}}, wait},
		"unless it may be stopped":                 {facts{round: deploying, stall: stallFacts{Stall: stalled, stoppable: true}}, stopStalled},
		"a deployment that never shows is dropped": {facts{round: deploying, timers: timers{overdue: true}}, closeRound},
		"but not one that is only slow":            {facts{round: deploying, shown: true, timers: timers{overdue: true}}, wait},
		"results are stored before a round closes": {facts{round: deploying, finished: &awscodedeploy.Results{}, unstored: 1}, wait},
		"and then it closes":                       {facts{round: deploying, finished: &awscodedeploy.Results{}}, closeRound},
	} {
		if got := decide(c.facts); got.move != c.want {
			t.Errorf("%s: got %+v, want move %d", name, got, c.want)
		}
	}
}
