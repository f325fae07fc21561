package ecssteps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

// Release is a deployment's stored state, and the way back from it.
type Release struct {
	// Blue is the definition that served before, and BlueSet its deployment.
	Blue    string `json:"blue"`
	BlueSet string `json:"blue_set"`
	// Limit bounds each wait for a deployment.
	Limit time.Duration `json:"limit"`
	// CodeDeploy is nil under ECS's own controller.
	CodeDeploy *viaCodeDeploy `json:"codedeploy,omitempty"`
	Out        deployment     `json:"out"`
	// Pins, if any, are the images that going back must run. Without them it runs
	// Blue as it is, whose tags may have moved.
	Pins []ecstaskdef.Image `json:"pins,omitempty"`
	// Back is set if going back takes a deployment of its own, and BackCopy if that
	// takes a revision of its own.
	Back     *deployment `json:"back,omitempty"`
	BackCopy *Copy       `json:"back_copy,omitempty"`
}

// deployment is one deployment.
type deployment struct {
	Definition string `json:"definition,omitempty"`
	// ID is ECS's id for it, or CodeDeploy's.
	ID string `json:"id,omitempty"`
	// Before lists the deployments that there were before it, and LastRecord is
	// ECS's newest record then. Whatever comes next is this one.
	Before     []string `json:"before,omitempty"`
	LastRecord string   `json:"last_record,omitempty"`
}

// phase is how a deployment stands.
type phase int

const (
	underWay phase = iota
	succeeded
	failed
	displaced // by someone else's
)

// controller is what differs between ECS's deployments and CodeDeploy's.
type controller interface {
	send(ctx context.Context, service ecsservice.Service, dep *deployment, token string) error
	// find fills in the deployment's id if the deployment exists.
	find(ctx context.Context, dep *deployment, token string, since time.Time) error
	judge(ctx context.Context, service ecsservice.Service, dep *deployment) (phase, string, error)
	// stop asks for a rollback. It reports false if it is too late for one.
	stop(ctx context.Context, service ecsservice.Service, dep *deployment) (bool, error)
}

func (s *Deployer) controller(rel *Release) controller {
	if rel.CodeDeploy != nil {
		return s.codeDeploy(rel.CodeDeploy)
	}
	return rolling{s.Service}
}

// Prepare plans a release. Each wait gets the time-out, plus the waits that the
// service itself is set up to make. The notes are for the operator.
func (s *Deployer) Prepare(
	ctx context.Context, service ecsservice.Service, timeout time.Duration,
) (rel Release, notes []string, err error) {
	primary := service.Primary()
	rel = Release{Blue: primary.Definition, BlueSet: primary.ID, Limit: timeout + service.BakeTime()}
	if service.Controller() == types.DeploymentControllerTypeCodeDeploy {
		if rel.CodeDeploy, notes, err = s.prepareCodeDeploy(ctx, service); err == nil {
			rel.Limit += rel.CodeDeploy.Waits
		}
	}
	return rel, notes, err
}

// Deployable refuses a service whose controller rollcall cannot drive.
func Deployable(service ecsservice.Service) error {
	if c := service.Controller(); c != types.DeploymentControllerTypeEcs && c != types.DeploymentControllerTypeCodeDeploy {
		return fmt.Errorf("the service has the %s deployment controller: use ECS or CODE_DEPLOY", c)
	}
	return nil
}

// ID is the deployment's id, once it is known.
func (rel *Release) ID() string { return rel.Out.ID }

// Green returns the release's own set, or the zero Set if the service has none.
func (rel *Release) Green(service ecsservice.Service) ecsservice.Set { return rel.Out.set(service) }

func (dep *deployment) set(service ecsservice.Service) ecsservice.Set {
	return service.Set(func(s ecsservice.Set) bool { return dep.ID != "" && (s.ID == dep.ID || s.External == dep.ID) })
}

// Deploy ships a definition, and waits for that very deployment to succeed. The
// guard, if not nil, runs before each look and can stop the wait.
func (s *Deployer) Deploy(ctx context.Context, r *rollout.Run, rel *Release, definition string, guard func(context.Context) error) error {
	rel.Out.Definition = definition
	call := s.call(r, rel, &rel.Out, "deploy")
	sent, err := r.Landed(ctx, call)
	if err != nil {
		return err
	}
	if !sent {
		// ECS has no check of its own: the last writer wins.
		service, err := s.Service.Get(ctx)
		if err != nil {
			return err
		}
		if primary := service.Primary(); primary.ID != rel.BlueSet || service.Deploying() {
			return fmt.Errorf("someone else has deployed %s since this rollout was planned", cloud.LastPart(primary.Definition))
		}
	}
	err = s.deployAndWait(ctx, r, rel, &rel.Out, call, guard)
	_, late := errors.AsType[*rollout.DeadlineError](err)
	if late || errors.Is(err, errFailed) {
		return fmt.Errorf("%w%s", err, s.explainFailure(ctx, r, rel))
	}
	return err
}

var errFailed = errors.New("the deployment failed")

// ErrDisplaced means that someone else's deployment has taken the place of ours.
var ErrDisplaced = errors.New("someone else's deployment has displaced this one")

func (s *Deployer) call(r *rollout.Run, rel *Release, dep *deployment, name string) rollout.Call {
	c, token := s.controller(rel), "rollcall "+name+" "+r.ID()
	return rollout.Call{
		Name: name,
		Find: func(ctx context.Context) (found bool, err error) {
			if dep.ID == "" {
				err = c.find(ctx, dep, token, r.Started())
			}
			return dep.ID != "", err
		},
		Send: func(ctx context.Context) error {
			service, err := s.Service.Get(ctx)
			if err != nil {
				return err
			}
			return c.send(ctx, service, dep, token)
		},
	}
}

func (s *Deployer) deployAndWait(
	ctx context.Context, r *rollout.Run, rel *Release, dep *deployment, call rollout.Call, guard func(context.Context) error,
) error {
	if dep.Before == nil {
		if err := s.noteBefore(ctx, rel, dep); err != nil {
			return err
		}
	}
	if err := r.Once(ctx, call); err != nil {
		return err
	}
	r.Record("deployment %s ships %s", dep.ID, cloud.LastPart(dep.Definition))
	shown := r.Started()
	return r.Wait(ctx, call.Name, rel.Limit, func(ctx context.Context) (string, error) {
		if guard != nil {
			if err := guard(ctx); err != nil {
				return "", err
			}
		}
		service, err := s.Service.Get(ctx)
		if err != nil {
			return "", err
		}
		for _, e := range service.EventsSince(shown) {
			shown = aws.ToTime(e.CreatedAt)
			r.Show(aws.ToString(e.Message))
		}
		switch state, words, err := s.controller(rel).judge(ctx, service, dep); {
		case err != nil || state == succeeded:
			return "", err
		case state == failed:
			return "", fmt.Errorf("%w: %s", errFailed, words)
		case state == displaced:
			return "", fmt.Errorf("%w: %s", ErrDisplaced, words)
		default:
			return words, nil
		}
	})
}

func (s *Deployer) noteBefore(ctx context.Context, rel *Release, dep *deployment) error {
	service, err := s.Service.Get(ctx)
	if err != nil {
		return err
	}
	if rel.CodeDeploy == nil {
		records, err := s.Service.Records(ctx)
		if err != nil {
			return err
		}
		if len(records) > 0 {
			dep.LastRecord = records[0].ARN
		}
	}
	for _, set := range service.Sets() {
		dep.Before = append(dep.Before, set.ID)
	}
	return nil
}

// explainFailure says why green's tasks stopped. It gives what it can read, or nothing.
func (s *Deployer) explainFailure(ctx context.Context, r *rollout.Run, rel *Release) string {
	var findings []string
	tasks, _ := s.Cluster.OfService(ctx, s.Service.Service, true)
	for _, t := range tasks {
		green := t.Definition == rel.Out.Definition && t.StartedBy != rel.BlueSet && !t.Created.Before(r.Started().Add(-time.Minute))
		if ending := strings.TrimPrefix(t.Ending, "; "); green && ending != "" && len(findings) < 3 {
			findings = append(findings, "task "+t.ID()+" stopped: "+text.Head(ending, 400))
		}
	}
	if service, err := s.Service.Get(ctx); err == nil {
		events := service.EventsSince(r.Started())
		for _, e := range events[max(len(events)-2, 0):] {
			findings = append(findings, "ECS said: "+text.Head(aws.ToString(e.Message), 400))
		}
	}
	return strings.Join(slices.Insert(findings, 0, ""), "; ")
}

func (dep *deployment) precededBy(set ecsservice.Set) bool {
	return slices.Contains(dep.Before, set.ID)
}
