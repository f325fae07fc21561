package scaleout

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
)

// ending is how a catch-up went for the node i-1.
type ending struct {
	status  types.DeploymentStatus
	code    types.ErrorCode
	failed  []string
	blocker string
}

var (
	ownFailure  = ending{"Failed", "HEALTH_CONSTRAINTS", []string{"i-1"}, "i-1"}
	blocked     = ending{"Failed", "HEALTH_CONSTRAINTS", []string{"i-0"}, "i-0"}
	siblingDied = ending{"Failed", "HEALTH_CONSTRAINTS", []string{"i-0"}, ""}
	alarm       = ending{"Stopped", "ALARM_ACTIVE", nil, ""}
	// An instance that a stop cut short may show as failed, but it blocks nobody.
	stopped = ending{"Stopped", "MANUAL_STOP", []string{"i-0"}, "i-0"}
	fault   = ending{"Failed", "THROTTLED", nil, ""}
)

func TestANodePaysOnlyForItsOwnFailures(t *testing.T) {
	for name, c := range map[string]struct {
		endings  []ending
		want     roster.State
		attempts int
	}{
		"its own failures":      {[]ending{ownFailure, ownFailure, ownFailure, ownFailure}, roster.Failed, 3},
		"a broken sibling":      {[]ending{blocked, blocked, blocked}, roster.Blocked, 0},
		"blocked, then its own": {[]ending{blocked, blocked, ownFailure}, roster.Retrying, 1},
		"nobody's fault":        {[]ending{alarm, alarm, alarm, stopped, stopped, stopped, fault, siblingDied}, roster.Waiting, 0},
		"its own among others":  {[]ending{ownFailure, alarm, fault, siblingDied, ownFailure}, roster.Retrying, 2},
	} {
		node := candidate{
			Node:       roster.Node{ID: "i-1", Presence: &roster.Presence{Incarnation: "a", Answered: true}},
			membership: membership{"web", asg.InService}, attached: true, sentFor: true,
		}
		in := circumstances{identity: roster.Group{ID: "g"}, blocks: func(string) bool { return true }, now: time.Unix(1e9, 0)}
		for i, e := range c.endings {
			d := awscodedeploy.Deployment{ID: fmt.Sprint("d-", i), Status: e.status, ErrorCode: e.code}
			in.finished, in.blocker = &awscodedeploy.Results{Deployment: d, Listed: map[string]bool{"i-1": true}, Failed: e.failed}, e.blocker
			if e.blocker == "i-1" {
				node.evidence = awscodedeploy.Evidence{Deployment: d.ID, Failure: &awscodedeploy.Failure{}}
			}
			// A verdict is judged again on each pass, and must count each deployment once.
			node.Verdict = new(judge(node, in))
			node.Verdict = new(judge(node, in))
		}
		if v := node.Verdict; v.State != c.want || v.Attempts != c.attempts {
			t.Errorf("%s: got %+v, want %s with %d attempts", name, v, c.want, c.attempts)
		}
		in.identity.ID, in.finished = "remade", nil
		if v := judge(node, in); v.Attempts+v.Blocks != 0 || roleOf(node, v, in.now) != due {
			t.Errorf("%s: the counts outlived their deployment group: %+v", name, v)
		}
	}
}

func TestAClearedBlockGivesBackOnlyWhatItTook(t *testing.T) {
	for name, c := range map[string]struct{ attempts, blocks, want int }{
		"by this version":    {1, 3, 1},
		"by an older leader": {3, 0, 0},
	} {
		n := roster.Node{Verdict: &roster.Verdict{State: roster.Blocked, BlockedBy: "i-0", Attempts: c.attempts, Blocks: c.blocks}}
		if v := n.CarriedOver(roster.Group{}, func(string) bool { return false }); v.State != roster.Waiting || v.Attempts != c.want {
			t.Errorf("%s: got %+v, want %d attempts", name, v, c.want)
		}
	}
}
