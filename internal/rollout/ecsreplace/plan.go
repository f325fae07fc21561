package ecsreplace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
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
		return errors.New("it is a DAEMON service, which follows its hosts: replace a service that shares them, or refresh the group")
	case len(s.Strategy()) > 1:
		return errors.New("the service spans several capacity providers: give it one")
	}
	return ecssteps.Deployable(s)
}

// unsettled says what is still moving, or returns "".
func (s *survey) unsettled() string {
	if unsteady := s.unsteady(); unsteady != "" || s.Service.DesiredCount == 0 {
		return unsteady
	}
	if len(s.old) == 0 {
		return "ECS lists none of its tasks yet"
	}
	if s.refreshing {
		return "an instance refresh of " + s.group.Name + " is under way"
	}
	for _, m := range s.group.Members {
		if m.Lifecycle != asg.InService && m.Lifecycle != "Standby" && m.Lifecycle != "Terminating:Retained" {
			return fmt.Sprintf("%s is scaling: %s is %s", s.group.Name, m.ID, m.Lifecycle)
		}
	}
	if live := len(s.group.Live()); live != s.group.Desired && !s.weighted() {
		return fmt.Sprintf("%s is scaling: it has %d instances, and wants %d", s.group.Name, live, s.group.Desired)
	}
	for _, h := range s.old {
		if h.Status != ecscluster.Active {
			return fmt.Sprintf("its host %s is %s", h.Instance, h.Status)
		}
	}
	return ""
}

func (s *survey) weighted() bool {
	return slices.ContainsFunc(s.group.Members, func(m asg.Member) bool { return m.Weight != 1 })
}

// upToDate reports whether every host of the service is what the group would launch now.
func (s *survey) upToDate() bool {
	current := s.group.Template
	current.Version = s.launch.Version
	return !slices.ContainsFunc(s.old, func(h ecscluster.Placed) bool {
		m, _ := s.group.Member(h.Instance)
		dropped := len(s.group.Overrides) > 0 && !slices.Contains(s.group.Overrides, m.Type)
		return m.Template != current || s.indirect && h.AMI != s.launch.AMI || dropped
	})
}

// aim says where the new hosts must be launched, and whether the group has any zone that the service cannot
// use. Each goes to its old host's zone, so that the service keeps its spread.
func (s *survey) aim(old []ecscluster.Placed) (spread []share, mustChoose bool) {
	usable := slices.DeleteFunc(slices.Clone(s.subnets), func(n ec2instance.Subnet) bool { return !slices.Contains(s.zones, n.Zone) })
	if mustChoose = len(s.zones) > 0 && len(usable) < len(s.subnets); !mustChoose || len(usable) == 0 {
		return nil, mustChoose
	}
	for _, h := range old {
		m, _ := s.group.Member(h.Instance)
		to := usable[max(slices.IndexFunc(usable, func(n ec2instance.Subnet) bool { return n.Zone == m.Zone }), 0)]
		spread = append(spread, share{to.ID, to.Zone, 1})
	}
	return spreadOf(spread), true
}

// spreadOf adds up the shares of each subnet.
func spreadOf(single []share) (spread []share) {
	for _, same := range text.Fold(single, func(s share) string { return s.Subnet }) {
		spread = append(spread, share{same[0].Subnet, same[0].Zone, len(same)})
	}
	return spread
}

// atOnce is how many new hosts run beside the old ones.
func (s *survey) atOnce(o Request) int { return min(cmp.Or(o.BatchSize, len(s.old)), len(s.old)) }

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
		return fmt.Errorf("%s needs %d instances during the rollout, and its maximum is %d: raise that, or pass %s",
			g.Name, surge, g.Max, usage.RaiseMax)
	case mustChoose && (spread == nil || g.Mixed || g.WarmPool || g.Template.ID == ""):
		return fmt.Errorf("%s has zones where the service has no subnet, and a launch cannot name its subnet in a group with a warm pool, "+
			"mixed instances or a launch configuration: give the group only the service's zones (%s)", g.Name, strings.Join(s.zones, ", "))
	}
	if err := cmp.Or(s.refuseFence(), s.refuseOtherTasks(o)); err != nil {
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

func (s *survey) refuseFence() error {
	draft, err := s.requested.Edited(s.edit)
	if s.same || err != nil {
		return err
	}
	if draft.Constraints()+len(s.Service.PlacementConstraints) >= maxConstraints {
		return fmt.Errorf("%s and the service have ECS's limit of %d placement constraints, and green needs one more: join two with `and`",
			s.requested.Name(), maxConstraints)
	}
	for _, h := range s.cluster {
		if (s.isOld(h) || s.isAlternative(h)) && h.CustomAttributes() >= maxAttributes {
			return fmt.Errorf("%s has ECS's limit of %d custom attributes, and the fence needs one more: delete one", h.Instance, maxAttributes)
		}
	}
	return nil
}

func (s *survey) refuseOtherTasks(o Request) error {
	var names []string
	for _, t := range s.others {
		names = append(names, cmp.Or(t.Service, "standalone task "+t.ID()))
		if o.MoveOthers && t.Service != "" && !t.limits.AllowMove() {
			return fmt.Errorf("the service %s shares an old host and cannot move (%s): raise its maximum", t.Service, t.limits)
		}
	}
	slices.Sort(names)
	if len(names) > 0 && !o.MoveOthers {
		return fmt.Errorf("the old hosts also run %s: pass %s to drain those too", text.Some(slices.Compact(names), 5), usage.MoveOthers)
	}
	return nil
}

// refuseFit seats green, and then the other services' tasks, on the new hosts.
func (s *survey) refuseFit(o ecscluster.TypeOffer) error {
	needs, room := s.requested.Needs(), o.AtBest().Minus(s.daemons)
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
			free.Interfaces = len(s.others) // ECS does not report them
			rooms = append(rooms, free)
		}
	}
	for _, t := range s.others {
		if t.Service == "" {
			continue // it is waited for, not moved
		}
		i := slices.IndexFunc(rooms, func(r ecscluster.Resources) bool { return t.needs.Seats(r) > 0 })
		if i < 0 {
			return fmt.Errorf("no host would have room for the task of %s that shares an old host: scale the group out first", t.Service)
		}
		rooms[i] = rooms[i].Minus(t.needs.Resources)
	}
	return nil
}

func (s *survey) isOld(h ecscluster.Host) bool {
	return slices.ContainsFunc(s.old, func(old ecscluster.Placed) bool { return old.ARN == h.ARN })
}

// isAlternative reports whether the service could use a host besides its old ones.
// One with a capacity provider uses no other provider's.
func (s *survey) isAlternative(h ecscluster.Host) bool {
	return !s.isOld(h) && (len(s.Service.Strategy()) == 0 || h.Provider == s.old[0].Provider)
}

func (s *survey) work(o Request) *work {
	g := s.group
	w := &work{
		Service: o.Service, Group: g.Name, Timeout: o.Timeout, Needs: s.requested.Needs(), Zones: s.zones,
		Tasks: int(s.Service.DesiredCount), Original: sizes{g.Min, g.Max, g.Desired}, Raised: notYet, Drained: notYet,
	}
	if w.Spread, _ = s.aim(s.old); w.Spread != nil {
		w.Subnet = w.Spread[0].Subnet
	}
	for _, m := range g.Members {
		w.Members = append(w.Members, m.ID)
	}
	for _, h := range s.old {
		m, _ := g.Member(h.Instance)
		w.Old, w.OldProtected = append(w.Old, host{h.Instance, h.ARN}), w.OldProtected || m.Protected
	}
	if s.same {
		return w
	}
	w.Green = &ecssteps.Copy{Source: s.requested.ARN, Edit: s.edit}
	for _, h := range s.cluster {
		if s.isAlternative(h) {
			w.Others = append(w.Others, host{h.Instance, h.ARN})
		}
	}
	return w
}

func (s *survey) summary(w *work, atOnce int) rollout.Summary {
	var newTypes []string
	for _, o := range s.offers {
		newTypes = append(newTypes, o.Type)
	}
	newType, to := strings.Join(newTypes, " or "), s.requested.Name()
	for _, image := range s.edit.Images {
		to += fmt.Sprintf(" with %s=%s", image.Container, images.Unpinned(image.Reference))
	}
	summary := rollout.Summary{
		From: fmt.Sprintf("%s on %s (%s)", s.Blue.Name(), text.Some(instances(w.Old), 3), s.oldType()),
		To:   fmt.Sprintf("%s on %s (%s)", to, text.Count(len(w.Old), "new host"), newType),
	}
	note := func(when bool, format string, args ...any) {
		if when {
			summary.Notes = append(summary.Notes, fmt.Sprintf(format, args...))
		}
	}
	note(newType != s.oldType(), "the instance type changes from %s to %s", s.oldType(), newType)
	note(s.launch.AMI != "" && s.launch.AMI != s.old[0].AMI, "the AMI changes from %s to %s", s.old[0].AMI, s.launch.AMI)
	surge := w.Original.Desired + atOnce
	note(surge > w.Original.Max, "the group's maximum is raised from %d to %d during the rollout", w.Original.Max, surge)
	note(atOnce < len(w.Old), "hosts move %d at a time. A failure in the first batch undoes it all; a later one undoes its batch, and pauses",
		atOnce)
	note(w.Subnet != "", "the group has zones that the service cannot use, "+
		"so new hosts are launched in the old ones' zones; its own launches may still go to the others")
	note(!s.same && s.requested.RequiresFargate(), "green drops FARGATE from requiresCompatibilities, since ECS takes no constraint beside it")
	note(slices.ContainsFunc(s.offers, func(o ecscluster.TypeOffer) bool { return o.Minus(s.daemons).MemoryMiB < w.Needs.MemoryMiB }),
		"the task fits only if the new type registers more memory than is estimated; if it does not, the rollout is undone before it deploys")
	note(len(s.others) > 0, "%s of other owners must leave the old hosts too", text.Count(len(s.others), "task"))
	note(s.same && slices.ContainsFunc(s.cluster, s.isAlternative),
		"the revision stays, so ECS may move a task to any other host with room, not only a new one")
	note(!s.same && s.group.Min == 0 && len(s.Service.Strategy()) > 0,
		"the group's minimum is 0, and managed scaling may not launch a first host for a revision with a placement constraint, as green has")
	return summary
}
