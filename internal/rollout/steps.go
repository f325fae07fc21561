package rollout

import (
	"context"
	"slices"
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
	// Leaves is what a person would have to tidy, if the rollout were closed after this
	// step had begun and before the step named Until was done.
	Leaves, Until string
}

// leftovers lists what closing a rollout as it stands would leave.
func leftovers(steps []Step, records []StepRecord) (left []string) {
	for i, s := range steps {
		tidied := slices.ContainsFunc(records, func(r StepRecord) bool { return r.Name == s.Until && r.State == Done })
		if s.Leaves != "" && records[i].State.hadEffect() && !tidied {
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
	for i := range steps {
		steps[i].Commit = i == end+len(shared)-1
	}
	return steps
}

// stepsOf returns the steps of a stored rollout. It takes only the shared steps that the
// journal lists, so a rollout from before one existed goes on as it was planned. It
// reports false if the journal has other steps than this build can give it.
func stepsOf(j *Journal, own, shared []Step) ([]Step, bool) {
	shared = slices.DeleteFunc(slices.Clone(shared), func(s Step) bool {
		return !slices.ContainsFunc(j.Steps, func(r StepRecord) bool { return r.Name == s.Name })
	})
	steps := withShared(own, shared)
	return steps, slices.EqualFunc(steps, j.Steps, func(s Step, r StepRecord) bool { return s.Name == r.Name })
}

func recordsOf(steps []Step) []StepRecord {
	records := make([]StepRecord, len(steps))
	for i, s := range steps {
		records[i] = StepRecord{Name: s.Name, Says: s.Says, Commit: s.Commit, State: Pending}
	}
	return records
}
