package rolloutsim

import (
	"testing"

	"rollcall/internal/tests/seeded"
)

func TestSeeds(t *testing.T) {
	seeded.Run(t, 120, func(t *testing.T, seed uint64) ([]string, func() string) {
		s := newScene(t, seed)
		switch {
		case seed%12 == 5:
			onPool(s)
		case seed%12 == 11:
			onFleet(s, (*run).play)
		case seed%18 == 0:
			onFleet(s, playEmergency)
		case seed%6 == 0:
			playEmergency(newRun(s, plainTargets...))
		case s.chance(50):
			newRun(s, plainTargets...).play()
		default:
			newStory(s).play()
		}
		s.Do(s.judgeMigratedFirst)
		return s.violations, s.timeline
	})
}

func playEmergency(r *run) { (&emergency{run: r}).play() }

// mutants has a bug for each rule.
var mutants = []seeded.Mutant{
	{
		Name: "no second plan after a resume", File: "internal/rollout/takeover.go",
		Old: "j.Status == journal.Succeeded && l.request.Once:", New: "j.Status == journal.Succeeded:", Violation: "rule 1:", From: 62,
	},
	{
		Name: "terminating without looking at the tasks", File: "internal/rollout/hostpool/emptying.go",
		Old: "if len(tasks) > 0 {", New: "if len(tasks) > 99 {", Violation: "rule 2", From: 8,
	},
	{
		Name: "a rollback that is undone like a release", File: "internal/rollout/lambdarelease/steps.go",
		Old: "if w.rollback && m == w.commitsAt() && done {", New: "if false {", Violation: "rule 3", From: 4267,
	},
	{
		Name: "an undo that does not wait for late writes", File: "internal/rollout/drive.go",
		Old: "r.settled = r.session.readableAt()", New: "r.settled = time.Time{}", Violation: "rule 4", From: 31,
	},
	{
		Name: "a deadline that is never renewed", File: "internal/rollout/wait.go",
		Old: "w.journal.Marks.Delete(deadlinePrefix + w.name)", New: "", Violation: "rule 5", From: 117,
	},
	{
		Name: "blame for any failure", File: "internal/rollout/records.go",
		Old: "Evidence: j.Blame,", New: "Evidence: cmp.Or(j.Blame, j.Reason),", Violation: "rule 6", From: 1,
	},
	{
		Name: "a minimum that is always put back", File: "internal/rollout/hostpool/hold.go",
		Old: "next.Min = g.Min", New: "", Violation: "rule 7: an apply", From: 81,
	},
	{
		Name: "alarms that are not read during the bake", File: "internal/rollout/watch.go",
		Old: "return exposed && undoable", New: `return exposed && undoable && !j.Reached("prove")`, Violation: "rule 9", From: 38,
	},
	{
		Name: "alarms that are not read again after an approval", File: "internal/rollout/watch.go",
		Old: "return exposed && undoable", New: "return exposed && undoable && !j.Approved", Violation: "rule 9", From: 38,
	},
	{
		Name: "a rollback that goes on after it has stopped a release", File: "internal/rollout/recall.go",
		Old: "(to == rollBack && undone) ||", New: "(to == rollBack && undone && false) ||", Violation: "rule 10", From: 6,
	},
	{
		Name: "orders that are not read during a step", File: "internal/rollout/orders.go",
		Old: "orders = heard.With(r.readOrders(ctx))", New: "", Violation: "rule 10", From: 372,
	},
	{
		Name: "an undo that leaves a fleet on two revisions", File: "internal/rollout/codedeployrelease/work.go",
		Old: "return w.install(ctx, r, w.Undo)", New: "return nil", Violation: "rule 4", From: 11,
	},
	{
		Name: "old hosts that go before the new ones serve", File: "internal/rollout/hostsreplace/trial.go",
		Old: "return rollout.Move{Says: t.doubted}, nil", New: "return rollout.Move{}, nil", Violation: "hosts serving where", From: 5,
	},
	{
		Name: "an old host that goes while its service is down", File: "internal/rollout/hostpool/moved.go",
		Old: "; healthy < want {", New: "; healthy < want && false {", Violation: "which it ran, is down", From: 65,
	},
	{
		Name: "a pre-deploy task that is run again once ECS has forgotten it", File: "internal/rollout/ecssteps/predeploy.go",
		Old: "FoundFor: foundFor,", New: "", Violation: "pre-deploy rule 1", From: 1363,
	},
	{
		Name: "a deployment after a pre-deploy task that has failed", File: "internal/rollout/ecssteps/predeploy.go",
		Old: "if err != nil || p.Outcome == passed {", New: `if err != nil || p.Outcome != "" {`, Violation: "pre-deploy rule 2", From: 34,
	},
	{
		Name: "a record that keeps no earlier release", File: "internal/rollout/record/change.go",
		Old: "len(r.Releases)-Depth-1", New: "len(r.Releases)-1", Violation: "ship rule 1", From: 3,
	},
	{
		Name: "rejected settings that stand against any version", File: "internal/rollout/record/version.go",
		Old: "return v.Settings.has(change.Settings) && v.Hosts.has(change.Hosts)", New: "return true", Violation: "ship rule 2", From: 392,
	},
	{
		Name: "a quiet refusal of what Terraform never reached", File: "internal/rollout/record/decide.go",
		Old: "return reached && onlyRolledBack", New: "return (reached || onlyRolledBack)", Violation: "ship rule 3", From: 10,
	},
	{
		Name: "triggers that lift a rejection", File: "internal/rollout/record/decide.go",
		Old: "if c.LiftAll ||", New: "if c.LiftAll || c.Force ||", Violation: "ship rule 4", From: 3,
	},
	{
		Name: "going back that is watched like a release", File: "internal/rollout/record/decide.go",
		Old: "case returns &&", New: "case returns && false &&", Violation: "ship rule 5", From: 13,
	},
	{
		Name: "a stale plan that is applied", File: "internal/rollout/record/decide.go",
		Old: "case acts && targetMoved:", New: "case acts && targetMoved && false:", Violation: "ship rule 6", From: 45,
	},
}

func TestMutants(t *testing.T) { seeded.Mutants(t, mutants) }
