package demo

import (
	"context"
	"fmt"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
)

// thirdImage is the release after the plain deployment's.
const thirdImage = sample.NextImage + ".1"

func replaceStory() Story {
	return Story{
		Name:    "replace",
		Summary: "a plain blue/green deployment puts both tasks on one host, and `ecs replace` does not",
		play:    playReplace,
	}
}

// hostSwap is the stage of the story.
type hostSwap struct {
	*sample.Setup
	sb  *sandbox.Sandbox
	say narrator
	old *ecs.Host
	// sharedBefore counts the tasks that the plain deployment put beside blue.
	sharedBefore int
}

func playReplace(ctx context.Context, say narrator) ([]Count, error) {
	table := config.Default().Table
	sb, err := sample.Empty(ctx, table)
	if err != nil {
		return nil, err
	}
	defer sb.Close()
	s := &hostSwap{sb: sb, say: say}
	sb.Do(func() {
		s.Setup = sample.AddAPI(sb, sample.Options{Wait: time.Minute})
		sb.ECR.Repository(thirdImage).Push("2.0.1", thirdImage)
		s.old = s.Service.Tasks()[0].Host
	})
	say("The service api has one task of 4096 MiB, on %s, a host with 16 GiB.", s.old.Instance.ID)
	if err = s.deployPlainly(ctx); err == nil {
		err = s.replace(ctx, table)
	}
	return s.count(), err
}

func (s *hostSwap) deployPlainly(ctx context.Context) error {
	s.say("A pipeline asks CodeDeploy for an ordinary blue/green deployment of api:2.")
	if _, err := awscodedeploy.New(s.sb.Config(), sample.API, sample.API).SendAppSpec(ctx, s.AppSpec(s.Next), "plain"); err != nil {
		return fmt.Errorf("start the plain deployment: %w", err)
	}
	if holds(ctx, s.sb, func() bool { s.sharedBefore = len(s.Service.SharedHosts); return s.sharedBefore > 0 }) {
		s.say("WASTE: green lands on %s, beside blue. So every host must have room for two.", s.old.Instance.ID)
	}
	holds(ctx, s.sb, func() bool {
		return !s.DeploymentGroup.Deployments()[0].EndTime.IsZero() && len(s.Service.Deployments) == 1
	})
	return ctx.Err()
}

func (s *hostSwap) replace(ctx context.Context, table string) error {
	s.say("The next release goes by `rollcall ecs replace`.")
	e := narratedEngine(s.sb, table, s.say)
	_, err := e.Start(ctx, ecsreplace.Request{
		Service:  ecsservice.Name{Cluster: sample.Cluster, Service: sample.API},
		Revision: ecssteps.Revision{Images: []string{thirdImage}}, Timeout: timeLimit,
	})
	return err
}

// count reads only the sandbox's own record.
func (s *hostSwap) count() (counts []Count) {
	s.sb.Do(func() {
		moved := 0
		for _, t := range s.Service.Tasks() {
			moved += oneIf(t.ContainerRuns() && t.Healthy && t.Host != s.old && t.Definition.Image == thirdImage)
		}
		counts = []Count{
			{"hosts shared, plain", s.sharedBefore, 1},
			{"hosts shared, replace", len(s.Service.SharedHosts) - s.sharedBefore, 0},
			{"new tasks on a new host", moved, 1},
			{"old hosts still up", oneIf(s.old.Instance.Up), 0},
			{"hosts in the group", len(s.Group.InstanceIDs()), 1},
			{"tasks killed with the host", len(s.old.Killed), 0},
			{"outages of the service", len(s.Service.Outages), 0},
		}
	})
	return counts
}
