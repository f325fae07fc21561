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

// Shipment is a deployment's stored state, and the way back from it.
type Shipment struct {
	// Blue is the definition that served before, and BlueSet its deployment.
	Blue    string `json:"blue"`
	BlueSet string `json:"blue_set"`
	// Limit bounds each wait for a deployment.
	Limit time.Duration `json:"limit"`
	// CodeDeploy is nil under ECS's own controller.
	CodeDeploy *viaCodeDeploy `json:"codedeploy,omitempty"`
	Out        leg            `json:"out"`
	// Pins, if any, are the images that going back must run. Without them it runs
	// Blue as it is, whose tags may have moved.
	Pins []ecstaskdef.Image `json:"pins,omitempty"`
	// Back is set if going back takes a deployment of its own, and BackCopy if that
	// takes a revision of its own.
	Back     *leg  `json:"back,omitempty"`
	BackCopy *Copy `json:"back_copy,omitempty"`
}

// leg is one deployment.
type leg struct {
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
	send(ctx context.Context, service ecsservice.Service, l *leg, token string) error
	// find fills in the leg's id if the deployment exists.
	find(ctx context.Context, l *leg, token string, since time.Time) error
	judge(ctx context.Context, service ecsservice.Service, l *leg) (phase, string, error)
	// stop asks for a rollback. It reports false if it is too late for one.
	stop(ctx context.Context, service ecsservice.Service, l *leg) (bool, error)
}

func (s *Shipper) controller(sh *Shipment) controller {
	if sh.CodeDeploy != nil {
		return s.codeDeploy(sh.CodeDeploy)
	}
	return rolling{s.Service}
}

// Prepare plans a shipment. Each wait gets the time-out, plus the waits that the
// service itself is set up to make. The notes are for the operator.
func (s *Shipper) Prepare(ctx context.Context, service ecsservice.Service, timeout time.Duration) (sh Shipment, notes []string, err error) {
	primary := service.Primary()
	sh = Shipment{Blue: primary.Definition, BlueSet: primary.ID, Limit: timeout + service.BakeTime()}
	if service.Controller() == types.DeploymentControllerTypeCodeDeploy {
		if sh.CodeDeploy, notes, err = s.prepareCodeDeploy(ctx, service); err == nil {
			sh.Limit += sh.CodeDeploy.Waits
		}
	}
	return sh, notes, err
}

// Deployable refuses a service whose controller rollcall cannot drive.
func Deployable(service ecsservice.Service) error {
	if c := service.Controller(); c != types.DeploymentControllerTypeEcs && c != types.DeploymentControllerTypeCodeDeploy {
		return fmt.Errorf("the service has the %s deployment controller: use ECS or CODE_DEPLOY", c)
	}
	return nil
}

// ID is the deployment's id, once it is known.
func (sh *Shipment) ID() string { return sh.Out.ID }

// Green returns the shipment's own set, or the zero Set if the service has none.
func (sh *Shipment) Green(service ecsservice.Service) ecsservice.Set { return sh.Out.set(service) }

func (l *leg) set(service ecsservice.Service) ecsservice.Set {
	return service.Set(func(s ecsservice.Set) bool { return l.ID != "" && (s.ID == l.ID || s.External == l.ID) })
}

// Deploy ships a definition, and waits for that very deployment to succeed. The
// guard, if not nil, runs before each look and can stop the wait.
func (s *Shipper) Deploy(ctx context.Context, r *rollout.Run, sh *Shipment, definition string, guard func(context.Context) error) error {
	sh.Out.Definition = definition
	call := s.call(r, sh, &sh.Out, "deploy")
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
		if primary := service.Primary(); primary.ID != sh.BlueSet || service.Deploying() {
			return fmt.Errorf("someone else has deployed %s since this rollout was planned", cloud.LastPart(primary.Definition))
		}
	}
	err = s.ship(ctx, r, sh, &sh.Out, call, guard)
	_, late := errors.AsType[*rollout.DeadlineError](err)
	if late || errors.Is(err, errFailed) {
		return fmt.Errorf("%w%s", err, s.autopsy(ctx, r, sh))
	}
	return err
}

var errFailed = errors.New("the deployment failed")

// ErrDisplaced means that someone else's deployment has taken the place of ours.
var ErrDisplaced = errors.New("someone else's deployment has displaced this one")

func (s *Shipper) call(r *rollout.Run, sh *Shipment, l *leg, name string) rollout.Call {
	c, token := s.controller(sh), "rollcall "+name+" "+r.ID()
	return rollout.Call{
		Name: name,
		Find: func(ctx context.Context) (found bool, err error) {
			if l.ID == "" {
				err = c.find(ctx, l, token, r.Started())
			}
			return l.ID != "", err
		},
		Send: func(ctx context.Context) error {
			service, err := s.Service.Get(ctx)
			if err != nil {
				return err
			}
			return c.send(ctx, service, l, token)
		},
	}
}

func (s *Shipper) ship(ctx context.Context, r *rollout.Run, sh *Shipment, l *leg, call rollout.Call, guard func(context.Context) error) error {
	if l.Before == nil {
		if err := s.noteBefore(ctx, sh, l); err != nil {
			return err
		}
	}
	if err := r.Once(ctx, call); err != nil {
		return err
	}
	r.Note("deployment %s ships %s", l.ID, cloud.LastPart(l.Definition))
	shown := r.Started()
	return r.Wait(ctx, call.Name, sh.Limit, func(ctx context.Context) (string, error) {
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
		switch state, words, err := s.controller(sh).judge(ctx, service, l); {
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

func (s *Shipper) noteBefore(ctx context.Context, sh *Shipment, l *leg) error {
	service, err := s.Service.Get(ctx)
	if err != nil {
		return err
	}
	if sh.CodeDeploy == nil {
		records, err := s.Service.Records(ctx)
		if err != nil {
			return err
		}
		if len(records) > 0 {
			l.LastRecord = records[0].ARN
		}
	}
	for _, set := range service.Sets() {
		l.Before = append(l.Before, set.ID)
	}
	return nil
}

// autopsy says why green's tasks stopped. It gives what it can read, or nothing.
func (s *Shipper) autopsy(ctx context.Context, r *rollout.Run, sh *Shipment) string {
	var findings []string
	tasks, _ := s.Cluster.OfService(ctx, s.Service.Service, true)
	for _, t := range tasks {
		green := t.Definition == sh.Out.Definition && t.StartedBy != sh.BlueSet && !t.Created.Before(r.Started().Add(-time.Minute))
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

func (l *leg) precededBy(set ecsservice.Set) bool { return slices.Contains(l.Before, set.ID) }
