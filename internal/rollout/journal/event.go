package journal

import (
	"fmt"
	"time"
)

// EventKind is what an Event tells of.
type EventKind int

// The kinds of event. Each Opened is followed by one Stopped or one Ended.
const (
	Opened    EventKind = iota // the rollout starts or resumes
	StepBegan                  // Text is what the step does
	StepEnded
	Waiting        // Text is what for; each replaces the last
	Shown          // Text is worth keeping on the screen
	UndoBegan      // Text is why
	AwaitsApproval // it goes on running, and waits for that
	Stopped        // it is paused or interrupted, and Text is why
	Ended          // it has finished, for good or ill, and Text is the reason if there is one
)

// Event is progress, for a person watching.
type Event struct {
	Kind EventKind
	// Target tells apart the rollouts that run at once. It is "" until the request is identified.
	Target string
	// Journal is the live record, or nil before there is one. It is valid only during the call.
	Journal *Journal
	// Step indexes Journal.Steps, and is -1 outside any.
	Step int
	Text string
	// Followed says that another process runs the rollout, and has told of this already.
	Followed bool
}

// Baking words the time that is left of a bake. It rounds that up coarsely, so that a pipeline's log gets few lines.
func Baking(d time.Duration) string {
	unit := 10 * time.Second
	if d > 2*time.Minute {
		unit = time.Minute
	}
	return fmt.Sprintf("baking: %s left", (d + unit - 1).Truncate(unit))
}
