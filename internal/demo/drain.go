package demo

import (
	"context"
	"fmt"
	"time"

	ecsapi "github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/agent/config"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/pace"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/elb"
)

func drainStory() Story {
	return Story{
		Name:    "drain",
		Summary: "a stuck ECS drain names its cause, and the host goes only once its task has stopped",
		play:    playDrain,
	}
}

// scaleIn is the stage of the story, and what has been seen of it.
type scaleIn struct {
	sb      *sandbox.Sandbox
	daemons *daemons.Fleet
	say     narrator
	cluster *ecs.Cluster
	api     *ecs.Workload
	// task is the service's one task, and id the instance that it begins on.
	task *ecs.Task
	id   string

	named, miscounted bool
}

func playDrain(ctx context.Context, say narrator) ([]Count, error) {
	settings := config.Default()
	sb, err := sample.Empty(ctx, settings.Table)
	if err != nil {
		return nil, err
	}
	defer sb.Close()
	s := &scaleIn{sb: sb, say: say}
	sb.Do(func() { s.addHosts(settings.Drain.Hook) })
	if !holds(ctx, s.sb, func() bool { return len(s.cluster.Hosts()) == 2 }) {
		return nil, ctx.Err()
	}
	sb.Do(func() { err = s.addService() })
	if err != nil {
		return nil, err
	}
	s.daemons = daemons.Start(sb, daemons.Options{Config: settings})
	defer s.daemons.Close()
	err = s.play(ctx)
	return s.count(), err
}

func (s *scaleIn) addHosts(hook string) {
	s.sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "hosts", Desired: 2, Hooks: []autoscaling.Hook{
		{Name: hook, Transition: autoscaling.Ending, Timeout: 5 * time.Minute, Default: autoscaling.Continue},
	}}).FinishBoots()
	s.cluster = s.sb.ECS.CreateCluster("prod")
	s.cluster.AddGroup("hosts")
}

func (s *scaleIn) addService() error {
	definition, err := s.sb.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "api", CPU: 256, MemoryMiB: 512})
	if err != nil {
		return err
	}
	s.api, err = s.cluster.CreateService(ecs.ServiceSpec{
		Name: "api", Definition: definition, Desired: 1, Limits: ecs.Limits{MinimumHealthy: 100, Maximum: 100},
		TargetGroup: s.sb.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: "api", LastConnection: 4 * time.Minute}),
	})
	if err != nil {
		return err
	}
	s.cluster.Settle()
	s.task = s.api.Tasks()[0]
	s.id = s.task.Host.Instance.ID
	return nil
}

// play stops at the first step that does not come; the counts then say so.
func (s *scaleIn) play(ctx context.Context) (err error) {
	if !until(ctx, func() bool { return s.daemons.Status(s.id).Ready }) {
		return nil
	}
	s.say("Two ECS hosts run rollcalld. %s has the only task of the service api.", s.id)
	s.sb.Do(func() { err = s.sb.AutoScaling.Member(s.id).Terminate(true) })
	if err != nil {
		return err
	}
	s.say("Auto Scaling scales in, and picks that host.")
	if !holds(ctx, s.sb, func() bool { return s.task.Host.Status == ecs.Draining }) {
		return nil
	}
	s.say("rollcalld reads the notice in instance metadata, and sets the host DRAINING.")
	if s.named = until(ctx, s.tellCause); !s.named || pace.Sleep(ctx, 2*time.Second) != nil {
		return nil
	}
	s.sb.Do(func() {
		s.api.Limits.Maximum = 200
		s.api.ScaleTo(1)
	})
	s.say("CURE: an operator raises maximumPercent to 200, and ECS starts a replacement on the other host.")
	if err := s.watchCounts(ctx); err != nil {
		return err
	}
	if holds(ctx, s.sb, func() bool { return s.task.Last == ecs.Stopped }) {
		s.say("ECS: task %s is STOPPED", s.task.ID)
	}
	if holds(ctx, s.sb, func() bool { return len(s.sb.AutoScaling.EndedActions()) > 0 }) {
		s.say("Auto Scaling: the hook has ended, and %s may go", s.id)
	}
	return nil
}

// tellCause reports whether the daemon blames the task's deployment limits yet.
func (s *scaleIn) tellCause() bool {
	if drain := s.daemons.Status(s.id).Drain; drain != nil {
		for _, b := range drain.Blockers {
			if b.Task == s.task.ID && ecscluster.Cause(b.Cause) == ecscluster.Limits {
				s.say("STUCK, says rollcalld: %s", b)
				return true
			}
		}
	}
	return false
}

// watchCounts does what a home-made drainer does: it waits for the host's task counts to read zero.
func (s *scaleIn) watchCounts(ctx context.Context) error {
	client := ecsapi.NewFromConfig(s.sb.Config())
	for pace.Sleep(ctx, 250*time.Millisecond) == nil {
		out, err := client.DescribeContainerInstances(ctx, &ecsapi.DescribeContainerInstancesInput{
			Cluster: &s.cluster.Name, ContainerInstances: []string{s.task.Host.ARN},
		})
		if err != nil {
			return fmt.Errorf("read the host's task counts: %w", err)
		}
		if found := out.ContainerInstances; len(found) == 0 || found[0].RunningTasksCount+found[0].PendingTasksCount == 0 {
			break
		}
	}
	s.sb.Do(func() { s.miscounted = ctx.Err() == nil && s.task.ContainerRuns() })
	if s.miscounted {
		s.say("TRAP: ECS counts 0 tasks on the host, while the old one still holds connections. rollcalld waits.")
	}
	return nil
}

// count reads the sandbox's own record. Only the first count takes the daemon's word.
func (s *scaleIn) count() (counts []Count) {
	s.sb.Do(func() {
		var completed, early int
		for _, end := range s.sb.AutoScaling.EndedActions() {
			completed += oneIf(!end.Expired && end.Result == autoscaling.Continue)
			early += oneIf(s.task.StoppedAt.IsZero() || end.At.Before(s.task.StoppedAt))
		}
		counts = []Count{
			{"stuck tasks explained", oneIf(s.named), 1},
			{"running tasks counted as 0", oneIf(s.miscounted), 1},
			{"hooks completed", completed, 1},
			{"hooks ended too early", early, 0},
			{"tasks killed with the host", len(s.task.Host.Killed), 0},
			{"outages of the service", len(s.api.Outages), 0},
		}
	})
	return counts
}
