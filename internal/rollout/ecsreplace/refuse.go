package ecsreplace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

// refuseService turns down the services that can never be replaced.
func refuseService(s ecsservice.Service) error {
	switch {
	case s.OnFargate():
		return errors.New("the service does not run on EC2 hosts of yours (it uses Fargate or external instances), so it has none to replace")
	case s.SchedulingStrategy == types.SchedulingStrategyDaemon:
		return errors.New("it is a DAEMON service, which follows its hosts: replace those with " + usage.HostsReplace)
	case len(s.Strategy()) > 1:
		return errors.New("the service spans several capacity providers: give it one")
	}
	return ecssteps.Deployable(s)
}

// refuse names the first thing that would keep the replacement from ending well.
func (s *survey) refuse(o Request) error {
	g, surge := s.group, s.group.Desired+s.atOnce(o)
	limits := ecscluster.LimitsOf(s.Service.Service)
	spread, mustChoose := s.aim(s.old)
	for _, process := range []string{"Launch", "Terminate"} {
		if slices.Contains(g.Suspended, process) {
			return fmt.Errorf("%s has its %s process suspended: resume it first", g.Name, process)
		}
	}
	switch {
	case o.BatchSize > 0 && !s.same:
		return usage.Errorf("%s moves only the revision that runs. Ship the new one first, with %s, and then move the hosts with %s",
			usage.BatchSize, usage.Deploy(o.Service.Cluster, o.Service.Service, o.Words()...),
			usage.ReplaceInBatches(o.Service.Cluster, o.Service.Service, o.BatchSize))
	case s.weighted():
		return fmt.Errorf("%s weights its instance types, so its capacity is not a count of hosts: remove the weights", g.Name)
	case (s.Service.Rolls() || s.same) && (limits.Floor() < limits.Desired || limits.Ceiling() <= limits.Desired):
		return fmt.Errorf("the service's deployment limits do not start a new task before stopping an old one (%s): "+
			"set the minimum to 100%% and the maximum to 200%%", limits)
	case surge > g.Max && !o.RaiseMax:
		return usage.Advise("%s needs %d instances during the rollout, and its maximum is %d: raise that, or pass %s",
			g.Name, surge, g.Max, usage.RaiseMax)
	case mustChoose && (spread == nil || g.Mixed || g.WarmPool || g.Template.ID == ""):
		return fmt.Errorf("%s has zones where the service has no subnet, and a launch cannot name its subnet in a group with a warm pool, "+
			"mixed instances or a launch configuration: give the group only the service's zones (%s)", g.Name, strings.Join(s.zones, ", "))
	}
	if err := cmp.Or(s.refuseFence(o), s.refuseOtherTasks(o)); err != nil {
		return err
	}
	for _, offer := range s.offers {
		if err := s.refuseFit(offer); err != nil {
			return err
		}
	}
	return nil
}

// The most that ECS allows: placement constraints for a task and its service together, and custom attributes on a host.
const maxConstraints, maxAttributes = 10, 10

func (s *survey) refuseFence(o Request) error {
	fencesOld := !s.same || s.atOnce(o) < len(s.old) && s.couldMoveTwice()
	fenced := slices.DeleteFunc(slices.Clone(s.cluster), func(h ecscluster.Host) bool { return !s.avoids(h) && (!fencesOld || !s.isOld(h)) })
	draft, err := s.requested.Edited(s.edit)
	if s.same {
		draft, err = s.Blue.Edited(ecstaskdef.Edit{}) // it keeps any earlier fence
	}
	if len(fenced) == 0 || err != nil {
		return err
	}
	if draft.Constraints()+len(s.Service.PlacementConstraints) >= maxConstraints {
		return fmt.Errorf("%s and the service have ECS's limit of %d placement constraints, and the fence needs one more: join two with `and`",
			s.requested.Name(), maxConstraints)
	}
	for _, h := range fenced {
		if h.CustomAttributes() >= maxAttributes {
			return fmt.Errorf("%s has ECS's limit of %d custom attributes, and the fence needs one more: delete one", h.Instance, maxAttributes)
		}
	}
	return nil
}

func (s *survey) refuseOtherTasks(o Request) error {
	var names []string
	for _, t := range s.others.Tasks {
		names = append(names, cmp.Or(t.Service, "standalone task "+t.ID()))
	}
	slices.Sort(names)
	if len(names) > 0 && !o.MoveOthers {
		return usage.Advise("the old hosts also run %s: pass %s to drain those too", text.Some(slices.Compact(names), 5), usage.MoveOthers)
	}
	return s.others.RefuseLimits(o.AllowOutage)
}

// refuseFit seats green, and then the other services' tasks, on the new hosts.
func (s *survey) refuseFit(o ecscluster.TypeOffer) error {
	needs, room := s.requested.Needs(), o.AtBest().Minus(s.others.Daemons)
	if o.Type == s.oldType() { // today's tasks prove their interfaces, whatever the type is said to have
		room.Interfaces = max(room.Interfaces, s.seated*s.Blue.Needs().Interfaces)
	}
	switch seats, want := needs.Seats(room), int(s.Service.DesiredCount); {
	case needs.Unread != "":
		return fmt.Errorf("cannot understand %s in %s: write it as a whole number", needs.Unread, s.requested.Name())
	case needs.Architecture != "" && !slices.Contains(o.Architectures, needs.Architecture):
		return fmt.Errorf("%s is for %s, and the group would launch %s: change the launch template",
			s.requested.Name(), needs.Architecture, o.Type)
	case seats == 0:
		return fmt.Errorf("%s needs %s, and a %s has at most %s left beside its daemon tasks: see %s",
			s.requested.Name(), needs.Resources, o.Type, room, usage.Rightsize)
	case seats*len(s.old) < want && (!s.same || o.Type != s.oldType()):
		return fmt.Errorf("%s of type %s would seat %d tasks of %s, and the service has %d: use a larger type, or scale the group out first",
			text.Count(len(s.old), "new host"), o.Type, seats*len(s.old), s.requested.Name(), want)
	}
	rooms := slices.Repeat([]ecscluster.Resources{room}, len(s.old))
	for i := range int(s.Service.DesiredCount) {
		rooms[i%len(rooms)] = rooms[i%len(rooms)].Minus(needs.Resources)
	}
	for _, h := range s.cluster {
		if h.Status == ecscluster.Active && !s.isOld(h) {
			free := h.Remaining
			free.Interfaces = len(s.others.Tasks) // ECS does not report them
			rooms = append(rooms, free)
		}
	}
	if err := s.others.RefuseRoom(rooms); err != nil {
		return fmt.Errorf("%w: scale the group out first", err)
	}
	return nil
}
