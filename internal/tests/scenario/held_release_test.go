package scenario

import (
	"testing"
	"time"

	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
)

// Each release reaches hosts that have the first application, and are held for the later ones.
func TestAReleaseDoesNotLeaveAHeldHostToEnterServiceBroken(t *testing.T) {
	for name, disturb := range map[string]func(s stack){
		"it fails": func(s stack) {
			s.failOn("v2", anyHost)
			s.release("v2")
		},
		"it is still installing when they have the rest": func(s stack) {
			s.Do(func() { s.web.InstallTime = 4 * time.Minute })
			s.release("v2")
		},
		"it is stopped in mid-install": func(s stack) {
			s.release("v2")
			time.Sleep(30 * time.Second)
			s.Do(func() { all := s.web.Deployments(); all[len(all)-1].Stop() })
		},
	} {
		for way, switches := range map[string]codedeploy.Switches{"likely": {}, "otherwise": {StoppedTargetsFail: true, CurrentListedAsSkipped: true}} {
			t.Run(name+"/"+way, func(t *testing.T) {
				playStack(t, func(s stack) {
					s.released(s.api, s.logs)
					s.Do(func() { s.CodeDeploy.Switches = switches })
					h := s.launchHeld("web", 2, s.servesAll)
					s.installing(s.api)
					disturb(s)
					s.inService(15*time.Minute, h)
				}, then("api", "logs"))
			})
		}
	}
}

func TestAHostThatAReleaseBrokeIsReplacedWhenItLeavesTheWarmPool(t *testing.T) {
	playShop(t, oneAtATime, func(s shop) {
		s.checkPassesIf(s.web.Serving)
		s.failOn("v2", anyHost)
		h := s.launchHeld("green", 1, s.web.Serving)
		s.inService(3*time.Minute, h)
		s.release("v2")
		s.idle(5 * time.Minute)
		s.Do(func() { h.WarmPool = autoscaling.WarmPool{Size: 1, Running: true, Reuse: true}; h.ScaleTo(0) })
		time.Sleep(3 * time.Minute)
		s.Do(func() { h.WarmPool.Size = 0; h.ScaleTo(1) })
		s.inService(15*time.Minute, h)
	}, readyCheck)
}
