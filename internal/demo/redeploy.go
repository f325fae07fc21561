package demo

import (
	"context"
	"errors"
	"strings"

	"rollcall/agent/config"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
	"rollcall/internal/demo/sample"
	"rollcall/internal/inspect/drift"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
)

const imagePointer = "/rollcall/worker/image"

func redeployStory() Story {
	return Story{
		Name:    "redeploy",
		Summary: "a tag moves, `ecs deploy` follows it, and a broken image is tried only once",
		play:    playRedeploy,
	}
}

// movedTag is the stage of the story.
type movedTag struct {
	sb      *sandbox.Sandbox
	say     narrator
	engine  *rollout.Engine
	target  ecsdeploy.Options
	service *ecs.Workload
	// first, second and broken are the digests that the tag names in turn.
	first, second, broken string
}

func playRedeploy(ctx context.Context, say narrator) ([]Count, error) {
	table := config.Default().Table
	sb, err := sample.Empty(ctx, table)
	if err != nil {
		return nil, err
	}
	defer sb.Close()
	e := narratedEngine(sb, table, say)
	s := &movedTag{sb: sb, say: say, engine: e, target: ecsdeploy.Options{
		Service: ecsservice.Name{Cluster: sample.Cluster, Service: sample.Worker}, Parameters: []string{imagePointer}, Timeout: timeLimit,
	}}
	sb.Do(func() {
		s.service = sample.AddWorker(sb, sample.Options{Breaker: ecs.Breaker{Enable: true, Rollback: true}}).Service
		s.first, _ = sb.ECR.Pull(sample.WorkerImage)
		sb.SSM.Put(imagePointer, sample.WorkerImage)
	})
	say("The service worker runs worker:latest, which is %s. Terraform reads the image from %s.", images.Short(s.first), imagePointer)
	if err = s.follow(ctx); err == nil {
		err = s.survive(ctx)
	}
	if err == nil {
		say("An operator runs `rollcall ecs rollback`, for the digest that ran at first.")
		_, err = s.engine.Start(ctx, ecsdeploy.Rollback{Options: s.target})
	}
	return s.count(), err
}

func (s *movedTag) push(content string) string {
	return s.sb.ECR.Repository(sample.WorkerImage).Push("latest", content).Digest
}

func (s *movedTag) deploy(ctx context.Context) error {
	s.say("A schedule runs `rollcall ecs deploy --parameter %s`.", imagePointer)
	_, err := s.engine.Start(ctx, ecsdeploy.Deploy{Options: s.target})
	if rejected, found := errors.AsType[*rollout.RejectedError](err); found {
		s.say("It is refused, and nothing changes: %s", rejected.Why())
		return nil
	}
	return err
}

func (s *movedTag) follow(ctx context.Context) error {
	s.sb.Do(func() { s.second = s.push("worker 2") })
	s.say("A pipeline pushes %s to the same tag. ECS does nothing, and Terraform sees no change.", images.Short(s.second))
	found, err := drift.Check(ctx, s.sb.Config(), s.target.Service)
	if err != nil {
		return err
	}
	s.say("`rollcall ecs drift` says: %s.", found.State)
	return s.deploy(ctx)
}

func (s *movedTag) survive(ctx context.Context) error {
	s.sb.Do(func() {
		s.broken = s.push("worker 3")
		s.sb.ECS.Flaws = map[string]ecs.Flaw{s.broken: ecs.FailsChecks}
	})
	s.say("The pipeline pushes %s, which never turns healthy.", images.Short(s.broken))
	err := s.deploy(ctx)
	if err == nil || ctx.Err() != nil {
		return errors.Join(ctx.Err(), errors.New("the broken image was not reported as a failure"))
	}
	s.say("FAILED, although the service looks stable again: %v", err)
	return s.deploy(ctx)
}

// count reads only the sandbox's own record.
func (s *movedTag) count() (counts []Count) {
	s.sb.Do(func() {
		tried := map[*ecs.Deployment]bool{}
		followed, back := 0, 0
		for _, t := range s.service.Cluster.Tasks() {
			digest := t.Digests[sample.Worker]
			if digest == s.broken {
				tried[t.Deployment] = true
			}
			followed += oneIf(digest == s.second)
			back += oneIf(digest == s.first && t.ContainerRuns() && t.Healthy)
		}
		pointer, _ := s.sb.SSM.Get(imagePointer)
		latest := s.sb.ECS.Definition(sample.Worker)
		counts = []Count{
			{"tasks of the second image", followed, 1},
			{"tries of the broken image", len(tried), 1},
			{"tasks on the first again", back, 1},
			{"pointers on the first again", oneIf(strings.HasSuffix(pointer, "@"+s.first)), 1},
			{"changes left for Terraform", oneIf(latest.Image != pointer) + oneIf(latest != s.service.Definition), 0},
			{"outages of the service", len(s.service.Outages), 0},
		}
	})
	return counts
}
