package gate

import (
	"context"
	"slices"
	"time"

	"rollcall/internal/cloud/deployments"
	"rollcall/internal/cloud/machines"
	"rollcall/internal/pace"
)

// targetReader watches one deployment group. CodeDeploy's rate limit is low and
// is shared with the leader, so its polls back off.
type targetReader struct {
	client  *deployments.Client
	history *deployments.History
	ec2     *machines.Client
	backoff pace.Backoff

	last     Target
	nextLook time.Time
	// spent holds the members that were spent at the last look.
	spent map[string]bool
}

// read returns the last look until another is due. A newly spent member makes
// one due, so that the gate never gives up on old news.
func (t *targetReader) read(ctx context.Context, members []Record, now time.Time) (Target, error) {
	due := !now.Before(t.nextLook)
	spent := map[string]bool{}
	for _, r := range members {
		spent[r.Node.ID] = r.Fleet.Standing(r.Node, r.Ledger, now).State.Spent()
		due = due || spent[r.Node.ID] && !t.spent[r.Node.ID]
	}
	if !due {
		return t.last, nil
	}
	target, err := t.look(ctx, members, now)
	if deployments.IsMissingGroup(err) {
		target, err = Target{Missing: true}, nil
	}
	if err != nil {
		return Target{}, err
	}
	t.last, t.spent, t.nextLook = target, spent, now.Add(t.backoff.Next())
	return target, nil
}

func (t *targetReader) look(ctx context.Context, members []Record, now time.Time) (Target, error) {
	group, err := t.client.Group(ctx)
	if err != nil {
		return Target{}, err
	}
	target := describe(group)
	unproven := func(r Record) bool { return needsProof(r, target, now) }
	if target.Unfit != "" || target.Revision != "" && !slices.ContainsFunc(members, unproven) {
		return target, nil
	}

	if target.ID != t.last.ID {
		t.history = t.client.History()
	}
	if err := t.history.Refresh(ctx, now); err != nil {
		return Target{}, err
	}
	// Read again, or a release that ended in between would show neither as running
	// nor as the group's revision.
	if group, err = t.client.Group(ctx); err != nil {
		return Target{}, err
	}
	target = describe(group)
	if running := t.history.Running(); running != nil && running.Kind == deployments.Release {
		target.Releasing = running.ID
	}
	var subjects []Record
	for _, r := range members {
		if unproven(r) {
			subjects = append(subjects, r)
		} else if r.Node.Proven() {
			t.history.Claim(r.Node.Verdict.Deployment)
		}
	}
	if target.Revision != "" && len(subjects) > 0 {
		err = t.examine(ctx, group, subjects, target)
	}
	return target, err
}

func describe(g deployments.Group) Target {
	return Target{ID: g.ID, Unfit: g.Unfit(), Revision: g.Revision.Fingerprint(), Proofs: map[string]Proof{}, Gone: map[string]bool{}}
}

// examine fills in the target's Proofs and Gone.
func (t *targetReader) examine(ctx context.Context, group deployments.Group, subjects []Record, target Target) error {
	var ids []string
	for _, r := range subjects {
		ids = append(ids, r.Node.ID)
		if v := r.Node.Verdict; v != nil && v.BlockedBy != "" && !slices.Contains(ids, v.BlockedBy) {
			ids = append(ids, v.BlockedBy)
		}
	}
	found, err := t.ec2.Describe(ctx, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		target.Gone[id] = found[id].Gone()
	}
	t.history.RenewBudget()
	for _, r := range subjects {
		subject := deployments.Subject{ID: r.Node.ID, Launched: found[r.Node.ID].Launched}
		if p := r.Node.Presence; p != nil && p.Installed != "" {
			subject.Hints = []string{p.Installed}
		}
		evidence, err := t.history.Examine(ctx, group, subject)
		if err != nil {
			return err
		}
		if evidence.Current {
			target.Proofs[subject.ID] = Proof{Deployment: evidence.Deployment, Life: r.Node.Life()}
		}
	}
	return nil
}
