package simulation

import (
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/testmode"
)

const (
	joinEvery = 20 * time.Second
	loseEvery = 5 * time.Minute
	churnFor  = 40 * time.Minute
	// afterChurn is how much longer the last nodes are given.
	afterChurn = 10 * time.Minute
)

func TestMeasureChurn(t *testing.T) {
	testmode.Measurement(t)
	for _, config := range []string{codedeploy.AllAtOnce, codedeploy.OneAtATime} {
		t.Run(config, func(t *testing.T) {
			of := shape{1, config, time.Minute}
			synctest.Test(t, func(t *testing.T) {
				s := newScaleOut(of)
				defer s.Close()
				fleet := s.startDaemons()
				defer fleet.Close()
				s.churn(t, "rollcall", func(id string) bool { return fleet.Status(id).Ready })
			})
			synctest.Test(t, func(t *testing.T) {
				s := newScaleOut(of)
				defer s.Close()
				defer s.startRecipe()()
				s.churn(t, "recipe", func(string) bool { return true })
			})
		})
	}
}

// churn reports how long nodes wait from their launch until they serve and are ready.
// Each node that is lost is in mid-install, which is the worst case.
func (s *scaleOut) churn(t *testing.T, who string, ready func(id string) bool) {
	var (
		start, nextJoin, nextLoss = time.Now(), time.Now().Add(joinEvery), time.Now().Add(loseEvery)
		waited                    = map[string]time.Duration{}
		waiting                   []*ec2.Instance
		lost                      int
	)
	for ; time.Since(start) < churnFor || len(waiting) > 0 && time.Since(start) < churnFor+afterChurn; time.Sleep(time.Second) {
		var serving []*ec2.Instance
		s.Do(func() {
			churning := time.Since(start) < churnFor
			if churning && !s.Now().Before(nextJoin) {
				nextJoin = nextJoin.Add(joinEvery)
				s.group.Stagger = 0
				s.group.ScaleTo(s.group.Desired + 1)
			}
			if churning && !s.Now().Before(nextLoss) && s.loseOne() {
				nextLoss, lost = nextLoss.Add(loseEvery), lost+1
			}
			waiting = slices.DeleteFunc(slices.Clone(s.EC2.Instances()), func(i *ec2.Instance) bool {
				return waited[i.ID] > 0 || i.State == ec2.Terminated
			})
			serving = slices.DeleteFunc(slices.Clone(waiting), func(i *ec2.Instance) bool { return !s.web.Serving(i.ID) })
		})
		for _, i := range serving {
			if ready(i.ID) {
				waited[i.ID] = time.Since(i.Created)
			}
		}
	}
	waits := slices.Collect(maps.Values(waited))
	for _, i := range waiting {
		waits = append(waits, time.Since(i.Created))
	}
	slices.Sort(waits)
	t.Logf("%s: %d nodes, %d lost; waits: median %s, longest %s; %d still waiting at the end",
		who, len(waits), lost, waits[len(waits)/2].Round(time.Second), waits[len(waits)-1].Round(time.Second), len(waiting))
}

// loseOne terminates an instance that is installing, and reports whether there was one.
func (s *scaleOut) loseOne() bool {
	all := s.web.Deployments()
	for _, target := range all[len(all)-1].Targets {
		if target.Status == codedeploy.InProgress && s.EC2.Instance(target.InstanceID).Up {
			s.EC2.Terminate(target.InstanceID)
			return true
		}
	}
	return false
}
