package gate

import (
	"context"
	"slices"
	"time"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
)

// longestLaunch is how far back the search for a failed launch deployment goes.
const longestLaunch = 2 * time.Hour

// groupReader watches one deployment group. CodeDeploy's rate limit is low and
// is shared with the leader, so its polls back off.
type groupReader struct {
	client  *awscodedeploy.Client
	ec2     *ec2instance.Client
	backoff pace.Backoff
	// history is that of the group with groupID. One that is made again keeps its name, but not its id.
	history *awscodedeploy.History
	later   *awscodedeploy.LaterInstalls
	groupID string

	last     DeploymentGroup
	nextLook time.Time
}

func (t *groupReader) due() bool { return !time.Now().Before(t.nextLook) }

// read looks at CodeDeploy, and keeps what it finds in last. nodes are the fleet's records.
func (t *groupReader) read(ctx context.Context, members []Record, nodes []roster.Node, now time.Time) error {
	current, err := t.look(ctx, members, nodes, now)
	if awscodedeploy.IsMissingGroup(err) {
		current, err = DeploymentGroup{Missing: true}, nil
	}
	if err != nil {
		return err
	}
	t.last = current
	t.nextLook = time.Now().Add(t.backoff.Next())
	return nil
}

func (t *groupReader) look(ctx context.Context, members []Record, nodes []roster.Node, now time.Time) (DeploymentGroup, error) {
	group, err := t.refresh(ctx, now)
	if err != nil {
		return DeploymentGroup{}, err
	}
	current := describe(group)
	if current.Unfit != "" {
		return current, nil
	}
	if running := t.history.Running(); running != nil && running.Kind == awscodedeploy.Release {
		current.Releasing = running.ID
	}
	if current.Revision == "" {
		return current, nil
	}
	records := map[string]roster.Node{}
	for _, n := range nodes {
		records[n.ID] = n
		if n.ProofHolds(current.Group) {
			t.history.Claim(n.Verdict.Deployment, n.ID)
		}
	}
	t.history.RenewBudget()
	subjects := slices.DeleteFunc(slices.Clone(members), func(r Record) bool { return !needsProof(r, current, now) })
	if err := t.findProofs(ctx, group, subjects, current, now); err != nil {
		return DeploymentGroup{}, err
	}
	t.history.RenewBudget() // a vain search for one member's proof must not hold up the others
	if current.provesAny(members) {
		if current.Installing, err = t.later.UnderWay(ctx); err != nil {
			return DeploymentGroup{}, err
		}
	}
	if err := t.findFailures(ctx, members, current, now); err != nil {
		return DeploymentGroup{}, err
	}
	current.Cleared, err = t.findCleared(ctx, group, subjects, records)
	return current, err
}

// refresh reads the group after its history, or a release that ended in between would show
// neither as running nor as the group's revision.
func (t *groupReader) refresh(ctx context.Context, now time.Time) (awscodedeploy.Group, error) {
	for {
		if t.history != nil {
			if err := t.history.Refresh(ctx, now); err != nil {
				return awscodedeploy.Group{}, err
			}
		}
		group, err := t.client.Group(ctx)
		if err != nil || group.Unfit() != "" {
			return group, err
		}
		if t.history != nil && group.ID == t.groupID {
			return group, nil
		}
		t.history = t.client.History()
		t.later = t.history.LaterInstalls()
		t.groupID = group.ID
	}
}

func identify(g awscodedeploy.Group) roster.Group {
	return roster.Group{ID: g.ID, Revision: g.Revision.Fingerprint()}
}

func describe(g awscodedeploy.Group) DeploymentGroup {
	return DeploymentGroup{
		Group: identify(g), Unfit: g.Unfit(),
		Proofs: map[string]Proof{}, Failed: map[string]FailedInstall{}, PassedBy: map[string]string{}, Unread: map[string]bool{},
	}
}

// findProofs adds to current what CodeDeploy knows of the members for which no daemon will ask.
func (t *groupReader) findProofs(
	ctx context.Context, group awscodedeploy.Group, subjects []Record, current DeploymentGroup, now time.Time,
) error {
	var ids []string
	for _, r := range subjects {
		ids = append(ids, r.Node.ID)
	}
	found, err := t.ec2.Describe(ctx, ids)
	if err != nil {
		return err
	}
	for _, r := range subjects {
		n := r.Node
		if !found[n.ID].Up() {
			continue // a shutdown also stops the daemon cleanly
		}
		if n.ProofHolds(current.Group) {
			current.Proofs[n.ID] = Proof{Deployment: n.Verdict.Deployment, Incarnation: n.Incarnation()}
			continue
		}
		subject := awscodedeploy.SubjectOf(n.ID, found[n.ID])
		subject.Hints = n.Hints()
		evidence, err := t.history.Examine(ctx, group, subject)
		if err != nil {
			return err
		}
		if evidence.Current {
			current.Proofs[n.ID] = Proof{Deployment: evidence.Deployment, Incarnation: n.Incarnation()}
		}
		if evidence.Failure == nil || !n.Silent(now) {
			continue
		}
		// A catch-up that failed is the roll call's to try again.
		if d := t.history.Get(evidence.Deployment); d.Kind == awscodedeploy.Release {
			current.Failed[n.ID] = failedInstall(awscodedeploy.FailedTarget{Deployment: *d, Failure: *evidence.Failure}, now)
		}
	}
	return nil
}

// findFailures adds to current the installs that have failed on members since their proof. No daemon follows those.
func (t *groupReader) findFailures(ctx context.Context, members []Record, current DeploymentGroup, now time.Time) error {
	for _, r := range members {
		n := r.Node
		proof, proven := current.proofOf(n)
		if !proven {
			continue
		}
		switch failed, known, err := t.later.FailedSince(ctx, n.ID, proof); {
		case err != nil:
			return err
		case !known:
			current.Unread[n.ID] = true
		case failed != nil && failed.PassedBy:
			current.PassedBy[n.ID] = failed.Deployment.ID
		case failed != nil:
			current.Failed[n.ID] = failedInstall(*failed, now)
		}
	}
	return nil
}

// launchFailure returns the install for which CodeDeploy's own launch hook has just abandoned the instance, if it has.
func (t *groupReader) launchFailure(ctx context.Context, instance string, now time.Time) (roster.Failure, error) {
	if t.history == nil {
		return roster.Failure{}, nil
	}
	failed, err := t.history.FailedLaunch(ctx, instance, now.Add(-longestLaunch))
	if failed == nil {
		return roster.Failure{}, err
	}
	return failureOf(failed.Deployment.ID, failed.Failure), nil
}

func failedInstall(target awscodedeploy.FailedTarget, now time.Time) FailedInstall {
	d := target.Deployment
	return FailedInstall{Failure: failureOf(d.ID, target.Failure), MayRollBack: !d.Ended() || now.Sub(d.Completed) <= showsWithin}
}

func failureOf(deployment string, f awscodedeploy.Failure) roster.Failure {
	return roster.Failure{Deployment: deployment, Event: f.Event, Script: f.Script, Message: f.Message, LogTail: f.LogTail}
}

func (t *groupReader) findCleared(
	ctx context.Context, group awscodedeploy.Group, subjects []Record, records map[string]roster.Node,
) (map[string]bool, error) {
	var blockers []string
	for _, r := range subjects {
		if v := r.Node.Verdict; v != nil && v.BlockedBy != "" && !slices.Contains(blockers, v.BlockedBy) {
			blockers = append(blockers, v.BlockedBy)
		}
	}
	if len(blockers) == 0 {
		return nil, nil
	}
	selected, err := t.client.Selected(ctx, group, blockers)
	cleared := map[string]bool{}
	for _, id := range blockers {
		cleared[id] = !records[id].Blocks(identify(group), selected[id])
	}
	return cleared, err
}
