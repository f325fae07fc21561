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

// groupReader watches one deployment group. CodeDeploy's rate limit is low and
// is shared with the leader, so its polls back off.
type groupReader struct {
	client  *awscodedeploy.Client
	history *awscodedeploy.History
	ec2     *ec2instance.Client
	backoff pace.Backoff

	last     DeploymentGroup
	nextLook time.Time
	// outOfAttempts holds the members that had no attempts left at the last look.
	outOfAttempts map[string]bool
}

// read returns the last look until another is due. A member that has just run out of
// attempts makes one due, so that the gate never gives up on old news. nodes are the fleet's records.
func (t *groupReader) read(ctx context.Context, members []Record, nodes []roster.Node, now time.Time) (DeploymentGroup, error) {
	due := !time.Now().Before(t.nextLook)
	outOfAttempts := map[string]bool{}
	for _, r := range members {
		outOfAttempts[r.Node.ID] = r.Fleet.StatusOf(r.Node, r.Ledger, now).State.OutOfAttempts()
		due = due || outOfAttempts[r.Node.ID] && !t.outOfAttempts[r.Node.ID]
	}
	if !due {
		return t.last, nil
	}
	current, err := t.look(ctx, members, nodes, now)
	if awscodedeploy.IsMissingGroup(err) {
		current, err = DeploymentGroup{Missing: true}, nil
	}
	if err != nil {
		return DeploymentGroup{}, err
	}
	t.last, t.outOfAttempts, t.nextLook = current, outOfAttempts, time.Now().Add(t.backoff.Next())
	return current, nil
}

func (t *groupReader) look(ctx context.Context, members []Record, nodes []roster.Node, now time.Time) (DeploymentGroup, error) {
	group, err := t.client.Group(ctx)
	if err != nil {
		return DeploymentGroup{}, err
	}
	current := describe(group)
	unproven := func(r Record) bool { return needsProof(r, current, now) }
	if current.Unfit != "" || current.Revision != "" && !slices.ContainsFunc(members, unproven) {
		return current, nil
	}

	if current.ID != t.last.ID {
		t.history = t.client.History()
	}
	if err := t.history.Refresh(ctx, now); err != nil {
		return DeploymentGroup{}, err
	}
	// Read again, or a release that ended in between would show neither as running
	// nor as the group's revision.
	if group, err = t.client.Group(ctx); err != nil {
		return DeploymentGroup{}, err
	}
	current = describe(group)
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
	subjects := slices.DeleteFunc(slices.Clone(members), func(r Record) bool { return !unproven(r) })
	if current.Proofs, err = t.findProofs(ctx, group, subjects); err != nil {
		return DeploymentGroup{}, err
	}
	current.Cleared, err = t.findCleared(ctx, group, subjects, records)
	return current, err
}

func identify(g awscodedeploy.Group) roster.Group {
	return roster.Group{ID: g.ID, Revision: g.Revision.Fingerprint()}
}

func describe(g awscodedeploy.Group) DeploymentGroup {
	return DeploymentGroup{Group: identify(g), Unfit: g.Unfit()}
}

func (t *groupReader) findProofs(ctx context.Context, group awscodedeploy.Group, subjects []Record) (map[string]Proof, error) {
	var ids []string
	for _, r := range subjects {
		ids = append(ids, r.Node.ID)
	}
	found, err := t.ec2.Describe(ctx, ids)
	if err != nil {
		return nil, err
	}
	t.history.RenewBudget()
	proofs := map[string]Proof{}
	for _, r := range subjects {
		n := r.Node
		switch {
		case !found[n.ID].Up(): // a shutdown also stops the daemon cleanly
		case n.ProofHolds(identify(group)):
			proofs[n.ID] = Proof{Deployment: n.Verdict.Deployment, Incarnation: n.Incarnation()}
		default:
			subject := awscodedeploy.SubjectOf(n.ID, found[n.ID])
			subject.Hints = n.Hints()
			evidence, err := t.history.Examine(ctx, group, subject)
			if err != nil {
				return nil, err
			}
			if evidence.Current {
				proofs[n.ID] = Proof{Deployment: evidence.Deployment, Incarnation: n.Incarnation()}
			}
		}
	}
	return proofs, nil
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
