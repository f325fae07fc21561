package ecsreplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/hostpool"
	"rollcall/internal/rollout/record"
)

// survey is everything that a plan depends on.
type survey struct {
	*ecssteps.Observed
	requested ecstaskdef.Definition
	edit      ecstaskdef.Edit
	changes   []ecssteps.Change
	// compared has no hosts in it.
	compared ecssteps.Difference
	// neverServed says that its first deployment has yet to get healthy.
	neverServed bool
	// same says that the service runs what is requested, so that it is only to be moved.
	same bool
	// back says that it is for a rollback, which cannot wait for a failing service to be steady.
	back bool

	old        []ecscluster.Placed
	group      asg.Group
	launch     ec2instance.Launch // what the group would start now
	refreshing bool
	// indirect says that its AMI came from an SSM parameter, and unresolved why it could not.
	indirect   bool
	unresolved error

	// The rest is read only if there is something to do.
	cluster []ecscluster.Host
	// offers is what a new host would register, for each type that it might be.
	offers []ecscluster.TypeOffer
	// others is what the old hosts run besides the service.
	others hostpool.Load
	// seated is the most tasks of the service on one old host.
	seated int
	// zones are the service's, and subnets the group's.
	zones   []string
	subnets []ec2instance.Subnet
}

// locate finds the hosts that run the service, and their Auto Scaling groups. A release that is
// being rolled back may be crashing, so then the hosts where its tasks have lately run count too.
func (q *planner) locate(ctx context.Context, serving ecsservice.Set) (hosts []ecscluster.Placed, groups []string, _ error) {
	crashing := q.back != nil && serving.Running < serving.Desired
	tasks, err := q.cluster.OfService(ctx, q.Service.Service, crashing)
	if err != nil {
		return nil, nil, err
	}
	tasks = slices.DeleteFunc(tasks, func(t ecscluster.Task) bool { return t.Stopping && !serving.Started(t) })
	hosts, err = q.cluster.Place(ctx, q.ec2, tasks)
	hosts = slices.DeleteFunc(hosts, func(h ecscluster.Placed) bool { return crashing && h.Status != ecscluster.Active })
	return hosts, ecscluster.GroupsOf(hosts), err
}

func (q *planner) survey(ctx context.Context) (s *survey, err error) {
	s = &survey{back: q.back != nil}
	if s.Observed, err = q.deployer.Observe(ctx); err != nil {
		return nil, err
	}
	if err := q.surveyRevisions(ctx, s); err != nil || s.unsteady() != "" || s.Service.DesiredCount == 0 {
		return s, err
	}
	var groups []string
	if s.old, groups, err = q.locate(ctx, s.Service.Serving()); err != nil || len(groups) == 0 {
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
	return s, q.surveyLaunch(ctx, s)
}

func (q *planner) surveyLaunch(ctx context.Context, s *survey) (err error) {
	template := ec2instance.Template{ID: s.group.Template.ID, Version: s.group.Template.Version}
	if s.launch, err = q.ec2.Launch(ctx, template); err != nil || !s.launch.Indirect() {
		return err
	}
	resolved, err := q.ec2.Resolved(ctx, template)
	switch {
	case cloud.Transient(err):
		return err
	case err != nil || resolved.Indirect():
		s.unresolved = fmt.Errorf("cannot tell which AMI %s names now, which takes ssm:GetParameters: %w",
			s.launch.AMI, cmp.Or(err, errors.New("EC2 did not resolve it")))
		s.compared.Doubts, s.launch.AMI = append(s.compared.Doubts, cloud.Explain(s.unresolved)), ""
	default:
		s.launch, s.indirect = resolved, true
	}
	return nil
}

func (q *planner) surveyRevisions(ctx context.Context, s *survey) error {
	s.requested, s.edit.Unfence = s.Blue, true
	if q.back != nil {
		s.requested, s.changes, s.edit.Images = q.back.Source, q.back.Changes, ecssteps.Pins(q.back.Changes)
		return nil
	}
	session := q.deployer.Session
	if q.Definition == "" && len(q.Images) == 0 && !session.Declared() {
		s.same, s.compared.Serving = true, s.Serving()
		s.compared.Comparison.Comparison = record.Comparison{Serves: s.Serves, Wanted: s.Serves, HostsOnly: true}
		return nil
	}
	d, err := s.Compare(ctx, q.Revision, nil)
	if err != nil {
		return err
	}
	s.neverServed = s.NeverServed(d)
	if d.Unread != nil && !session.Declared() && !session.ShippedOwn() {
		d.Differs = cmp.Or(d.Differs, "an image could not be compared")
	}
	s.requested, s.changes, s.compared, s.same = d.Source, slices.Clone(d.Changes), d, d.Differs == ""
	if s.same {
		return nil
	}
	// Green is a copy anyway, so a tag that was given stays a tag, as one in the revision does.
	for i, c := range s.changes {
		if given := ecstaskdef.ImageOf(d.Given, c.Container); given != "" && images.DigestOf(given) == "" && q.MayFloat() {
			s.changes[i].Floats = true
		}
	}
	if err := s.point(ctx); err != nil {
		return err
	}
	s.edit.Images = ecssteps.Pins(s.changes)
	for _, given := range d.Given {
		if ecstaskdef.ImageOf(s.edit.Images, given.Container) == "" {
			s.edit.Images = append(s.edit.Images, given)
		}
	}
	return nil
}

// point keeps the pointers that the service's rollouts have kept, or the next apply would revert this one.
func (s *survey) point(ctx context.Context) error {
	for i := range s.changes {
		c := &s.changes[i]
		name, err := s.Parameter(ctx, c.Container, "")
		if err == nil && name != "" {
			_, err = s.Point(ctx, c, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) unsteady() string {
	if s.back {
		return ""
	}
	return s.Service.Unsteady()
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
	if s.zones, err = ec2.Zones(ctx, s.Service.Subnets()); err != nil {
		return err
	}
	if s.offers, err = ecscluster.Offers(ctx, ec2, s.group, s.launch, s.old); err != nil {
		return err
	}
	return q.surveyOtherTasks(ctx, s)
}

func (q *planner) surveyOtherTasks(ctx context.Context, s *survey) (err error) {
	var hosts []ecscluster.Host
	for _, h := range s.old {
		hosts = append(hosts, h.Host)
	}
	s.others, err = hostpool.ReadLoad(ctx, q.cluster, q.deployer.Definitions, hosts)
	own := map[string]int{}
	s.others.Tasks = slices.DeleteFunc(s.others.Tasks, func(t hostpool.Task) bool {
		if t.Service == q.Service.Service {
			own[t.Host]++
		}
		s.seated = max(s.seated, own[t.Host])
		return t.Service == q.Service.Service
	})
	return err
}

func (s *survey) oldType() string {
	m, _ := s.group.Member(s.old[0].Instance)
	return m.Type
}
