package ecs

import (
	"slices"
	"strings"

	"rollcall/internal/sandbox/wire"
)

func (s *Service) workload(cluster, name string) (*Workload, error) {
	c, err := s.named(cluster)
	if err != nil {
		return nil, err
	}
	if l := c.Workload(name); l != nil {
		return l, nil
	}
	return nil, wire.Errorf("ServiceNotFoundException", "Service not found.")
}

type updateInput struct {
	Cluster, Service, TaskDefinition string
	ForceNewDeployment               bool
	DesiredCount                     *int
	PlacementConstraints             *[]constraintInfo
}

type updateOutput struct {
	Service serviceInfo `json:"service"`
}

func (s *Service) updateService(in updateInput) (out updateOutput, err error) {
	l, err := s.workload(in.Cluster, in.Service)
	if err != nil {
		return out, err
	}
	def := l.Definition
	if in.TaskDefinition != "" {
		def = s.Definition(in.TaskDefinition)
	}
	deploys := def != l.Definition || in.ForceNewDeployment
	switch {
	case l.Strategy == Daemon || !l.scheduled():
		return out, wire.NotModelled("updates to daemon and EXTERNAL services")
	case def == nil:
		return out, clientError("TaskDefinition not found.")
	case deploys && l.Controller == CodeDeploy:
		return out, invalid("Unable to update task definition on services with a CODE_DEPLOY deployment controller. " +
			"Use AWS CodeDeploy to trigger a new deployment.")
	case !def.Active() && (deploys || in.TaskDefinition != ""):
		return out, clientError("TaskDefinition is inactive")
	case l.onFargate() && !def.suitsFargate():
		return out, l.refuse(l.Cluster, def)
	case in.DesiredCount != nil && *in.DesiredCount < 0:
		return out, invalid("desiredCount may not be negative.")
	}
	if in.PlacementConstraints != nil {
		if err := l.constrain(*in.PlacementConstraints); err != nil {
			return out, invalid("%v", err)
		}
	}
	if in.DesiredCount != nil {
		l.ScaleTo(*in.DesiredCount)
	}
	if deploys {
		l.Deploy(def)
	}
	return updateOutput{l.info()}, nil
}

// constrain replaces the service's own constraints.
func (l *Workload) constrain(to []constraintInfo) error {
	var memberOf []string
	for _, c := range to {
		if c.Type == "memberOf" {
			memberOf = append(memberOf, c.Expression)
		}
	}
	constraints, err := parseConstraints(memberOf)
	if err != nil {
		return err
	}
	l.MemberOf, l.DistinctInstance, l.nextConstraints = memberOf, len(memberOf) < len(to), constraints
	if !l.Cluster.s.Switches.ConstraintsAwaitDeployment {
		l.constraints = constraints
	}
	return nil
}

type releasesInput struct {
	paging
	Cluster, Service string
	Status           []string
}

type releaseInfo struct {
	ARN      string     `json:"serviceDeploymentArn"`
	Service  string     `json:"serviceArn"`
	Cluster  string     `json:"clusterArn"`
	Target   string     `json:"targetServiceRevisionArn"`
	Status   string     `json:"status"`
	Created  wire.Epoch `json:"createdAt"`
	Started  wire.Epoch `json:"startedAt"`
	Finished wire.Epoch `json:"finishedAt,omitzero"`
}

type releasesOutput struct {
	Releases  []releaseInfo `json:"serviceDeployments"`
	NextToken string        `json:"nextToken,omitempty"`
}

func (s *Service) listReleases(in releasesInput) (out releasesOutput, err error) {
	l, err := s.workload(in.Cluster, in.Service)
	if err != nil {
		return out, err
	}
	var arns []string
	for _, r := range slices.Backward(l.releases) {
		if !r.created.After(s.readTime()) && (len(in.Status) == 0 || slices.Contains(in.Status, r.status)) {
			arns = append(arns, r.arn)
		}
	}
	arns, out.NextToken, err = in.cut(arns)
	for _, arn := range arns {
		r := s.release(arn)
		target, created := l.Cluster.arn("service-revision", l.Name+strings.TrimPrefix(r.to.ID, "ecs-svc")), wire.Epoch{Time: r.created}
		out.Releases = append(out.Releases, releaseInfo{
			arn, l.ARN, l.Cluster.ARN, target, r.status, created, created, wire.Epoch{Time: r.finished},
		})
	}
	return out, err
}

func (s *Service) release(arn string) *release {
	for _, c := range s.clusters {
		for _, l := range c.workloads {
			if r := find(l.releases, func(r *release) bool { return r.arn == arn }); r != nil {
				return r
			}
		}
	}
	return nil
}

type releaseName struct {
	ARN string `json:"serviceDeploymentArn"`
}

type stopReleaseInput struct {
	releaseName
	StopType string
}

func (s *Service) stopRelease(in stopReleaseInput) (out releaseName, err error) {
	switch r := s.release(in.ARN); {
	case in.StopType != "ROLLBACK":
		return out, wire.NotModelled("the stop type %q", in.StopType)
	case r == nil:
		return out, wire.Errorf("ServiceDeploymentNotFoundException", "The service deployment was not found.")
	case r.status != "IN_PROGRESS":
		return out, wire.Errorf("ConflictException", "The service deployment is %s and cannot be rolled back.", r.status)
	default:
		r.rollBack()
	}
	return in.releaseName, nil
}
