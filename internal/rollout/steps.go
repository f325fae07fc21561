package rollout

import (
	"context"
	"slices"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// Step is one move in a rollout. Do and Undo must be safe to repeat, and Undo
// safe after a Do that did nothing, because a crash can fall on either side of a call.
//
// An error that is a throttle, a 5xx or a broken connection makes the step run
// again. Pause and Abandon choose their own outcomes. Any other undoes the
// rollout, or pauses it if it is committed or is being undone.
type Step struct {
	Name string
	// Says is what it will do, for a dry run and for progress.
	Says     string
	Do, Undo func(context.Context, *Run) error
	// Commit says that once this step is done, nothing is undone any more.
	Commit bool
	// Reversible is for a step behind the commit point. It says that a rollback, though not an abort, may still undo the whole rollout.
	Reversible bool
	// Exposes says that traffic may move to something new from this step on. Its Work must be Provable.
	Exposes bool
	// Stage says that the steps from this one to the next Commit can be undone, though an earlier step has committed.
	// If one of them fails they are, and the rollout pauses.
	Stage bool
	// Needs is the flag of a command that it runs, and that is never stored. It calls Supplied once it has no more use for that.
	Needs usage.Flag
	// Leaves is what a person would have to tidy, if the rollout were closed after this
	// step had begun and before the step named Until was done.
	Leaves, Until string
}

// Supplied says that the present step no longer needs its command.
func (r *Run) Supplied() { r.journal.Steps[r.step].Needs = "" }

// stageOf returns where the stage that has a step begins, or 0 if the step is in none.
func stageOf(steps []Step, at int) int {
	for i := at; i > 0; i-- {
		if steps[i].Stage {
			return i
		}
		if steps[i-1].Commit {
			break
		}
	}
	return 0
}

// leftovers lists what closing a rollout as it stands would leave.
func leftovers(steps []Step, records []journal.StepRecord) (left []string) {
	for i, s := range steps {
		tidied := slices.ContainsFunc(records, func(r journal.StepRecord) bool { return r.Name == s.Until && r.State == journal.Done })
		if s.Leaves != "" && records[i].State.HadEffect() && !tidied {
			left = append(left, s.Leaves)
		}
	}
	return left
}

// withShared puts the engine's own steps after the kind's last step that can be
// undone, and moves the commit point behind them.
func withShared(own, shared []Step) []Step {
	if len(shared) == 0 {
		return own
	}
	end := slices.IndexFunc(own, func(s Step) bool { return s.Commit }) + 1
	if end == 0 {
		end = len(own)
	}
	steps := slices.Concat(own[:end], shared, own[end:])
	steps[end-1].Commit = false
	steps[end+len(shared)-1].Commit = true
	return steps
}

// StepsOf returns the steps of a stored rollout. It reports false if the journal has other steps than this build can give it.
func StepsOf(j *journal.Journal, own []Step) ([]Step, bool) {
	steps := withShared(own, proofOf(j.Safeguards))
	return steps, slices.EqualFunc(steps, j.Steps, func(s Step, r journal.StepRecord) bool { return s.Name == r.Name })
}

func recordsOf(steps []Step) []journal.StepRecord {
	records := make([]journal.StepRecord, len(steps))
	commit := slices.IndexFunc(steps, func(s Step) bool { return s.Commit })
	for i, s := range steps {
		records[i] = journal.StepRecord{Name: s.Name, Says: s.Says, Commit: i == commit, State: journal.Pending, Needs: s.Needs}
	}
	return records
}
