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

// afterChurn is how much longer the last nodes are given.
const afterChurn = 10 * time.Minute

// arrivals is how a fleet keeps changing. With no loseEvery, no node is lost.
type arrivals struct{ every, loseEvery, lasts time.Duration }

func TestMeasureChurn(t *testing.T) {
	testmode.Measurement(t)
	arrivals := arrivals{every: 20 * time.Second, loseEvery: 5 * time.Minute, lasts: 40 * time.Minute}
	for _, config := range []string{codedeploy.AllAtOnce, codedeploy.OneAtATime} {
		t.Run(config, func(t *testing.T) {
			of := shape{1, config, time.Minute}
			for _, who := range []string{"rollcall", "rollcall, with the hook"} {
				synctest.Test(t, func(t *testing.T) {
					s := newScaleOut(of)
					defer s.Close()
					if who != "rollcall" {
						s.addHook()
					}
					defer s.startDaemons().Close()
					s.churn(t, who, arrivals, s.web)
				})
			}
			synctest.Test(t, func(t *testing.T) {
				s := newScaleOut(of)
				defer s.Close()
				defer s.startRecipe()()
				s.churn(t, "recipe", arrivals, s.web)
			})
		})
	}
}

// churn reports how long nodes wait from their launch until they are in service with every application.
// Each node that is lost is in mid-install, which is the worst case.
func (s *scaleOut) churn(t *testing.T, who string, a arrivals, groups ...*codedeploy.Group) {
	var (
		start, nextJoin, nextLoss = time.Now(), time.Now().Add(a.every), time.Now().Add(a.loseEvery)
		waited                    = map[string]time.Duration{}
		waiting                   []*ec2.Instance
		lost, early               int
	)
	for ; time.Since(start) < a.lasts || len(waiting) > 0 && time.Since(start) < a.lasts+afterChurn; time.Sleep(time.Second) {
		s.Do(func() {
			churning := time.Since(start) < a.lasts
			if churning && !s.Now().Before(nextJoin) {
				nextJoin = nextJoin.Add(a.every)
				s.group.Stagger = 0
				s.group.ScaleTo(s.group.Desired + 1)
			}
			if churning && a.loseEvery > 0 && !s.Now().Before(nextLoss) && s.loseOne() {
				nextLoss, lost = nextLoss.Add(a.loseEvery), lost+1
			}
			waiting = nil
			for _, i := range s.EC2.Instances() {
				switch {
				case waited[i.ID] > 0, i.State == ec2.Terminated:
				case s.inService(i.ID, groups...):
					waited[i.ID] = time.Since(i.Created)
				default:
					waiting = append(waiting, i)
				}
			}
		})
	}
	waits := slices.Collect(maps.Values(waited))
	for _, i := range waiting {
		waits = append(waits, time.Since(i.Created))
	}
	slices.Sort(waits)
	s.Do(func() { early = outOfOrder(groups) })
	t.Logf("%s: %d nodes, %d lost; waits: median %s, longest %s; %d still waiting at the end; %d out of order",
		who, len(waits), lost, waits[len(waits)/2].Round(time.Second), waits[len(waits)-1].Round(time.Second), len(waiting), early)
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
