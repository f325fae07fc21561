package scaleout

import (
	"cmp"
	"fmt"
	"slices"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

// facts is everything that the leader's next move depends on.
type facts struct {
	round *roster.Round
	// fresh says that AWS was surveyed in this very pass, and news that the roster changed.
	fresh, news bool
	// prepared says that the catch-up is ready to send.
	prepared bool
	timers

	// halt is why the group can take no catch-up, or "".
	halt string
	// groupLost says that the deployment group is not the one that the last pass saw, or is now unfit.
	groupLost bool
	// running is the id of a deployment that occupies the group.
	running string
	stall   stallFacts
	// found is the first deployment that carries one of the round's tokens.
	found string
	// shown says that CodeDeploy knows the round's deployment.
	shown bool
	// finished is the round's deployment, once it has ended, and setback why that was too soon.
	finished *awscodedeploy.Results
	setback  string
	// holdOff is why it is too soon for another catch-up.
	holdOff *roster.Setback
	// retry says that the last round had a setback, however long ago.
	retry bool

	due, held, absent, near []string
	// departing are being terminated. A catch-up would wait for them for up to an hour after they have gone.
	departing []string
	shortfall int
	// unsurveyed counts answers from instances that the survey does not cover.
	unsurveyed int
	// unsettled counts the live nodes that have no proof, and are not out of attempts.
	unsettled int
	// unstored counts the verdicts that are still to be written.
	unstored int
	// followOnDue says that CodeDeploy may be about to update the due nodes itself.
	followOnDue bool
}

// timers is what the leader's monotonic clock says of the open round.
type timers struct {
	waitOver   bool // the round has waited its longest
	gatherOver bool // no node has answered for a while
	searchOver bool // the survey began after the search for the token ended
	overdue    bool // its deployment should have shown long ago
	// refusal is why the last attempt was refused, while it is too soon for another.
	refusal string
}

type move int

const (
	wait move = iota
	resurvey
	openRound
	prepare
	send
	adopt
	giveUpToken
	stopStalled
	closeRound
	retire
)

type decision struct {
	move    move
	reason  string
	outcome roundOutcome // for closeRound
}

// decide chooses the leader's next move. Those that cannot be taken back are
// made only on a fresh survey.
func decide(f facts) decision {
	switch d := choose(f); {
	case d.move == send && !f.prepared:
		return decision{move: prepare}
	case f.fresh:
		return d
	case d.move == retire, d.move == openRound:
		return decision{move: resurvey}
	case d.move == wait && f.news && f.unsurveyed > 0 && len(f.absent)+len(f.departing) == 0:
		return decision{move: resurvey} // they may be the last that the round was waiting for
	default:
		return d
	}
}

func choose(f facts) decision {
	wanted := len(f.due)+len(f.held) > 0 && f.halt == ""
	switch {
	case f.round != nil && f.groupLost:
		return closef(roundAbandoned, "%s", cmp.Or(f.halt, "the deployment group was deleted and made again"))
	case f.stall.stoppable:
		return decision{move: stopStalled}
	case f.round != nil && f.round.Deployment != "":
		return duringDeployment(f)
	case f.round != nil:
		return beforeDeployment(f, wanted)
	case wanted && f.holdOff != nil:
		return waitf("%s; trying again after %s", f.holdOff.Cause, clock(f.holdOff.RetryAt))
	case wanted:
		return decision{move: openRound}
	case f.unsettled == 0 && f.unstored == 0:
		return decision{move: retire}
	case f.halt != "":
		return waitf("%s", f.halt)
	}
	return waitf("no deployment is due; watching %s", text.Count(f.unsettled, "node"))
}

func beforeDeployment(f facts, wanted bool) decision {
	missing := awaited(f)
	switch n := f.round.Number; {
	case f.found != "":
		return decision{move: adopt}
	case f.round.Token != "" && f.searchOver:
		return decision{move: giveUpToken}
	case f.round.Token != "":
		return waitf("round %d: looking for a deployment whose reply was lost", n)
	case f.halt != "":
		return closef(roundAbandoned, "%s", f.halt)
	case !wanted:
		return closef(roundCovered, "its nodes got their code from another deployment, or left")
	case f.stall.Stall != nil:
		return waitf("round %d: %s", n, f.stall)
	case f.running != "":
		return waitf("round %d: waiting for deployment %s, which may cover the nodes", n, f.running)
	case f.holdOff != nil:
		return waitf("round %d: %s; trying again after %s", n, f.holdOff.Cause, clock(f.holdOff.RetryAt))
	case f.followOnDue:
		return waitf("round %d: a release has just ended; waiting for CodeDeploy's own follow-on deployment", n)
	case missing != "" && !f.waitOver:
		return waitf("round %d: %d answered; waiting for %s", n, len(f.due), missing)
	case f.refusal != "":
		return waitf("round %d: %s", n, f.refusal)
	}
	return decision{move: send}
}

// awaited names those who are worth waiting for, or returns "".
func awaited(f facts) string {
	if f.retry && len(f.due) > 0 {
		return text.Some(f.departing, 3) // the due nodes have waited for newcomers once already
	}
	ids := slices.Concat(f.absent, f.departing, f.held)
	if !f.gatherOver {
		ids = append(ids, f.near...)
	}
	names := text.Some(ids, 3)
	switch {
	case f.shortfall == 0:
		return names
	case names == "":
		return fmt.Sprintf("%d not launched yet", f.shortfall)
	}
	return fmt.Sprintf("%s, and %d not launched yet", names, f.shortfall)
}

func duringDeployment(f facts) decision {
	switch d := f.finished; {
	case !f.shown && f.overdue:
		return closef(roundAbandoned, "CodeDeploy never showed its deployment")
	case f.stall.Stall != nil:
		return waitf("round %d: %s", f.round.Number, f.stall)
	case d == nil && f.round.NotParallel != "":
		return waitf("round %d: deployment %s is under way, with the group's own configuration because %s",
			f.round.Number, f.round.Deployment, f.round.NotParallel)
	case d == nil || f.unstored > 0:
		return waitf("round %d: deployment %s is under way", f.round.Number, f.round.Deployment)
	case d.Empty():
		return closef(roundEmpty, "CodeDeploy found no outdated instance")
	case d.Succeeded() && len(d.Failed) == 0:
		return closef(roundSucceeded, "it installed on %s", text.Count(len(d.Passed), "instance"))
	}
	return closef(roundFailed, "%s", cmp.Or(f.setback, "the install failed on "+text.Some(f.finished.Failed, 3)))
}

func closef(outcome roundOutcome, cause string, args ...any) decision {
	return decision{move: closeRound, outcome: outcome, reason: fmt.Sprintf(cause, args...)}
}

func waitf(format string, args ...any) decision {
	return decision{move: wait, reason: fmt.Sprintf(format, args...)}
}
