package ecsreplace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/usage"
)

// survey is everything that a plan depends on.
type survey struct {
	service         ecsservice.Service
	blue, requested ecstaskdef.Definition
	edit            ecstaskdef.Edit
	// same says that the requested revision is the running one, apart from any fence constraint.
	same bool

	old        []ecscluster.Placed
	group      asg.Group
	launch     ec2instance.Launch // what the group would start now
	refreshing bool

	// The rest is read only if there is something to do.
	cluster []ecscluster.Host
	// offers is what a new host would register, for each type that it might be.
	offers  []ecscluster.TypeOffer
	daemons ecscluster.Resources
	others  []otherTask
	// zones are the service's, and subnets the group's.
	zones   []string
	subnets []ec2instance.Subnet
}

// otherTask is a task of someone else's on an old host.
type otherTask struct {
	ecscluster.Task
	needs  ecscluster.Needs
	limits ecscluster.DeploymentLimits
}

// locate finds the hosts that run the service, and their Auto Scaling groups.
func (q *planner) locate(ctx context.Context) (running []ecscluster.Placed, groups []string, err error) {
	running, err = q.deployer.Cluster.Running(ctx, q.ec2, q.Service.Service)
	return running, ecscluster.GroupsOf(running), err
}

func (q *planner) survey(ctx context.Context) (s *survey, err error) {
	s = &survey{}
	if s.service, err = q.deployer.Service.Get(ctx); err != nil {
		return nil, err
	}
	if err := q.surveyRevisions(ctx, s); err != nil || s.service.Unsteady() != "" || s.service.DesiredCount == 0 {
		return s, err
	}
	var groups []string
	if s.old, groups, err = q.locate(ctx); err != nil || len(groups) == 0 {
		return s, err
	}
	if groups[0] == "" {
		return nil, errors.New("a host of the service is in no Auto Scaling group, " +
			"so nothing could replace it: run the service on a group's instances")
	}
	if len(groups) > 1 {
		return nil, fmt.Errorf("the service runs in several Auto Scaling groups (%s): confine it to one, "+
			"with a capacity provider or a placement constraint", strings.Join(groups, ", "))
	}
	api := q.asg
	if s.group, err = api.Group(ctx, groups[0]); err != nil {
		return nil, err
	}
	if s.refreshing, err = api.Refreshing(ctx, s.group.Name); err != nil {
		return nil, err
	}
	s.launch, err = q.ec2.Launch(ctx, s.group.Template.ID, s.group.Template.Version)
	return s, err
}

func (q *planner) surveyRevisions(ctx context.Context, s *survey) (err error) {
	if s.blue, err = q.deployer.Definitions.Get(ctx, s.service.Primary().Definition); err != nil {
		return err
	}
	s.requested = s.blue
	if q.Definition != "" {
		if s.requested, err = q.deployer.Definitions.Get(ctx, q.Definition); err != nil {
			return err
		}
	}
	s.edit.Unfence = true
	if s.edit.Images, err = s.requested.Assign(usage.Image, q.Images); err != nil {
		return err
	}
	wanted, err := s.requested.Edited(s.edit)
	if err != nil {
		return err
	}
	running, err := s.blue.Edited(ecstaskdef.Edit{Unfence: true})
	s.same = wanted.Equal(running)
	return err
}

// surveyCapacity reads what decides whether green will have room.
func (q *planner) surveyCapacity(ctx context.Context, s *survey) (err error) {
	if len(s.old) == 0 {
		return errors.New("the service has no tasks, so it has no hosts to replace")
	}
	ec2 := q.ec2
	if s.cluster, err = q.deployer.Cluster.Hosts(ctx); err != nil {
		return err
	}
	if s.subnets, err = ec2.Subnets(ctx, s.group.Subnets); err != nil {
		return err
	}
	if s.zones, err = ec2.Zones(ctx, s.service.Subnets()); err != nil {
		return err
	}
	if s.offers, err = ecscluster.Offers(ctx, ec2, s.group, s.launch, s.old); err != nil {
		return err
	}
	return q.surveyOtherTasks(ctx, s)
}

// surveyOtherTasks sorts the old hosts' other tasks into daemons, which each new host
// will run too, and the rest, which must move.
func (q *planner) surveyOtherTasks(ctx context.Context, s *survey) error {
	needs, owners := map[string]ecscluster.Needs{}, map[string]types.Service{}
	for i, h := range s.old {
		tasks, err := q.deployer.Cluster.OnHost(ctx, h.ARN)
		if err != nil {
			return err
		}
		for _, t := range tasks {
			if t.Service == q.Service.Service || t.Status == ecscluster.Missing {
				continue
			}
			if _, known := needs[t.Definition]; !known {
				d, err := q.deployer.Definitions.Get(ctx, t.Definition)
				if err != nil {
					return err
				}
				needs[t.Definition] = d.Needs()
			}
			if _, known := owners[t.Service]; !known && t.Service != "" {
				found, err := q.deployer.Cluster.Services(ctx, []string{t.Service})
				if err != nil {
					return err
				}
				for _, owner := range found {
					owners[aws.ToString(owner.ServiceName)] = owner
				}
			}
			if owner := owners[t.Service]; owner.SchedulingStrategy != types.SchedulingStrategyDaemon {
				s.others = append(s.others, otherTask{t, needs[t.Definition], ecscluster.LimitsOf(owner)})
			} else if i == 0 {
				s.daemons = s.daemons.Plus(needs[t.Definition].Resources)
			}
		}
	}
	return nil
}

func (s *survey) oldType() string {
	m, _ := s.group.Member(s.old[0].Instance)
	return m.Type
}
