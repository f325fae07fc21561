package gate

import (
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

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
	// Hidden counts the applications and deployment groups that might select a member, and that IAM hides.
	Hidden int
	// TableCreated is zero until the wait is about to pass a group in which no daemon has a record.
	TableCreated time.Time
	// FirstSeen says when the wait first saw each member, and Departures who has left since, oldest first.
	FirstSeen  map[string]time.Time
	Departures []Departure
	// Provisional says that part of this comes from an earlier look, or was put off. No wait may end on it.
	Provisional bool
}

// Record is what the table says of a member.
type Record struct {
	Fleet  roster.Fleet
	Node   roster.Node
	Ledger roster.Ledger
	// MayHaveMoved says that, if its daemon is stopped, another fleet may hold a newer record.
	MayHaveMoved bool
	// NotInSettings says that the member has a daemon, but not in this fleet. Its own records follow this one.
	NotInSettings bool
	// TagsUnknown says that EC2 cannot tell yet whether a deployment group selects it.
	TagsUnknown bool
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
	// Installing holds the instances that a deployment is installing on, with its id. It is read only if a member has proof.
	Installing map[string]string
	// Failed holds the members whose newest target failed or was cut short, and which the roll call will not try again.
	Failed map[string]FailedInstall
	// PassedBy holds the members that a successful release left on an older revision, with its id.
	PassedBy map[string]string
	// Unread holds the members of which neither is known yet, because the history is long.
	Unread map[string]bool
	// Cleared holds the instances that blocked a member, and no longer stand in the way.
	Cleared map[string]bool
}

// Proof is a deployment that made an instance current, in one of its incarnations.
type Proof struct{ Deployment, Incarnation string }

// FailedInstall is a member's newest target, which failed.
type FailedInstall struct {
	Failure roster.Failure
	// MayRollBack says that an automatic rollback would not show yet.
	MayRollBack bool
}
