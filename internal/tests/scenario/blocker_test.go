package scenario

import (
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/ec2"
)

// stoppedHost makes an instance that the tag selects, that never had code, and that is off.
func (s shop) stoppedHost() string {
	return read(s.scene, func() string {
		id := s.EC2.Launch(ec2.Spec{Tags: webTag}).ID
		s.bare[id] = true
		s.EC2.FinishBoot(id)
		s.EC2.Stop(id)
		return id
	})
}

// At the group's own pace a stopped instance goes first, so no catch-up can get past it.
func TestAStoppedInstanceThatBlocksNewHostsIsNamedWithCuresThatWork(t *testing.T) {
	for cure, apply := range map[string]func(s shop, id string){
		"start it":        func(s shop, id string) { s.EC2.Start(id) },
		"terminate it":    func(s shop, id string) { s.EC2.Terminate(id) },
		"remove its tags": func(s shop, id string) { clear(s.EC2.Instance(id).Tags) },
	} {
		t.Run(cure, func(t *testing.T) {
			playShop(t, oneAtATime, func(s shop) {
				doubts["a release failed half way"](s)
				off := s.stoppedHost()
				h := s.launchHeld("green", 1, s.web.Serving)
				s.reach(10*time.Minute, roster.Blocked, h.ids...)
				s.wantReason(h.ids[0], off+" is stopped", cure)
				time.Sleep(time.Hour)
				s.settle(3)
				s.Do(func() { apply(s, off) })
				s.inService(8*time.Minute, h)
			})
		})
	}
}

// CodeDeploy may wait an hour for an agent that never takes the work.
func TestASilentAgentKeepsNoLaterHostWaitingForLong(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.Do(func() { s.CodeDeploy.Switches.LongAgentTimeout = true })
		ids := s.launch("green", 2)
		s.Do(func() { s.CodeDeploy.StopAgent(ids[0]) })
		s.ready(6*time.Minute, "v1", ids[1])
		s.ready(20*time.Minute, "v1", s.grow("green", 1)...)
		s.ready(8*time.Minute, "v1", s.grow("green", 1)...)
		s.wantNothingCutShort()
		s.Do(func() { s.CodeDeploy.StartAgent(ids[0]) })
		s.ready(3*time.Minute, "v1", ids[0])
	})
}
