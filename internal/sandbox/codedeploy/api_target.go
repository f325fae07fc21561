package codedeploy

import (
	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// started finds a deployment whose targets can be read.
func (s *Service) started(id string) (*Deployment, error) {
	d, err := s.deployment(id)
	if err == nil && d.Status == Created {
		return nil, wire.Errorf("DeploymentNotStartedException", "The deployment %s has not started", id)
	}
	return d, err
}

func notATarget(id string) error {
	return wire.Errorf("DeploymentTargetDoesNotExistException", "The target %s is not part of the deployment", id)
}

type listTargetsInput struct {
	DeploymentID, NextToken string
	TargetFilters           struct{ TargetStatus []Status }
}

func (s *Service) listTargets(in listTargetsInput) (object, error) {
	d, err := s.started(in.DeploymentID)
	if err != nil {
		return nil, err
	}
	var ids []string
	if d.swap != nil && allows(in.TargetFilters.TargetStatus, d.swapStatus()) {
		ids = append(ids, d.Group.ecsTargetID())
	}
	for _, t := range d.Targets {
		if allows(in.TargetFilters.TargetStatus, t.Status) {
			ids = append(ids, t.InstanceID)
		}
	}
	return s.page("targetIds", ids, in.NextToken)
}

func (s *Service) getTarget(in struct{ DeploymentID, TargetID string }) (object, error) {
	if d := s.byID[in.DeploymentID]; d != nil && d.visible() && d.Status == Created && s.Switches.EarlyTargetMissing {
		return nil, notATarget(in.TargetID)
	}
	d, err := s.started(in.DeploymentID)
	if err != nil {
		return nil, err
	}
	info, err := d.describeTarget(in.TargetID)
	return object{"deploymentTarget": info}, err
}

type batchTargetsInput struct {
	DeploymentID string
	TargetIDs    []string
}

func (s *Service) batchGetTargets(in batchTargetsInput) (object, error) {
	if len(in.TargetIDs) == 0 {
		return nil, wire.Errorf("DeploymentTargetIdRequiredException", "At least one target ID is required")
	}
	d, err := s.started(in.DeploymentID)
	if err != nil {
		return nil, err
	}
	return s.batch("deploymentTargets", in.TargetIDs, d.describeTarget)
}

func (d *Deployment) describeTarget(id string) (object, error) {
	if d.swap != nil {
		return d.describeECSTarget(id)
	}
	t := d.Target(id)
	if t == nil {
		return nil, notATarget(id)
	}
	var steps []object
	for i, name := range d.Group.events() {
		status := t.eventStatus(i)
		step := object{"lifecycleEventName": name, "status": status}
		if i < len(t.starts) {
			step["startTime"] = wire.Epoch{Time: t.starts[i]}
		}
		f := t.Failure
		if status == Failed {
			step["diagnostics"] = object{"errorCode": f.Code, "scriptName": f.Script, "message": f.Message, "logTail": f.LogTail}
		}
		steps = append(steps, step)
	}
	return object{"deploymentTargetType": "InstanceTarget", "instanceTarget": object{
		"deploymentId": d.ID, "targetId": id, "targetArn": world.ARN("ec2", "instance/"+id),
		"status": t.Status, "lastUpdatedAt": wire.Epoch{Time: t.updated}, "lifecycleEvents": steps,
	}}, nil
}

func (t *Target) eventStatus(i int) Status {
	switch {
	case i < t.event:
		return Succeeded
	case t.Status == Failed && (i > t.event || t.Failure == nil):
		return Skipped
	case t.Status == InProgress && (i > t.event || !t.taken):
		return Pending
	default:
		return t.Status
	}
}
