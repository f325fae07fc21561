package scaleout

import (
	"context"
	"fmt"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
)

// Later releases are CodeDeploy's business, once a host serves. But a host can have this group's revision
// and still be held, for another application or its ready check. A release that breaks it
// meanwhile must not be followed by its entry into service, so its proof is watched until then.

// heldNode is a node that has proof, and that rollcall's launch hook still holds.
type heldNode struct {
	roster.Node
	// disturbed is a deployment that is installing on it, or has not succeeded on it, since its proof.
	disturbed string
}

func (t *term) watchHeld(ctx context.Context, nodes []roster.Node, fresh bool) (held []heldNode, err error) {
	for _, n := range nodes {
		if n.Held() && live(n, t.now()) && n.ProofHolds(t.survey.identity()) {
			held = append(held, heldNode{Node: n})
		}
	}
	if len(held) == 0 || !fresh {
		return held, nil
	}
	var installing map[string]bool
	running := t.history.Running()
	if running != nil && running.Kind == awscodedeploy.Release {
		if installing, err = t.deployments.Installing(ctx, running.ID); err != nil {
			return nil, err
		}
	}
	for i, n := range held {
		evidence, err := t.history.Examine(ctx, t.survey.group, awscodedeploy.Subject{ID: n.ID, Hints: n.Hints()})
		switch {
		case err != nil:
			return nil, err
		case installing[n.ID]:
			held[i].disturbed = running.ID
		case !evidence.Current && evidence.Deployment != n.Verdict.Deployment:
			held[i].disturbed = evidence.Deployment
		}
	}
	return held, nil
}

// addHeld keeps the leader going for the held nodes, and withdraws the proof of those that have been disturbed.
func (a *assessment) addHeld(o observation) {
	for _, n := range o.held {
		a.unsettled++
		if n.disturbed == "" {
			continue
		}
		group := o.survey.identity()
		a.changes = append(a.changes, verdictChange{n.Node, roster.Verdict{
			State: roster.Waiting, Reason: fmt.Sprintf("deployment %s reached it while it was held", n.disturbed),
			Incarnation: n.Incarnation(), GroupID: group.ID, Revision: group.Revision, Disturbed: n.disturbed,
		}})
	}
}

// predatesDisturbance reports whether the candidate's evidence is older than the deployment that took its proof away.
// A stop can cut an install short and leave no failed target to show for it.
func (t *term) predatesDisturbance(c *candidate) bool {
	if c.Verdict == nil || c.Verdict.Disturbed == "" {
		return false
	}
	found, disturbed := t.history.Get(c.evidence.Deployment), t.history.Get(c.Verdict.Disturbed)
	return found != nil && disturbed != nil && found.Created.Before(disturbed.Created)
}
