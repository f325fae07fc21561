// Package gate holds a pipeline until an Auto Scaling group is ready to serve.
// It only reads.
package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/usage"
)

// Request says what to wait for.
type Request struct {
	// Naming is for the flags that its reasons name.
	Naming       usage.Naming
	ScalingGroup string
	// Fleet, if zero, is found from the members' records.
	Fleet           roster.Fleet
	AllowEmpty      bool
	AllowNoRevision bool
	// Deployment, if set, must succeed, and every member must have its revision.
	Deployment string
}

// Outcome is how a wait stands.
type Outcome string

// The outcomes.
const (
	Waiting  Outcome = "waiting"
	Passed   Outcome = "passed"
	GaveUp   Outcome = "gave_up" // waiting longer would not help
	TimedOut Outcome = "timed_out"
)

// Decision is an outcome with its grounds. Its JSON form is a contract.
type Decision struct {
	ScalingGroup string  `json:"asg"`
	Outcome      Outcome `json:"outcome"`
	Reason       string  `json:"reason"`
	// Next is the step that mends what the gate gave up on, if Reason does not give it.
	Next string `json:"next,omitempty"`
	// Desired and Ready are capacity: instances, unless the group weights its types.
	Desired int `json:"desired"`
	Ready   int `json:"ready"`
	// WithoutCode is how much of Ready passes only because nothing has been released yet.
	WithoutCode int      `json:"without_code,omitempty"`
	Members     []Member `json:"nodes"`
	// Abandoned is in the order in which they left.
	Abandoned []Abandoned `json:"abandoned,omitempty"`
	// Advice is given only when the gate has not passed.
	Advice []advice.Advice `json:"advice,omitempty"`
}

// Member is an instance that is in service, or on its way there.
type Member struct {
	ID        string        `json:"instance"`
	Lifecycle asg.Lifecycle `json:"lifecycle"`
	// Passes says that it counts towards Ready.
	Passes bool `json:"passes"`
	roster.NodeStatus
	// misconfigured says that its daemon runs outside a deployment group that should serve it.
	misconfigured bool
}

// Decide says whether the group passes, may yet pass, or will not.
func Decide(r Request, o Observed) Decision {
	d := Decision{ScalingGroup: r.ScalingGroup, Members: []Member{}}
	if o.Group == nil {
		return d.because(GaveUp, "there is no such Auto Scaling group in this account and region")
	}
	d.Desired = o.Group.Desired
	var hopeless string
	var stuck deadEnd
	for _, m := range slices.SortedFunc(slices.Values(o.Group.Members), func(a, b asg.Member) int { return strings.Compare(a.ID, b.ID) }) {
		if !m.Lifecycle.Counted() {
			continue
		}
		j := o.judge(r, m)
		member := Member{ID: m.ID, Lifecycle: m.Lifecycle, Passes: j.passes && m.Lifecycle == asg.InService, NodeStatus: j.NodeStatus}
		member.misconfigured = o.Records[m.ID][0].NotInSettings
		if member.Passes {
			d.Ready += m.Weight
		}
		if member.Passes && member.State == roster.NoRevision {
			d.WithoutCode += m.Weight
		}
		stuck = cmp.Or(stuck, o.deadEndOf(m, j))
		for _, record := range o.Records[m.ID] {
			hopeless = cmp.Or(hopeless, obstacle(r, record.Fleet, o.DeploymentGroups[record.Fleet]))
		}
		d.Members = append(d.Members, member)
	}
	for _, departed := range o.Departures {
		d.Abandoned = append(d.Abandoned, departed.explain(o.Now))
	}
	return d.conclude(r, o, hopeless, cmp.Or(stuck, o.keepsAbandoning(d.Members)))
}

// conclude gives the outcome. Its last two arguments are reasons to give up, or zero.
func (d Decision) conclude(r Request, o Observed, hopeless string, stuck deadEnd) Decision {
	count := fmt.Sprintf("%d of %d ready", d.Ready, d.Desired)
	if d.WithoutCode > 0 {
		count = fmt.Sprintf("%d of %d can take a release, but have no code yet", d.Ready, d.Desired)
	}
	if o.Hidden > 0 {
		count += fmt.Sprintf("; IAM hides %d of CodeDeploy's applications and deployment groups, which might serve it", o.Hidden)
	}
	if o.Release != nil {
		hopeless, count = cmp.Or(o.Release.obstacle(o.Records), hopeless), count+"; "+o.Release.progress()
	}
	switch {
	case o.Group.Deleting:
		return d.because(GaveUp, "the group is being deleted")
	case o.Release != nil && hopeless != "":
		return d.because(GaveUp, hopeless)
	case o.Release != nil && !o.Release.Ended:
		return d.because(Waiting, count)
	case d.Desired == 0 && r.AllowEmpty:
		return d.because(Passed, "the group is empty, which is allowed")
	case d.Desired == 0:
		return d.because(GaveUp, fmt.Sprintf("its desired capacity is 0; pass %s if that is intended", r.Naming.Of(usage.AllowEmpty)))
	case hopeless != "":
		return d.because(GaveUp, hopeless)
	case d.Ready >= d.Desired:
		return d.because(Passed, count)
	case stuck != deadEnd{}:
		d.Next = stuck.next
		return d.because(GaveUp, count+"; "+stuck.reason)
	case o.Group.Shortfall() > 0:
		return d.because(Waiting, fmt.Sprintf("%s; Auto Scaling has yet to launch %d", count, o.Group.Shortfall()))
	}
	return d.because(Waiting, count)
}

func (d Decision) because(outcome Outcome, reason string) Decision {
	d.Outcome, d.Reason = outcome, reason
	return d
}
