// Package rollout runs a change to AWS as a list of journalled steps.
//
// Each intent is written to the table before it is acted on, and each result
// after. So every kind of rollout can be shown as a dry run, resumed from any
// machine after a crash, undone on failure, and found in history.
//
// A kind supplies a Request, which plans, and a Work, which has the steps.
package rollout

import (
	"context"
	"fmt"
	"time"
)

// Resource is the canonical name of something that a rollout changes. One
// rollout at a time holds it, whatever its kind.
type Resource string

// Service names an ECS service. It takes names, not ARNs, as do the others.
func Service(cluster, name string) Resource { return Resource("ecs-service:" + cluster + "/" + name) }

// ScalingGroup names an Auto Scaling group.
func ScalingGroup(name string) Resource { return Resource("autoscaling-group:" + name) }

// Function names a Lambda function, with its versions and aliases.
func Function(name string) Resource { return Resource("lambda-function:" + name) }

// Request is a command line, understood. Neither method can write to AWS.
type Request interface {
	// Identify resolves names. It must also work while a rollout is half done.
	Identify(ctx context.Context) (Intent, error)
	// Plan reads AWS and refuses what could not end well. The leases are already
	// held, except in a dry run.
	Plan(ctx context.Context) (Plan, error)
}

// Plan is what a request comes to.
type Plan struct {
	Summary
	// Resources adds any that Identify could not know of.
	Resources []Resource
	// Work is nil if there is nothing to do, and Unneeded then says why.
	Work     Work
	Unneeded string
}

// Work is a rollout's steps and their state. It is a pointer to a struct whose
// exported fields are stored, as JSON, with each write of the journal.
type Work interface {
	// Steps must give the same names whenever it is called on a stored state.
	Steps() []Step
}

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
}

// stopError is an error that chooses how the rollout stops.
type stopError struct {
	status Status
	error
}

func (v stopError) Unwrap() error { return v.error }

// Pause stops the rollout as it stands, for a person to resume or abort.
func Pause(format string, args ...any) error { return stopError{Paused, fmt.Errorf(format, args...)} }

// Abandon ends the rollout with nothing undone, as when someone else has taken
// its target somewhere else.
func Abandon(format string, args ...any) error {
	return stopError{Abandoned, fmt.Errorf(format, args...)}
}

// Decline is a plan's refusal of a request that is sound, but that a check says no to.
type Decline string

func (d Decline) Error() string { return string(d) }

// DeadlineError means that a wait ran out of time.
type DeadlineError struct {
	Limit time.Duration
	// Waiting is what it was last waiting for.
	Waiting string
}

func (e *DeadlineError) Error() string {
	return fmt.Sprintf("still waiting after %s: %s", e.Limit, e.Waiting)
}

// HeldError means that another rollout has a resource.
type HeldError struct {
	Resource Resource
	// Operator is who runs it now, or "" if it is unfinished and nobody does.
	Operator string
	// Rollout is nil if the other has not been journalled yet.
	Rollout *Journal
}

func (e *HeldError) Error() string {
	j := e.Rollout
	switch {
	case j == nil:
		return fmt.Sprintf("%s is held by a rollout that %s is starting", e.Resource, e.Operator)
	case e.Operator != "":
		return fmt.Sprintf("%s is held by rollout %s (%s %s), which %s is running", e.Resource, j.ID, j.Kind, j.Target, e.Operator)
	}
	return fmt.Sprintf("%s is held by the unfinished rollout %s (%s %s, by %s): %s", e.Resource, j.ID, j.Kind, j.Target, j.Operator, j.NextMoves())
}

// NextMoves gives the commands that finish an unfinished rollout.
func (j *Journal) NextMoves() string {
	if j.Committed || j.Undoing != "" {
		return "finish it with `rollcall rollouts resume " + j.ID + "`"
	}
	return "carry on with `rollcall rollouts resume " + j.ID + "`, or undo it with `rollcall rollouts abort " + j.ID + "`"
}

// EventKind is what an Event tells of.
type EventKind int

// The kinds of event.
const (
	Opened    EventKind = iota // the rollout starts or resumes
	StepBegan                  // Text is what the step does
	StepEnded
	Waiting // Text is what for; each replaces the last
	Shown   // Text is worth keeping on the screen
)

// Event is progress, for a person watching.
type Event struct {
	Kind EventKind
	// Journal is the live record. It is valid only during the call.
	Journal *Journal
	// Step indexes Journal.Steps, and is -1 outside any.
	Step int
	Text string
}
