// Package gate holds a pipeline until an Auto Scaling group is ready to serve.
// It only reads.
package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/usage"
)

// Request says what to wait for.
type Request struct {
	ScalingGroup string
	// Fleet, if zero, is found from the members' records.
	Fleet           roster.Fleet
	AllowEmpty      bool
	AllowNoRevision bool
	// Deployment, if set, must succeed, and every member must have its revision.
	Deployment string
}

// Observed is all that a decision rests on.
type Observed struct {
	Now time.Time
	// Group is nil if Auto Scaling has no such group.
	Group *asg.Group
	// Records holds each member's, by instance id: one for each of its deployment groups, in order, and at least one.
	Records map[string][]Record
	// DeploymentGroups holds an entry for each deployment group that a record names.
	DeploymentGroups map[roster.Fleet]DeploymentGroup
	// Release is the request's deployment, or nil if it names none.
	Release *Release
}

// Record is what the table says of a member.
type Record struct {
	Fleet  roster.Fleet
	Node   roster.Node
	Ledger roster.Ledger
	// MayHaveMoved says that, if its daemon is stopped, another fleet may hold a newer record.
	MayHaveMoved bool
}

// DeploymentGroup is what CodeDeploy says of a deployment group.
type DeploymentGroup struct {
	Missing bool
	// Group's Revision is empty if no release has succeeded.
	roster.Group
	// Unfit says why the roll call refuses the group.
	Unfit string
	// Releasing is the release that runs now, if that was asked.
	Releasing string
	// Proofs are those that the gate found for itself, by instance id.
	Proofs map[string]Proof
	// Cleared holds the instances that blocked a member, and no longer stand in the way.
	Cleared map[string]bool
}

// Proof is a deployment that made an instance current, in one of its incarnations.
type Proof struct{ Deployment, Incarnation string }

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
	// Desired and Ready are capacity: instances, unless the group weights its types.
	Desired int `json:"desired"`
	Ready   int `json:"ready"`
	// WithoutCode is how much of Ready passes only because nothing has been released yet.
	WithoutCode int      `json:"without_code,omitempty"`
	Members     []Member `json:"nodes"`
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
}

// Decide says whether the group passes, may yet pass, or will not.
func Decide(r Request, o Observed) Decision {
	d := Decision{ScalingGroup: r.ScalingGroup, Members: []Member{}}
	if o.Group == nil {
		return d.because(GaveUp, "there is no such Auto Scaling group in this account and region")
	}
	d.Desired = o.Group.Desired
	var hopeless, outOfAttempts string
	for _, m := range slices.SortedFunc(slices.Values(o.Group.Members), func(a, b asg.Member) int { return strings.Compare(a.ID, b.ID) }) {
		if !m.Lifecycle.Counted() {
			continue
		}
		member, group := o.judge(r, m)
		if member.Passes {
			d.Ready += m.Weight
		}
		if member.Passes && member.State == roster.NoRevision {
			d.WithoutCode += m.Weight
		}
		if member.State.OutOfAttempts() && group.Releasing == "" && outOfAttempts == "" {
			outOfAttempts = fmt.Sprintf("%s is %s, and will get no more deployments", m.ID, member.State)
			if member.WaitsFor != "" {
				outOfAttempts += " of " + member.WaitsFor
			}
		}
		for _, record := range o.Records[m.ID] {
			hopeless = cmp.Or(hopeless, obstacle(r, record.Fleet, o.DeploymentGroups[record.Fleet]))
		}
		d.Members = append(d.Members, member)
	}
	return d.conclude(r, o, hopeless, outOfAttempts)
}

// conclude gives the outcome. Its last two arguments are reasons to give up, or "".
func (d Decision) conclude(r Request, o Observed, hopeless, outOfAttempts string) Decision {
	count := fmt.Sprintf("%d of %d ready", d.Ready, d.Desired)
	if d.WithoutCode > 0 {
		count = fmt.Sprintf("%d of %d can take a release, but have no code yet", d.Ready, d.Desired)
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
		return d.because(GaveUp, fmt.Sprintf("its desired capacity is 0; pass %s if that is intended", usage.AllowEmpty))
	case hopeless != "":
		return d.because(GaveUp, hopeless)
	case d.Ready >= d.Desired:
		return d.because(Passed, count)
	case outOfAttempts != "":
		return d.because(GaveUp, count+"; "+outOfAttempts)
	case o.Group.Shortfall() > 0:
		return d.because(Waiting, fmt.Sprintf("%s; Auto Scaling has yet to launch %d", count, o.Group.Shortfall()))
	}
	return d.because(Waiting, count)
}

// judge goes by the first deployment group that the member lacks, which it also returns.
func (o Observed) judge(r Request, m asg.Member) (member Member, group DeploymentGroup) {
	member = Member{ID: m.ID, Lifecycle: m.Lifecycle}
	records := o.Records[m.ID]
	for _, record := range records {
		group = o.DeploymentGroups[record.Fleet]
		s := statusOf(record, group, o.Now)
		passes := s.State == roster.Ready || stoppedWithProof(record, group) || s.State == roster.NoRevision && r.AllowNoRevision
		if o.Release != nil && (len(records) == 1 || o.Release.Fleet == record.Fleet) {
			s, passes = o.Release.judge(m.ID, s, passes)
		}
		if len(records) > 1 && s.State.InRollCall() {
			s = s.In(record.Fleet)
		}
		if member.NodeStatus, member.Passes = s, passes && m.Lifecycle == asg.InService; !passes || s.State == roster.NoRevision {
			break
		}
	}
	return member, group
}

func (d Decision) because(outcome Outcome, reason string) Decision {
	d.Outcome, d.Reason = outcome, reason
	return d
}

// obstacle says why no node of the fleet can become ready, or returns "".
func obstacle(r Request, fleet roster.Fleet, t DeploymentGroup) string {
	switch {
	case !fleet.HasRollCall() || t.Missing:
		return ""
	case t.Unfit != "":
		return fmt.Sprintf("%s is refused: %s", fleet, t.Unfit)
	case t.Revision == "" && t.Releasing == "" && r.Deployment == "" && !r.AllowNoRevision:
		return fmt.Sprintf("%s has no revision yet; release one, or pass %s to accept nodes whose agent runs", fleet, usage.AllowNoRevision)
	}
	return ""
}
