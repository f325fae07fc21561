package gate

import (
	"errors"
	"strings"
	"testing"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

var web = roster.Fleet{Application: "shop", Group: "web"}

// scene is a group of one ready node, for a case to change.
type scene struct {
	Request
	Record
	group      *asg.Group
	deployment DeploymentGroup
	now        time.Time
}

func (s *scene) judged(state roster.State) { s.Node.Verdict.State = state }

func (s *scene) stopWithProof() {
	s.Node.Presence.Stopped, s.deployment.Proofs["i-1"] = true, Proof{"d-1", "a"}
}

func TestDecide(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		want   Outcome
		says   string
	}{
		"ready":                {func(*scene) {}, Passed, "1 of 1"},
		"unknown group":        {func(s *scene) { s.group = nil }, GaveUp, "no such"},
		"unknown is not empty": {func(s *scene) { s.group, s.AllowEmpty = nil, true }, GaveUp, "no such"},
		"empty":                {func(s *scene) { s.group.Desired = 0 }, GaveUp, "--allow-empty"},
		"empty and allowed":    {func(s *scene) { s.group.Desired, s.AllowEmpty = 0, true }, Passed, "empty"},
		"being deleted":        {func(s *scene) { s.group.Deleting = true }, GaveUp, "deleted"},
		"short":                {func(s *scene) { s.group.Desired = 3 }, Waiting, "launch 2"},
		"weighted":             {func(s *scene) { s.group.Desired, s.group.Members[0].Weight = 3, 4 }, Passed, "4 of 3"},
		"held by a hook":       {func(s *scene) { s.group.Members[0].Lifecycle = asg.PendingWait }, Waiting, "0 of 1"},
		"leaving":              {func(s *scene) { s.group.Members[0].Lifecycle = "Terminating" }, Waiting, "launch 1"},
		"stale":                {func(s *scene) { s.now = s.now.Add(time.Hour) }, Waiting, "0 of 1"},
		"unreadable":           {func(s *scene) { s.Node.Unreadable = errors.New("damaged") }, Waiting, "0 of 1"},
		"no deployment group":  {func(s *scene) { s.Record.Fleet, s.Node.Verdict = roster.Fleet{}, nil }, Passed, ""},
		"group is missing":     {func(s *scene) { s.deployment = DeploymentGroup{Missing: true} }, Waiting, ""},
		"group was made again": {func(s *scene) { s.deployment.ID = "g2" }, Waiting, ""},
		"refused":              {func(s *scene) { s.deployment.Unfit = "blue/green" }, GaveUp, "blue/green"},

		"proven with no daemon": {func(s *scene) { s.Node.Presence, s.Node.Verdict.Incarnation = nil, "" }, Passed, ""},
		"no daemon and outdated": {func(s *scene) {
			s.Node.Presence, s.Node.Verdict.Incarnation, s.deployment.Revision = nil, "", "r2"
		}, Waiting, ""},

		"stopped, with proof":        {func(s *scene) { s.stopWithProof() }, Passed, ""},
		"stopped, with none":         {func(s *scene) { s.Node.Presence.Stopped = true }, Waiting, ""},
		"stopped while leaving":      {func(s *scene) { s.stopWithProof(); s.Node.Presence.Away = "Terminated" }, Waiting, ""},
		"stopped, and perhaps moved": {func(s *scene) { s.stopWithProof(); s.MayHaveMoved = true }, Waiting, ""},

		"no revision": {func(s *scene) { s.deployment.Revision = "" }, GaveUp, "--allow-no-revision"},
		"first release runs": {func(s *scene) {
			s.deployment.Revision, s.deployment.Releasing = "", "d-1"
			s.judged(roster.Waiting)
		}, Waiting, ""},
		"no revision, allowed": {func(s *scene) { s.deployment.Revision, s.AllowNoRevision = "", true; s.judged(roster.Waiting) }, Passed, ""},
		"allowed, but no agent": {func(s *scene) {
			s.deployment.Revision, s.AllowNoRevision, s.Node.Presence.Answered, s.Node.Verdict = "", true, false, nil
		}, Waiting, ""},
		"allowed, but there is one now": {func(s *scene) {
			s.AllowNoRevision, s.Ledger.State, s.Node.Verdict = true, roster.NoRevision, nil
		}, Waiting, ""},

		"failed":                   {func(s *scene) { s.judged(roster.Failed) }, GaveUp, "i-1 is failed"},
		"unproven":                 {func(s *scene) { s.judged(roster.Unproven) }, GaveUp, "i-1 is unproven"},
		"blocked":                  {func(s *scene) { s.judged(roster.Blocked) }, GaveUp, "i-1 is blocked"},
		"blocker gone":             {func(s *scene) { s.judged(roster.Blocked); s.Node.Verdict.BlockedBy = "i-gone" }, Waiting, ""},
		"failed, release runs":     {func(s *scene) { s.judged(roster.Failed); s.deployment.Releasing = "d-2" }, Waiting, ""},
		"failed on older revision": {func(s *scene) { s.judged(roster.Failed); s.deployment.Revision = "r2" }, Waiting, ""},
		"failed, then fixed": {func(s *scene) {
			s.judged(roster.Failed)
			s.deployment.Proofs["i-1"] = Proof{"d-2", "a"}
		}, Passed, ""},
		"fixed, and its check waits": {func(s *scene) {
			s.judged(roster.Failed)
			s.deployment.Proofs["i-1"] = Proof{"d-2", "a"}
			s.Node.Presence.Check.Phase = roster.CheckWaits
		}, Waiting, ""},
		"check failed, release runs": {func(s *scene) { s.Node.Presence.Check.Phase, s.deployment.Releasing = roster.CheckFailed, "d-2" }, Waiting, ""},
		"stopped before its check":   {func(s *scene) { s.stopWithProof(); s.Node.Presence.Check.Phase = roster.CheckRuns }, Waiting, ""},
		"failed while held": {func(s *scene) {
			s.judged(roster.Failed)
			s.Node.Presence.Hold.Since, s.group.Members[0].Lifecycle = s.now, asg.PendingWait
		}, Waiting, ""},
		"abandoned too late": {func(s *scene) { s.stopWithProof(); s.Node.Presence.Hold.Abandoned = "why" }, GaveUp, "entered service"},
		"fixed in an earlier incarnation": {func(s *scene) {
			s.judged(roster.Failed)
			s.deployment.Proofs["i-1"] = Proof{"d-2", "z"}
		}, GaveUp, ""},
	} {
		s := scene{
			now:   time.Unix(1e9, 0),
			group: &asg.Group{Desired: 1, Members: []asg.Member{{ID: "i-1", Lifecycle: asg.InService, Weight: 1}}},
			deployment: DeploymentGroup{
				Group: roster.Group{ID: "g1", Revision: "r1"}, Proofs: map[string]Proof{}, Cleared: map[string]bool{"i-gone": true},
			},
		}
		s.Record = Record{Fleet: web, Node: roster.Node{
			ID:       "i-1",
			Presence: &roster.Presence{Heartbeat: s.now, Incarnation: "a", Answered: true},
			Verdict:  &roster.Verdict{State: roster.Ready, Incarnation: "a", GroupID: "g1", Revision: "r1"},
		}}
		c.change(&s)
		got := Decide(s.Request, Observed{
			Now: s.now, Group: s.group, Records: map[string][]Record{"i-1": {s.Record}},
			DeploymentGroups: map[roster.Fleet]DeploymentGroup{web: s.deployment},
		})
		if got.Outcome != c.want || !strings.Contains(got.Reason, c.says) {
			t.Errorf("%s: got %s (%s), want %s (%s)", name, got.Outcome, got.Reason, c.want, c.says)
		}
	}
}

func TestMatchFollowsTheNewestRecord(t *testing.T) {
	at := func(second int64) []roster.Node {
		return []roster.Node{{ID: "i-1", Presence: &roster.Presence{Heartbeat: time.Unix(second, 0)}}}
	}
	records := match([]asg.Member{{ID: "i-1"}, {ID: "i-2"}}, []roster.Snapshot{
		{Nodes: at(1)}, {Fleet: web, Nodes: at(3)}, {Fleet: roster.Fleet{Application: "x", Group: "y"}, Nodes: at(2)},
	}, roster.Fleet{})
	if records["i-1"][0].Fleet != web || records["i-2"][0].Fleet != web {
		t.Errorf("got %+v, want both in %s", records, web)
	}
}
