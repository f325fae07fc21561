package ecscluster

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

func TestExplain(t *testing.T) {
	since := time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
	now, earlier := since.Add(10*time.Minute), since.Add(-time.Hour)
	api := Task{ARN: "task/1", Service: "api"}
	said := func(at time.Time, message string) types.ServiceEvent {
		return types.ServiceEvent{CreatedAt: &at, Message: &message}
	}
	// The newest event comes first.
	service := func(running int32, events ...types.ServiceEvent) []types.Service {
		return []types.Service{{ServiceName: new("api"), DesiredCount: 1, RunningCount: running, Events: events}}
	}
	tight := service(1)
	tight[0].DeploymentConfiguration = &types.DeploymentConfiguration{MaximumPercent: new(int32(100))}
	replacement := func(t Task) []Task {
		t.Service = "api"
		return []Task{t}
	}
	const noPlace, started, sick = "unable to place a task", "has started 1 tasks", "failed container health checks"

	for name, c := range map[string]struct {
		task  Task
		clues Clues
		want  Cause
	}{
		"nothing is known":             {api, Clues{}, Replacing},
		"a dead agent explains all":    {Task{Stopping: true}, Clues{Disconnected: true}, DeadAgent},
		"a task that is stopping":      {Task{Stopping: true}, Clues{}, Stopping},
		"a task that is not described": {Task{Status: Missing}, Clues{}, Stopping},
		"a task with no service":       {Task{}, Clues{}, Standalone},
		"scale-in protection":          {api, Clues{protected: map[string]time.Time{api.ARN: now}}, Protected},
		"limits that allow no move":    {api, Clues{services: tight}, Limits},

		"ECS cannot place":                  {api, Clues{services: service(1, said(now, noPlace))}, NoRoom},
		"the newest event counts, if old":   {api, Clues{services: service(1, said(earlier, noPlace))}, NoRoom},
		"it has placed a task since":        {api, Clues{services: service(1, said(now, started), said(since, noPlace))}, Replacing},
		"a replacement fails":               {api, Clues{services: service(1, said(now, started), said(since, sick))}, Unhealthy},
		"a failure from before the drain":   {api, Clues{services: service(1, said(now, started), said(earlier, sick))}, Replacing},
		"a replacement long without a host": {api, Clues{services: service(1), elsewhere: replacement(Task{Created: since})}, NoRoom},
		"a replacement just made":           {api, Clues{services: service(1), elsewhere: replacement(Task{Created: now})}, Replacing},
		"a replacement that is never healthy": {api, Clues{
			services: service(2), elsewhere: replacement(Task{Created: since, Host: "h"}),
		}, Unhealthy},
		"an old task is no replacement": {api, Clues{services: service(2), elsewhere: replacement(Task{Created: earlier})}, Replacing},
	} {
		c.clues.Since, c.clues.Now = since, now
		if got := c.clues.Explain(c.task); got.Cause != c.want || got.Detail == "" {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}
