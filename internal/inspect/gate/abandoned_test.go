package gate

import (
	"testing"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

func TestWhichAbandonmentsCount(t *testing.T) {
	launched := time.Unix(1e9, 0)
	passing := Member{ID: "i-1", Lifecycle: asg.InService, Passes: true}
	pending := Member{ID: "i-1", Lifecycle: asg.PendingWait}
	for name, c := range map[string]struct {
		// member, if set, was first seen this long after the three that left.
		member  Member
		after   time.Duration
		change  func(*Observed)
		givesUp bool
	}{
		"no other member":           {givesUp: true},
		"only two":                  {change: func(o *Observed) { o.Departures = o.Departures[:2] }},
		"an older member passes":    {member: passing, after: -time.Minute, givesUp: true},
		"one of their batch passes": {member: passing},
		"one of their batch may":    {member: pending},
		"a replacement is pending":  {member: pending, after: time.Minute, givesUp: true},
		"a new launch template":     {change: func(o *Observed) { o.Group.Template.Version = "2" }},
		"the latest template":       {change: func(o *Observed) { o.Group.Template.Version = "$Latest" }, givesUp: true},
		"a new revision":            {change: func(o *Observed) { o.DeploymentGroups[web] = DeploymentGroup{Group: roster.Group{Revision: "r2"}} }},
		"a release runs": {change: func(o *Observed) {
			o.DeploymentGroups[web] = DeploymentGroup{Group: roster.Group{Revision: "r1"}, Releasing: "d-2"}
		}},
	} {
		template := asg.Template{ID: "lt-1", Version: "1"}
		left := Departure{
			Member: asg.Member{Template: template}, FirstSeen: launched,
			Records: []Record{{Fleet: web, Node: roster.Node{Verdict: &roster.Verdict{Revision: "r1"}}}},
		}
		o := Observed{
			Group: &asg.Group{Template: template}, Departures: []Departure{left, left, left},
			FirstSeen:        map[string]time.Time{"i-1": launched.Add(c.after)},
			DeploymentGroups: map[roster.Fleet]DeploymentGroup{web: {Group: roster.Group{Revision: "r1"}}},
		}
		if c.change != nil {
			c.change(&o)
		}
		if got := o.keepsAbandoning([]Member{c.member}); (got != deadEnd{}) != c.givesUp {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
