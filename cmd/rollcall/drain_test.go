package main

import (
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/sample"
)

func TestDemoDrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := shell{T: t}.expect(exitDone, "demo drain --json", "STUCK", "deployment_limits", "CURE", "TRAP", "STOPPED")
		if result := decode[demo.Result](t, out.stdout); !result.Passed || len(result.Counts) != 6 {
			t.Errorf("got %+v", result)
		}
		shell{T: t, interruptAfter: 2 * time.Second}.expect(exitFailed, "demo drain", "interrupted")
	})
}

func TestStatusNamesWhatBlocksADrain(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		id := a.Daemons.IDs()[0]
		a.Do(func() {
			a.AutoScaling.Group("web").PutHook(autoscaling.Hook{Name: "rollcall-drain", Transition: autoscaling.Ending})
			a.ECS.CreateCluster("prod").AddInstance(id)
		})
		time.Sleep(10 * time.Second)
		var task *ecs.Task
		a.Do(func() {
			job, err := a.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "job", CPU: 256, MemoryMiB: 512})
			must(s, err)
			task, err = a.ECS.Host(id).RunTask(job)
			must(s, err)
			must(s, a.AutoScaling.Member(id).Terminate(true))
		})
		time.Sleep(20 * time.Second)
		s.expect(exitDone, "status", "draining", "termination notice", "\n      task "+task.ID+" (standalone)")
		s.expect(exitDone, "status --json", `"task":"`+task.ID+`"`, `"cause":"standalone"`)
	})
}
