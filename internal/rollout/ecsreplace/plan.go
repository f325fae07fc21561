package ecsreplace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/hostpool"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
)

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
		leaves := m.Lifecycle == asg.Retained || (s.back && m.Lifecycle.Terminating()) // a hook may hold it for hours
		if m.Lifecycle != asg.InService && m.Lifecycle != asg.Standby && !leaves {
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
	return !slices.ContainsFunc(s.old, func(h ecscluster.Placed) bool { return s.outdated(h.Instance, h.AMI) })
}

const templateKey = "launch template"

// hosts gives what an outdated host of the service is, or any if none is, and what the group would launch now.
func (s *survey) hosts() (serves, wanted record.Values) {
	of := func(t asg.Template, ami string) record.Values {
		hosts := record.Values{templateKey: cmp.Or(t.Configuration, t.ID+" version "+t.Version)}
		if s.launch.AMI != "" {
			hosts["AMI"] = ami
		}
		return hosts
	}
	current := s.group.Template
	current.Version = s.launch.Version
	wanted = of(current, s.launch.AMI)
	for _, h := range s.old {
		if m, _ := s.group.Member(h.Instance); s.outdated(h.Instance, h.AMI) {
			return of(m.Template, h.AMI), wanted
		}
	}
	return wanted, wanted
}

// outdated reports whether the group would now launch something else than this instance. Its AMI is "" if unknown.
func (s *survey) outdated(instance, ami string) bool {
	current := s.group.Template
	current.Version = s.launch.Version
	m, _ := s.group.Member(instance)
	return s.group.Outdated(m, current) || s.indirect && ami != s.launch.AMI
}

// hasRoom reports whether a host might take another task. ECS does not report how many interfaces are left.
func (s *survey) hasRoom(h ecscluster.Host) bool {
	needs := s.requested.Needs()
	needs.Interfaces = 0
	return needs.Seats(h.Remaining) > 0
}

// couldMoveTwice reports whether one batch's task might land on a later batch's host.
func (s *survey) couldMoveTwice() bool {
	return slices.ContainsFunc(s.old, func(h ecscluster.Placed) bool { return s.hasRoom(h.Host) })
}

// avoids reports whether the tasks must be kept off a host that is not to be replaced. Green goes only
// to new hosts. The running revision may go to any that is as good as new.
func (s *survey) avoids(h ecscluster.Host) bool {
	return s.isAlternative(h) && (!s.same || s.hasRoom(h) && s.outdated(h.Instance, ""))
}

// aim says where the new hosts must be launched, and whether the group has any zone that the service cannot
// use. Each goes to its old host's zone, so that the service keeps its spread.
func (s *survey) aim(old []ecscluster.Placed) (spread []hostpool.Share, mustChoose bool) {
	usable := slices.DeleteFunc(slices.Clone(s.subnets), func(n ec2instance.Subnet) bool { return !slices.Contains(s.zones, n.Zone) })
	if mustChoose = len(s.zones) > 0 && len(usable) < len(s.subnets); !mustChoose || len(usable) == 0 {
		return nil, mustChoose
	}
	for _, h := range old {
		m, _ := s.group.Member(h.Instance)
		to := usable[max(slices.IndexFunc(usable, func(n ec2instance.Subnet) bool { return n.Zone == m.Zone }), 0)]
		spread = append(spread, hostpool.Share{Subnet: to.ID, Zone: to.Zone, Hosts: 1})
	}
	return spread, true
}

// atOnce is how many new hosts run beside the old ones.
func (s *survey) atOnce(o Request) int { return min(cmp.Or(o.BatchSize, len(s.old)), len(s.old)) }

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
		Service: o.Service, Pool: hostpool.Of(g, o.Timeout), Needs: s.requested.Needs(), Zones: s.zones, Tasks: int(s.Service.DesiredCount),
	}
	for _, h := range s.old {
		m, _ := g.Member(h.Instance)
		w.Old, w.OldProtected = append(w.Old, hostpool.HostOf(h.Host)), w.OldProtected || m.Protected
	}
	spread, _ := s.aim(s.old)
	w.Aim(spread)
	w.AllowOutage, w.Recovers = o.AllowOutage, s.back
	if !s.same {
		w.Green = &ecssteps.Copy{Source: s.requested.ARN, Edit: s.edit}
	}
	for _, h := range s.cluster {
		if s.avoids(h) {
			w.Others = append(w.Others, hostpool.HostOf(h))
		}
	}
	return w
}

func (s *survey) summary(w *work, atOnce int) journal.Summary {
	var newTypes []string
	for _, o := range s.offers {
		newTypes = append(newTypes, o.Type)
	}
	newType, to := strings.Join(newTypes, " or "), s.requested.Name()
	for _, image := range s.edit.Images {
		if tag := images.Unpinned(image.Reference); tag != images.Unpinned(s.requested.Image(image.Container)) {
			to += fmt.Sprintf(" with %s=%s", image.Container, tag)
		}
	}
	summary := journal.Summary{
		From: fmt.Sprintf("%s on %s (%s)", s.Blue.Name(), text.Some(hostpool.Instances(w.Old), 3), s.oldType()),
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
	note(slices.ContainsFunc(s.offers, func(o ecscluster.TypeOffer) bool { return o.Minus(s.others.Daemons).MemoryMiB < w.Needs.MemoryMiB }),
		"the task fits only if the new type registers more memory than is estimated; if it does not, the rollout is undone before it deploys")
	note(len(s.others.Tasks) > 0, "%s of other owners must leave the old hosts too", text.Count(len(s.others.Tasks), "task"))
	note(slices.ContainsFunc(s.cluster, func(h ecscluster.Host) bool { return s.isAlternative(h) && s.hasRoom(h) && !s.avoids(h) }),
		"the revision stays, so ECS may move a task to another host of the current launch template, not only to a new one")
	note(!s.same && s.group.Min == 0 && len(s.Service.Strategy()) > 0,
		"the group's minimum is 0, and managed scaling may not launch a first host for a revision with a placement constraint, as green has")
	return summary
}
