package ecssteps

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
)

var errFailed = errors.New("the deployment failed")

// ErrDisplaced means that someone else's deployment has taken the place of ours.
var ErrDisplaced = errors.New("someone else's deployment has displaced this one")

// Deploy ships a definition, and waits for that very deployment to succeed. The
// guard, if not nil, is a goal that must hold all the while.
func (s *Deployer) Deploy(ctx context.Context, r *rollout.Run, sh *Shipment, definition string, guard rollout.Look) error {
	rel := &sh.Release
	rel.Out.Definition = definition
	call := s.call(r, rel, &rel.Out, "deploy")
	sent, err := r.Landed(ctx, call)
	if err == nil && !sent {
		rel.Out.Before = nil
		err = r.Wait(ctx, "turn", rel.Limit, s.turn(rel))
	}
	if err != nil {
		return err
	}
	err = s.deployAndWait(ctx, r, rel, &rel.Out, call, guard)
	if _, late := errors.AsType[*rollout.DeadlineError](err); late || errors.Is(err, errFailed) {
		return s.diagnose(ctx, r, sh, err)
	}
	return err
}

// turn is the goal that a deployment would replace only what was planned. ECS has no check of its own: the last writer wins.
func (s *Deployer) turn(rel *Release) rollout.Look {
	return func(ctx context.Context) (rollout.Move, error) {
		service, err := s.Service.Get(ctx)
		switch primary := service.Primary(); {
		case err != nil:
			return rollout.Move{}, err
		case rel.Displaces != "":
			return s.controller(rel).makeWay(ctx, service, rel)
		case primary.ID != rel.BlueSet || service.Deploying():
			return rollout.Move{}, deployedSince(primary)
		}
		return rollout.Move{}, nil
	}
}

func deployedSince(theirs ecsservice.Set) error {
	return rollout.Suspect(fmt.Errorf("someone else has deployed %s since this rollout was planned", cloud.LastPart(theirs.Definition)))
}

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
	ctx context.Context, r *rollout.Run, rel *Release, dep *deployment, call rollout.Call, guard rollout.Look,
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
	shown, failing := r.Started(), s.watchFailures(r, dep)
	return r.Wait(ctx, call.Name, rel.Limit, func(ctx context.Context) (rollout.Move, error) {
		if guard != nil {
			if move, err := guard(ctx); !move.Reached() || err != nil {
				return move, err
			}
		}
		service, err := s.Service.Get(ctx)
		if err != nil {
			return rollout.Move{}, err
		}
		for _, e := range service.EventsSince(shown) {
			shown = aws.ToTime(e.CreatedAt)
			r.Show(aws.ToString(e.Message))
		}
		dep.Set = cmp.Or(dep.Set, dep.set(service).ID)
		switch state, words, err := s.controller(rel).judge(ctx, service, dep); {
		case err != nil || state == succeeded:
			return rollout.Move{}, err
		case state == failed:
			return rollout.Move{}, fmt.Errorf("%w: %s", errFailed, words)
		case state == displaced:
			return rollout.Move{}, rollout.Suspect(fmt.Errorf("%w: %s", ErrDisplaced, words))
		default:
			return rollout.Move{Says: words}, failing(ctx, service)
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
