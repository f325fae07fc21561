package record

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// Comparison is how a target stands against a request.
type Comparison struct {
	Serves, Wanted Version
	// Differs says how the target falls short, or is "".
	Differs string
	// Force asks for a rollout even so.
	Force bool
	// Rollback says that a person is taking a release back.
	Rollback bool
	// Passed is for the Change of a rollback to a named release.
	Passed []Release
	// HostsOnly says that the code and the settings are only being moved, so that nothing is asked of them.
	HostsOnly bool
	// LiftAll overrules every rejection of the version.
	LiftAll bool
}

// Caller is what is known to whoever asks. On the command line that is only Retry.
type Caller struct {
	// Retry names the rollouts whose rejections a person overrules.
	Retry []string
	// Reached is the version that Terraform last had in place, if it has had one.
	Reached *Version
	// Forgotten is a rollout that Terraform's state names, and that the table lacks.
	Forgotten string
	// Review is what the plan showed, if this is its apply.
	Review *Review
}

// Review is what a plan went by.
type Review struct {
	// Basis stands for the record and for what served. It is "" if the plan could not look.
	Basis string `json:"basis,omitempty"`
	// Wanted is nil if the plan left the version to be known after the apply.
	Wanted *Version `json:"wanted,omitempty"`
	// Settings, if it could not know the version, may still say what its settings must be.
	Settings Values `json:"settings,omitempty"`
	// Idle says that the plan showed nothing to ship.
	Idle bool `json:"idle,omitempty"`
}

// showed reports whether a version agrees with all that the plan knew of it.
func (r *Review) showed(v Version) bool {
	return (r.Wanted == nil || r.Wanted.Is(v)) && (r.Settings == nil || maps.Equal(r.Settings, v.Settings))
}

// Action is what a request comes to.
type Action int

// The actions.
const (
	// Nothing is needed, because the version is in place.
	Nothing Action = iota
	Ship
	// Postpone leaves to the next plan what has come up since this one.
	Postpone
	// Withhold is the one quiet refusal: Terraform had reached this very version, and a person then rolled it back.
	Withhold
	// Reject refuses a rejected version.
	Reject
	// Replan refuses an apply whose plan no longer holds.
	Replan
)

// Decision is what may happen.
type Decision struct {
	Action    Action
	Direction Direction
	// Force says that a rollout is to be made even of what serves.
	Force bool
	// Rejections stand against the version. Lifts are the rollouts whose rejections no longer do.
	Rejections []Rejection
	Lifts      []string
	// RejectedServes says that what is rejected serves even so, since someone has deployed it past rollcall.
	RejectedServes bool
}

// Basis stands for all that a plan's decision rests on.
// What serves is in flux while a rollout is unfinished, so that rollout stands for it.
func (r *Record) Basis(serves Version, unfinished string) string {
	sum := sha256.New()
	fmt.Fprintln(sum, unfinished)
	for _, rejection := range r.Rejections {
		fmt.Fprintln(sum, rejection.Rollout)
	}
	if unfinished == "" {
		fmt.Fprintln(sum, serves.Revision)
		for _, a := range serves.Code {
			fmt.Fprintln(sum, a.Name, a.Digest)
		}
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// Decide says what may ship. The unfinished rollout is "" if the target has none. It makes no call.
func (r *Record) Decide(c Comparison, caller Caller, unfinished string) Decision {
	ships := c.Differs != "" || c.Force
	d := Decision{Direction: r.direction(c), Force: c.Force}
	for _, rejection := range r.standing(c, caller, ships) {
		if c.LiftAll || slices.Contains(caller.Retry, rejection.Rollout) {
			d.Lifts = append(d.Lifts, rejection.Rollout)
		} else {
			d.Rejections = append(d.Rejections, rejection)
		}
	}

	serves := c.Serves.withKnownCode()
	d.RejectedServes = slices.ContainsFunc(d.Rejections, func(j Rejection) bool { return j.Why != Forgotten && serves.has(j.Change) })

	review := cmp.Or(caller.Review, &Review{})
	acts := ships || unfinished != ""
	targetMoved := review.Basis != "" && review.Basis != r.Basis(c.Serves, unfinished)
	switch {
	case acts && targetMoved:
		d.Action = Replan
	case d.Rejections != nil && r.withholds(c, caller, d):
		d.Action = Withhold
	case acts && review.Idle && !c.Force && d.Lifts == nil:
		d.Action = Postpone
	case acts && !review.showed(c.Wanted):
		d.Action = Replan
	case d.Rejections != nil:
		d.Action = Reject
	case ships:
		d.Action = Ship
	}
	return d
}

func (r *Record) direction(c Comparison) Direction {
	releases := r.releasesWith(c.Serves)
	returns := earlier(releases, c.Wanted) >= 0 || earlierCode(releases, c.Wanted) >= 0
	switch {
	case c.Rollback:
		return Rollback
	case returns && r.Against(c.Wanted) == nil:
		return Back
	}
	return Forward
}

// standing returns the rejections of what would serve afterwards.
func (r *Record) standing(c Comparison, caller Caller, ships bool) []Rejection {
	result := c.Wanted
	if !ships {
		result = c.Wanted.filledFrom(c.Serves)
	}
	if c.HostsOnly {
		result = Version{Hosts: result.Hosts}
	}
	rejections := r.Against(result)
	if ships && caller.Forgotten != "" {
		rejections = append(rejections, Rejection{Rollout: caller.Forgotten, Why: Forgotten})
	}
	return rejections
}

// withholds is quiet only for as long as the rollback holds, or what rollcall has shipped since.
func (r *Record) withholds(c Comparison, caller Caller, d Decision) bool {
	reached := caller.Reached != nil && caller.Reached.Is(c.Wanted)
	onlyRolledBack := !slices.ContainsFunc(d.Rejections, func(j Rejection) bool { return j.Why != RolledBack })
	holds := r.LastIs(c.Serves) && !d.RejectedServes
	return reached && onlyRolledBack && holds && !c.Force
}
