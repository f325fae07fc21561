package scenario

import (
	"fmt"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
)

func (s shop) roster() *roster.Roster {
	return &roster.Roster{Fleet: roster.Fleet{Application: "shop", Group: "web"}, Table: store.Open(s.Config(), "rollcall")}
}

func TestFailedNodesShareOneLookAMinute(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		s.failOn("v1", func(string) bool { return true })
		ids := s.replace("green", 30)
		s.reach(10*time.Minute, roster.Failed, ids...)
		time.Sleep(2 * time.Minute)
		s.ForgetCalls()
		time.Sleep(10 * time.Minute)
		if looks := len(s.Calls("codedeploy:GetDeploymentGroup")); looks < 5 || looks > 10 {
			s.t.Errorf("%d looks in 10 minutes", looks)
		}
		s.release("v2")
		s.ready(3*time.Minute, "v2", ids...)
	})
}

// addDead writes the records of instances that EC2 no longer knows, one for each past minute.
func (s shop) addDead(n int) {
	s.t.Helper()
	records := s.roster()
	for age := range n {
		at := time.Now().Add(-time.Duration(age) * time.Minute)
		if _, err := records.WritePresence(s.t.Context(), roster.Node{ID: fmt.Sprintf("i-dead%d", age)}, roster.Presence{Incarnation: "a", Heartbeat: at}); err != nil {
			s.t.Fatal(err)
		}
	}
	s.ForgetCalls()
}

func (s shop) countRecords() int {
	s.t.Helper()
	nodes, err := s.roster().Nodes(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return len(nodes)
}

func TestTheLeaderDeletesTheLongDead(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		// A stopped instance keeps its record, however old.
		kept := read(s.scene, func() string { return s.EC2.Launch(ec2.Spec{}).ID })
		s.reach(2*time.Minute, roster.Unselected, kept)
		s.Do(func() { s.EC2.Stop(kept) })
		time.Sleep(3 * time.Hour)
		s.addDead(500)
		s.ready(2*time.Minute, "v1", s.replace("green", 2)...)
		if n := s.countRecords(); n < 3+55 || n > 3+60 {
			s.t.Errorf("%d records are left, want 3 and the last hour's dead", n)
		}
	})
}

func TestARoleThatMayNotDeleteStillWorks(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		s.addDead(100)
		s.Inject(gateway.Fault{Operation: "DeleteItem", Failure: gateway.Deny})
		s.ready(2*time.Minute, "v1", s.replace("green", 2)...)
		if n := len(s.Calls("dynamodb:DeleteItem")); n == 0 || n > 10 || s.countRecords() != 102 {
			s.t.Errorf("%d calls to delete, and %d records", n, s.countRecords())
		}
	})
}

func TestAWrongClockMakesNoNodeStale(t *testing.T) {
	for _, skew := range []time.Duration{-10 * time.Minute, 10 * time.Minute} {
		t.Run(skew.String(), func(t *testing.T) {
			playShop(t, allAtOnce, func(s shop) {
				ids := s.replace("green", 2)
				s.fleet.Skew(ids[0], skew)
				s.ready(2*time.Minute, "v1", ids...)
				// The reader's clock is wrong too, the other way.
				reader := s.roster()
				reader.Table.Clock.Local = func() time.Time { return time.Now().Add(-skew) }
				wantState := func(want roster.State) {
					n, err := reader.Node(s.t.Context(), ids[0])
					if got := reader.Fleet.StatusOf(n, roster.Ledger{}, reader.Table.Clock.Now()); err != nil || got.State != want {
						s.t.Errorf("got %+v (%v), want %s", got, err, want)
					}
				}
				wantState(roster.Ready)
				s.fleet.Kill(ids[0])
				time.Sleep(4 * time.Minute)
				wantState(roster.Stale)
			})
		})
	}
}
