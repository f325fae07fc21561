//go:build interop

package e2e

import (
	"testing"
	"time"

	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/tests/interop"
)

// The leader is killed as its call lands, so each version must finish the other's round.
func TestInteropMixedVersionsMakeOneCall(t *testing.T) {
	released := interop.First.Program(t, binDir, "rollcalld")
	for name, oldLeads := range map[string]bool{"the released daemon leads": true, "this one leads": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAccount(t)
			a.createTable()
			a.Do(func() { a.CodeDeploy.Switches.ReadLag = time.Second })
			s := &scaleOut{account: a, all: a.hosts(5)}
			s.last = s.all[4]
			a.Do(func() { a.group.Config = codedeploy.OneAtATime })
			for i, h := range s.all {
				if (i == 0) == oldLeads {
					h.program = released
				}
				if h != s.last {
					h.startAgent()
				}
				h.start()
				a.await("a leader", func() bool { return a.lease().Owner != "" })
			}
			leader, release := s.holdReply()
			if leader != s.all[0] {
				t.Fatalf("%s leads, want the first to start", leader.id)
			}
			leader.kill()
			release()
			s.wantOneCall(s.all...)
			leader.start()
			s.wantOneCall(s.all...)
		})
	}
}

// The first release's daemons do not say in the directory which fleet they are in.
func TestInteropTheGateGivesAStepForTheFirstDaemons(t *testing.T) {
	released := interop.First.Program(t, binDir, "rollcalld")
	a := newAccount(t)
	a.createTable()
	hosts := a.hosts(2)
	for _, h := range hosts {
		h.program = released
		h.startAgent()
		h.start()
	}
	a.exits(0, rollcall, "wait --asg web --timeout 80s --codedeploy-application shop --codedeploy-group web")
	a.wantWords("the output", a.exits(refused, rollcall, "wait --asg web --timeout 1s"), "0 of 3", "upgrade")

	hosts[0].kill()
	hosts[0].program = rollcalld
	hosts[0].start()
	a.exits(0, rollcall, "wait --asg web --timeout 80s")
}
