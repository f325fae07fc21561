package simulation

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/tests/testmode"
)

func TestMeasureFailedNodes(t *testing.T) {
	testmode.Measurement(t)
	synctest.Test(t, func(t *testing.T) {
		s := newScaleOut(shape{200, codedeploy.AllAtOnce, 30 * time.Second})
		defer s.Close()
		s.Do(func() { s.web.Fails = func(string, string) *codedeploy.Failure { return &codedeploy.Failure{} } })
		fleet := s.startDaemons()
		defer fleet.Close()
		s.await(t, fleet, roster.Failed)
		time.Sleep(2 * time.Minute)
		s.ForgetCalls()
		time.Sleep(10 * time.Minute)
		t.Logf("200 failed nodes: %.1f looks a minute", float64(len(s.Calls("codedeploy:GetDeploymentGroup")))/10)
	})
}

// TestMeasureDeadRecords gives the table three days of records, one a minute, which TTL has not yet deleted.
func TestMeasureDeadRecords(t *testing.T) {
	testmode.Measurement(t)
	for _, dead := range []int{0, 3 * 24 * 60} {
		synctest.Test(t, func(t *testing.T) {
			s := newScaleOut(shape{1, codedeploy.AllAtOnce, 30 * time.Second})
			defer s.Close()
			records := &roster.Roster{Fleet: roster.Fleet{Application: "shop", Group: "web"}, Table: store.Open(s.Config(), "rollcall")}
			for age := range dead {
				at := time.Now().Add(-time.Duration(age) * time.Minute)
				n, err := records.WritePresence(t.Context(), roster.Node{ID: fmt.Sprintf("i-%017x", age)}, roster.Presence{
					Incarnation: "boot", Heartbeat: at, Answered: true,
				})
				must(t, err)
				proof := roster.Verdict{
					State: roster.Ready, Reason: "its own target succeeded in deployment d-ABCDEFGHI", Incarnation: "boot", GroupID: s.web.ID,
				}
				must(t, records.WriteVerdict(t.Context(), n, proof, at))
			}
			fleet := s.startDaemons()
			defer fleet.Close()
			for _, round := range []string{"first", "second"} {
				from := time.Now()
				s.await(t, fleet, roster.Ready)
				units := 0.0
				s.Do(func() {
					for _, u := range s.DynamoDB.Usage("rollcall", "fleet#shop/web") {
						if u.Second.After(from) {
							units += u.Read
						}
					}
					s.group.ScaleTo(s.group.Desired + 1)
				})
				t.Logf("%d dead records, %s round: %.0f read units, or %.2f MB", dead, round, units, units*4096/1e6)
				time.Sleep(5 * time.Second)
				s.Do(func() { s.ids = s.group.InstanceIDs() })
			}
		})
	}
}
