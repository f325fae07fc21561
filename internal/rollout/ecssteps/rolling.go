package ecssteps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
)

// rolling is ECS's own controller, under any of its strategies.
type rolling struct{ service *ecsservice.Client }

func (c rolling) send(ctx context.Context, service ecsservice.Service, dep *deployment, _ string) (err error) {
	definition := dep.Definition
	if definition == service.Primary().Definition {
		definition = "" // naming it would be refused if it has been deregistered
	}
	dep.ID, err = c.service.Deploy(ctx, definition)
	return err
}

// find goes by novelty, since a deployment carries no token.
func (c rolling) find(ctx context.Context, dep *deployment, _ string, _ time.Time) error {
	service, err := c.service.Get(ctx)
	if err != nil {
		return err
	}
	record, err := c.record(ctx, dep)
	if record.RolledBack() {
		dep.ID = record.ARN // its set is going or gone, and a newer one is the rollback's
	} else if err == nil {
		dep.ID = service.Set(func(s ecsservice.Set) bool { return s.Definition == dep.Definition && !dep.precededBy(s) }).ID
	}
	return err
}

// record returns ECS's record of the deployment, which is zero until it shows.
func (c rolling) record(ctx context.Context, dep *deployment) (ecsservice.Record, error) {
	records, err := c.service.Records(ctx)
	if i := slices.IndexFunc(records, func(r ecsservice.Record) bool { return r.ARN == dep.LastRecord }); i >= 0 {
		records = records[:i]
	}
	if err != nil || len(records) == 0 {
		return ecsservice.Record{}, err
	}
	return records[len(records)-1], nil
}

// judge goes by the deployment's own id. A service that has been rolled back looks as
// steady as one that has not.
func (c rolling) judge(ctx context.Context, service ecsservice.Service, dep *deployment) (phase, string, error) {
	ours, primary := dep.set(service), service.Primary()
	switch {
	case ours.Failed:
		return failed, cmp.Or(ours.Reason, "ECS gave up on it"), nil
	case ours.Primary && ours.Settled:
		return succeeded, "", nil
	case ours.Primary:
		return underWay, ours.String(), nil
	}
	record, err := c.record(ctx, dep)
	earlier := dep.precededBy(primary)
	switch {
	case err != nil:
		return underWay, "", err
	case record.RolledBack(), earlier && (ours.ID != "" || record.Status == types.ServiceDeploymentStatusStopped):
		return failed, "ECS rolled it back: " + cmp.Or(record.Reason, "no reason given"), nil
	case earlier || record.Stoppable():
		return underWay, "ECS does not show the deployment yet", nil
	}
	return displaced, fmt.Sprintf("%s now ships %s", primary.ID, cloud.LastPart(primary.Definition)), nil
}

func (c rolling) stop(ctx context.Context, _ ecsservice.Service, dep *deployment) (rollout.Move, error) {
	switch record, err := c.record(ctx, dep); {
	case record.Stoppable():
		return rollout.Move{Says: "stopping the deployment", Write: func(ctx context.Context) error {
			err := c.service.RollBack(ctx, record)
			return rollout.BusyIf(err, cloud.Is(err, "ConflictException")) // it has just ended
		}}, nil
	case record.Status == types.ServiceDeploymentStatusRollbackFailed:
		return rollout.Move{}, errRollbackFailed
	case record.Status == types.ServiceDeploymentStatusRollbackRequested, record.Status == types.ServiceDeploymentStatusStopRequested:
		return rollout.Await("the deployment is being stopped"), nil // until ECS has acted, green still looks primary
	default:
		return rollout.Move{}, err
	}
}

// makeWay has nothing to stop, since a new deployment takes the place of any other.
func (c rolling) makeWay(_ context.Context, service ecsservice.Service, rel *Release) (rollout.Move, error) {
	if primary := service.Primary(); primary.ID != rel.Displaces && primary.Definition != rel.Blue {
		return rollout.Move{}, deployedSince(primary)
	}
	return rollout.Move{}, nil
}
