package doctor

import (
	"testing"
	"time"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
)

func TestAStoppedInstanceIsAFindingOnlyWhileItBlocksANode(t *testing.T) {
	now := time.Unix(1e9, 0)
	for blocker, wantFindings := range map[string]int{"i-stopped": 1, "i-other": 0} {
		d := deploymentGroupFacts{group: &awscodedeploy.Group{}, stopped: []ec2instance.Machine{{ID: "i-stopped"}}}
		d.Fleet = roster.Fleet{Application: "shop", Group: "web"}
		d.Nodes = []roster.Node{{
			ID:       "i-new",
			Presence: &roster.Presence{Heartbeat: now, Incarnation: "a", Answered: true},
			Verdict:  &roster.Verdict{State: roster.Blocked, Incarnation: "a", BlockedBy: blocker},
		}}
		var r Report
		facts{now: now}.checkStopped(findings{all: &r.Findings, notes: &r.Notes}, d)
		if len(r.Findings) != wantFindings || len(r.Notes) != 1-wantFindings {
			t.Errorf("blocked by %s: got %+v", blocker, r)
		}
	}
}
