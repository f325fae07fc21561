package codedeploy

import "time"

// Switches choose between behaviours that AWS does not document. A catch-up is
// a deployment to outdated instances only.
type Switches struct {
	// WaitFlagTurnsTrue shows an ECS deployment's termination wait in instanceTerminationWaitTimeStarted.
	WaitFlagTurnsTrue bool
	// RevisionRequired refuses a catch-up that names no revision.
	RevisionRequired bool
	// OutdatedAgainstGroup judges instances by the group's revision, not the one sent.
	OutdatedAgainstGroup bool
	// NoRevisionFailsLater accepts a catch-up of a group with no revision, then fails it.
	NoRevisionFailsLater bool
	// EmptyCatchUpSucceeds ends a catch-up with no targets as Succeeded, not Failed.
	EmptyCatchUpSucceeds bool
	// CurrentListedAsSkipped lists current instances among a catch-up's targets.
	CurrentListedAsSkipped bool
	// TagSkipsPending leaves out tag matches that a launch hook still holds.
	TagSkipsPending bool
	// TagLag hides a tag that was added after the launch from tag filters for this long, on the caller's clock.
	TagLag time.Duration
	// TargetsFixedAtCall chooses targets at the call, not on leaving Created.
	TargetsFixedAtCall bool
	// FailedReleaseStaysCurrent keeps instances current that got a failed release.
	FailedReleaseStaysCurrent bool
	// PartialSuccessOutdated keeps instances outdated that succeeded in a failed catch-up.
	PartialSuccessOutdated bool
	// RollbackOnlyTargets rolls a failed catch-up back on its targets, not the fleet.
	RollbackOnlyTargets bool
	// EmptyRollbackIgnored keeps the group's rollback setting when sent an empty one.
	EmptyRollbackIgnored bool
	// ListUnordered lists deployments in an order unrelated to their age.
	ListUnordered bool
	// ShortPages makes lists begin with an empty page and go on in short ones.
	ShortPages bool
	// ReadLag hides a new deployment from reads for this long, on the caller's clock.
	ReadLag time.Duration
	// BatchMissingFails fails a batch read with an unknown id rather than dropping it.
	BatchMissingFails bool
	// LastExcludesLaunch keeps launch deployments out of the group's last deployments.
	LastExcludesLaunch bool
	// EarlyTargetMissing says "not a target" before the target list is built.
	EarlyTargetMissing bool
	// UntriedStayPending leaves the untried targets of a failed deployment Pending.
	UntriedStayPending bool
	// MinHealthyOverTargets counts the minimum of healthy hosts over targets, not the group.
	MinHealthyOverTargets bool
	// FreshRunTogether installs on all new instances at once, whatever the batch size.
	FreshRunTogether bool
	// LaunchBlocksCreate refuses CreateDeployment while a launch deployment runs.
	LaunchBlocksCreate bool
	// LaunchNoRevisionAbandons abandons launches while the group has no revision.
	LaunchNoRevisionAbandons bool
	// FollowOnOnlyForLaunches starts follow-ons only for instances launched during a
	// release, not for any member that is outdated after a success.
	FollowOnOnlyForLaunches bool
	// LongAgentTimeout waits an hour for a silent agent, not five minutes.
	LongAgentTimeout bool
	// StopWaitsForEvent ends a stopped deployment only when its running events have ended or timed out.
	StopWaitsForEvent bool
	// StoppedTargetsFail shows the installs that a stop cut short as Failed, not Skipped.
	StoppedTargetsFail bool
	// CreatorInCamelCase spells the creator of launch deployments autoScaling.
	CreatorInCamelCase bool
	// OutdatedOnBlueGreen is what a catch-up does to a blue/green group.
	OutdatedOnBlueGreen BlueGreenCatchUp
	// RateLimited allows about one call a second, shared by all callers.
	RateLimited bool
}

// BlueGreenCatchUp is the effect of a catch-up on a blue/green group.
type BlueGreenCatchUp int

// The effects.
const (
	CopiesFleet BlueGreenCatchUp = iota
	Refused
	InPlace
)
