package ecssteps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud/alarms"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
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
	// Displaces is someone else's deployment that had not ended, or had failed, when this one was planned.
	Displaces string `json:"displaces,omitempty"`
	// Failed says that the deployment failed, or that its tasks did.
	Failed bool `json:"failed,omitempty"`

	// theirDefinition is what the displaced deployment's AppSpec names. CodeDeploy makes its task set only after its first hooks.
	theirDefinition string
}

// deployment is one deployment.
type deployment struct {
	Definition string `json:"definition,omitempty"`
	// ID is ECS's id for it, or CodeDeploy's.
	ID string `json:"id,omitempty"`
	// Set is the id of its set of tasks, once that has been seen.
	Set string `json:"set,omitempty"`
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
	// stop is the goal that no rollback can be asked for any more, and that none is under way.
	stop(ctx context.Context, service ecsservice.Service, dep *deployment) (rollout.Move, error)
	// makeWay is the goal that the deployment which a release displaces is no obstacle.
	makeWay(ctx context.Context, service ecsservice.Service, rel *Release) (rollout.Move, error)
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
	serving := service.Serving()
	rel = Release{Blue: serving.Definition, BlueSet: serving.ID}
	if primary := service.Primary(); service.Deploying() || primary.Failed {
		rel.Displaces = primary.ID
	}
	waits := service.Waits()
	if service.Controller() == types.DeploymentControllerTypeCodeDeploy {
		if waits, err = s.prepareCodeDeploy(ctx, service, &rel); err != nil {
			return rel, nil, err
		}
	}
	extra, err := ecsservice.ExtraDelay(ctx, s.AWS, service.TargetGroups())
	if err != nil {
		return rel, nil, err
	}
	waits.Add("bake under its own alarms", s.alarmBake(ctx, service))
	waits.Add("longer deregistration", extra)
	if rel.Limit = timeout + waits.Total(); len(waits) > 0 {
		notes = append(notes, fmt.Sprintf("the service is set up to wait (%s), so a deployment may take up to %s", waits, rel.Limit))
	}
	return rel, notes, nil
}

// The bake that ECS works out from a service's alarms is not shown anywhere. Its guide gives both the
// alarms' evaluation time and a default of under five minutes.
const leastAlarmBake, unreadAlarmBake = 5 * time.Minute, time.Hour

func (s *Deployer) alarmBake(ctx context.Context, service ecsservice.Service) time.Duration {
	if service.Alarms() == nil {
		return 0
	}
	client := alarms.New(s.AWS)
	all, err := client.Read(ctx, service.Alarms())
	if err == nil {
		all, err = client.WithParts(ctx, all)
	}
	if err != nil { // it only sets a deadline, and must not keep a rollback out
		return unreadAlarmBake
	}
	return max(alarms.Needs(all), leastAlarmBake)
}

// UnderWay says which deployment of someone else's has yet to end, or returns "".
func (rel *Release) UnderWay(service ecsservice.Service) string {
	if rel.Displaces == "" || service.Primary().Failed {
		return ""
	}
	return "the deployment " + rel.Displaces + " is under way"
}

// Displaced returns the set of the deployment that it displaces, unless that is what serves.
func (rel *Release) Displaced(service ecsservice.Service) (_ ecsservice.Set, found bool) {
	theirs := (&deployment{ID: rel.Displaces}).set(service)
	theirs.Definition = cmp.Or(theirs.Definition, rel.theirDefinition)
	return theirs, rel.Displaces != "" && theirs.ID != rel.BlueSet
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

// Leftover is what a rollout leaves, if it is closed before its deployment has ended.
func (rel *Release) Leftover() string {
	return "the deployment " + cmp.Or(rel.Out.ID, "that it asked for") + " may still be under way, with nobody watching it"
}

// Green returns the release's own set, or the zero Set if the service has none.
func (rel *Release) Green(service ecsservice.Service) ecsservice.Set { return rel.Out.set(service) }

func (dep *deployment) set(service ecsservice.Service) ecsservice.Set {
	return service.Set(func(s ecsservice.Set) bool { return dep.ID != "" && (s.ID == dep.ID || s.External == dep.ID) })
}

func (dep *deployment) precededBy(set ecsservice.Set) bool {
	return slices.Contains(dep.Before, set.ID)
}
