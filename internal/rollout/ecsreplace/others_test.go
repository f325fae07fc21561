package ecsreplace_test

import (
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/tests/rollouttest"
)

func TestNoOldHostGoesWhileAnotherOfItsServicesIsDown(t *testing.T) {
	for definition, ends := range map[string]journal.Status{"": journal.Failed, "api:2": journal.Paused} {
		t.Run(string(ends), func(t *testing.T) {
			play(t, sample.Options{Controller: sample.Rolling}, func(s *scene) {
				var side *ecs.Workload
				s.Do(func() {
					s.addNeighbour(ecs.Limits{Maximum: 100})
					side = s.Cluster.Workload("side")
					side.NewTasksFail = true
				})
				s.ask.Definition, s.ask.MoveOthers, s.ask.Timeout = definition, true, 30*time.Second
				s.Run(s.request, rollouttest.Refused, "last task of side", "--allow-outage")
				s.ask.AllowOutage = []string{"side"}
				s.Run(s.request, ends, "side has only 0 of 1 tasks healthy")
				s.Do(func() {
					if side.NewTasksFail = false; !s.EC2.Instance(s.old[0]).Up {
						s.t.Error("the old host has gone")
					}
				})
				time.Sleep(time.Minute)
				s.Run(s.request, journal.Succeeded)
				s.Do(func() {
					if tasks := side.Tasks(); len(tasks) != 1 || !tasks[0].Healthy {
						s.t.Errorf("side has the tasks %v", tasks)
					}
				})
			})
		})
	}
}

// If ECS heeds the service's constraint only from its next deployment, tasks may move twice. All else must hold.
func TestBatchesEndWellIfTheConstraintDoesNotBind(t *testing.T) {
	inBatches(t, roomy, func(s *scene) {
		s.Do(func() { s.ECS.Switches.ConstraintsAwaitDeployment = true })
		s.Run(s.request, journal.Succeeded)
		s.finished(s.t)
	})
}
