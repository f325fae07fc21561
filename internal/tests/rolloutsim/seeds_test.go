package rolloutsim

import (
	"testing"

	"rollcall/internal/tests/seeded"
)

func TestSeeds(t *testing.T) {
	seeded.Run(t, 120, func(t *testing.T, seed uint64) ([]string, func() string) {
		s := newScene(t, seed)
		if s.chance(50) {
			newRun(s).play()
		} else {
			newStory(s).play()
		}
		return s.violations, s.timeline
	})
}

// mutants has a bug for each rule.
var mutants = []seeded.Mutant{
	{
		Name: "no second plan after a resume", File: "internal/rollout/start.go",
		Old: "j.Status == journal.Succeeded && !replans:", New: "j.Status == journal.Succeeded && (replans || true):", Violation: "rule 1",
	},
	{
		Name: "terminating without looking at the tasks", File: "internal/rollout/ecsreplace/drain.go",
		Old: "if len(tasks) > 0 {", New: "if len(tasks) > 99 {", Violation: "rule 2",
	},
	{
		Name: "a rollback that is undone like a release", File: "internal/rollout/lambdarelease/steps.go",
		Old: "if w.rollback && m == w.commitsAt() && done {", New: "if false {", Violation: "rule 3",
	},
	{
		Name: "an undo that does not wait for late writes", File: "internal/rollout/drive.go",
		Old: "r.settled = r.session.readableAt()", New: "r.settled = time.Time{}", Violation: "rule 4",
	},
	{
		Name: "a deadline that is never renewed", File: "internal/rollout/wait.go",
		Old: "w.journal.Marks.Delete(deadlinePrefix + w.name)", New: "", Violation: "rule 5",
	},
	{
		Name: "blame for any failure", File: "internal/rollout/ecssteps/history.go",
		Old: `case brought && p.Blame != "":`, New: "case brought && p.Status == journal.Failed:", Violation: "rule 6",
	},
	{
		Name: "a minimum that is always put back", File: "internal/rollout/ecsreplace/hold.go",
		Old: "next.Min = g.Min", New: "", Violation: "rule 7: an apply",
	},
	{
		Name: "alarms that are not read during the bake", File: "internal/rollout/safeguards.go",
		Old: "return exposed && undoable", New: `return exposed && undoable && !j.Reached("prove")`, Violation: "rule 9",
	},
	{
		Name: "alarms that are not read again after an approval", File: "internal/rollout/safeguards.go",
		Old: "return exposed && undoable", New: "return exposed && undoable && !j.Approved", Violation: "rule 9",
	},
}

func TestMutants(t *testing.T) { seeded.Mutants(t, mutants) }
