package main

import (
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
)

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
		s.expect(exitDone, "status", "draining", "termination notice", "Needs attention", "\n        task "+task.ID+" (standalone)")
		s.expect(exitDone, "status --json", `"task":"`+task.ID+`"`, `"cause":"standalone"`)
	})
}
