package codedeploy

import (
	"cmp"
	"slices"

	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/wire"
)

func (s *Service) listApplications(in struct{ NextToken string }) (object, error) {
	var names []string
	for _, g := range s.groups {
		if !slices.Contains(names, g.Application) {
			names = append(names, g.Application)
		}
	}
	return s.page("applications", names, in.NextToken)
}

func (s *Service) listGroups(in struct{ ApplicationName, NextToken string }) (object, error) {
	var names []string
	for _, g := range s.groups {
		if g.Application == in.ApplicationName {
			names = append(names, g.Name)
		}
	}
	if len(names) == 0 {
		return nil, wire.Errorf("ApplicationDoesNotExistException", "No application found for name: %s", in.ApplicationName)
	}
	return s.page("deploymentGroups", names, in.NextToken)
}

// describeECS amends what a group and its deployments have in common.
func (g *Group) describeECS(info object, revision, revisionMember string) {
	ready := object{"actionOnTimeout": "CONTINUE_DEPLOYMENT", "waitTimeInMinutes": int(g.ECS.ReadyWait.Minutes())}
	if g.ECS.ReadyWait > 0 {
		ready["actionOnTimeout"] = "STOP_DEPLOYMENT"
	}
	info["computePlatform"] = "ECS"
	info["blueGreenDeploymentConfiguration"] = object{
		"deploymentReadyOption": ready,
		"terminateBlueInstancesOnDeploymentSuccess": object{
			"action": "TERMINATE", "terminationWaitTimeInMinutes": int(g.ECS.TerminationWait.Minutes()),
		},
	}
	if revision != "" {
		info[revisionMember] = object{"revisionType": "AppSpecContent", "appSpecContent": object{"sha256": revision}}
	} else if g.ECS.AppSpecKey != "" {
		at := object{"bucket": g.ECS.AppSpecBucket, "key": g.ECS.AppSpecKey, "bundleType": "YAML"}
		info[revisionMember] = object{"revisionType": "S3", "s3Location": at}
	}
}

func (s *Service) getConfig(in struct{ DeploymentConfigName string }) (object, error) {
	config, known := routing[in.DeploymentConfigName]
	if !known {
		return nil, wire.NotModelled("reading the deployment config %q", in.DeploymentConfigName)
	}
	return object{"deploymentConfigInfo": object{
		"deploymentConfigName": in.DeploymentConfigName, "computePlatform": "ECS", "trafficRoutingConfig": config.info,
	}}, nil
}

func (g *Group) ecsTargetID() string { return g.ECS.Service.Cluster.Name + ":" + g.ECS.Service.Name }

// swapStatus is the status of an ECS deployment's one target.
func (d *Deployment) swapStatus() Status {
	switch {
	case d.swap.shifted():
		return Succeeded
	case d.Status == Stopped:
		return Failed
	}
	return d.Status
}

func (d *Deployment) describeECSTarget(id string) (object, error) {
	l := d.Group.ECS.Service
	if id != d.Group.ecsTargetID() {
		return nil, notATarget(id)
	}
	progress := Target{Status: d.swapStatus(), Failure: &Failure{}, event: d.swap.event}
	if progress.Status == Ready {
		progress.Status = Pending
	}
	var steps, sets []object
	for i, name := range ecsEvents {
		steps = append(steps, object{"lifecycleEventName": name, "status": progress.eventStatus(i)})
	}
	for i, set := range []*ecs.Deployment{d.swap.blue, d.swap.green} {
		if !slices.Contains(l.Deployments, set) {
			continue
		}
		desired, running, pending := set.Counts()
		info := object{
			"identifer":    set.ID, //nolint:misspell // as the API spells it
			"taskSetLabel": []string{"Blue", "Green"}[i], "status": set.Status(), "trafficWeight": 0,
			"desiredCount": desired, "runningCount": running, "pendingCount": pending,
		}
		if set == l.Serving() {
			info["trafficWeight"] = 100
		}
		if set.TargetGroup != nil {
			info["targetGroup"] = object{"name": set.TargetGroup.Name}
		}
		sets = append(sets, info)
	}
	return object{"deploymentTargetType": "ECSTarget", "ecsTarget": object{
		"deploymentId": d.ID, "targetId": id, "targetArn": l.ARN, "status": d.swapStatus(), "lifecycleEvents": steps, "taskSetsInfo": sets,
	}}, nil
}

func (s *Service) activeDeployment(id string) (*Deployment, error) {
	d, err := s.deployment(id)
	switch {
	case err != nil:
		return nil, err
	case !d.Active():
		return nil, wire.Errorf("DeploymentAlreadyCompletedException", "The deployment %s is already complete", id)
	case d.Creator == ByRollback:
		return nil, wire.NotModelled("stopping or continuing rollbacks")
	}
	return d, nil
}

func (s *Service) continueDeployment(in struct{ DeploymentID, DeploymentWaitType string }) (object, error) {
	d, err := s.activeDeployment(in.DeploymentID)
	switch wait := cmp.Or(in.DeploymentWaitType, "READY_WAIT"); {
	case err != nil:
		return nil, err
	case d.swap == nil:
		return nil, wire.NotModelled("continuing EC2 deployments")
	case wait != "READY_WAIT" && wait != "TERMINATION_WAIT":
		return nil, wire.Errorf("InvalidDeploymentWaitTypeException", "Invalid wait type: %s", wait)
	case !d.swap.stopping && wait == "READY_WAIT" && d.Status == Ready:
		d.shift()
	case !d.swap.stopping && wait == "TERMINATION_WAIT" && d.swap.shifted():
		d.then(stopTime, d.dropBlue)
	default:
		return nil, wire.Errorf("DeploymentIsNotInReadyStateException", "The deployment %s is not in that wait", d.ID)
	}
	return object{}, nil
}

type stopInput struct {
	DeploymentID        string
	AutoRollbackEnabled bool
}

func (s *Service) stopDeployment(in stopInput) (object, error) {
	d, err := s.activeDeployment(in.DeploymentID)
	switch {
	case err != nil:
		return nil, err
	case d.swap == nil && in.AutoRollbackEnabled:
		return nil, wire.NotModelled("rolling back a stopped EC2 deployment")
	case d.swap == nil:
		d.Stop()
	case !d.swap.stopping:
		d.swap.stopping = true
		d.then(stopTime, func() {
			d.endSwap(Stopped, "MANUAL_STOP", "The deployment was stopped by a user.", in.AutoRollbackEnabled)
		})
	}
	return object{"status": Pending, "statusMessage": "Stopping the deployment."}, nil
}
