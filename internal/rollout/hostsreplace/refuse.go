package hostsreplace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout/hostpool"
	"rollcall/internal/usage"
)

// refuse names the first thing about the group or the version that would keep the rollout from ending well.
func (s *survey) refuse(ctx context.Context, w *work, old []asg.Member) error {
	if err := refuseGroup(s.group); err != nil {
		return err
	}
	if needed := s.group.Desired + min(max(s.BatchSize, 1), len(old)); needed > s.group.Max && !s.RaiseMax {
		return noRoom(s.Group, needed, s.group.Max)
	}
	switch refreshing, err := s.asg.Refreshing(ctx, s.Group); {
	case err != nil:
		return err
	case refreshing:
		return fmt.Errorf("an instance refresh of %s is under way: let it end, or cancel it", s.Group)
	}
	switch why, err := s.whyUnusable(ctx, w.To); {
	case err != nil:
		return err
	case why != "":
		return fmt.Errorf("%s cannot be launched, because %s", w.To, why)
	}
	return s.refuseArchitecture(ctx, w.To, old)
}

func noRoom(group string, needed, most int) error {
	return usage.Advise("%s needs %d instances during the rollout, and its maximum is %d: raise that, or pass %s",
		group, needed, most, usage.RaiseMax)
}

func refuseGroup(g asg.Group) error {
	for _, process := range []string{"Launch", "Terminate", "AddToLoadBalancer"} {
		if slices.Contains(g.Suspended, process) {
			return fmt.Errorf("%s has its %s process suspended: resume it first", g.Name, process)
		}
	}
	switch {
	case g.Deleting:
		return fmt.Errorf("%s is being deleted", g.Name)
	case g.Weighted:
		return fmt.Errorf("%s weights its instance types, so its capacity is not a count of hosts: use an instance refresh", g.Name)
	case g.OwnTemplates:
		return fmt.Errorf("%s gives some instance types a template or an AMI of their own: use an instance refresh", g.Name)
	case g.WarmPool:
		return fmt.Errorf("%s has a warm pool, which would supply hosts of the old version: delete the pool first", g.Name)
	}
	return nil
}

// whyUnusable is "" if a group could launch the version.
func (s *survey) whyUnusable(ctx context.Context, v version) (string, error) {
	switch {
	case !v.exists():
		return "that version does not exist", nil
	case v.AMI == "":
		return "it names no AMI", nil
	}
	switch image, err := s.ec2.Image(ctx, v.AMI); {
	case err != nil:
		return "", err
	case image.State == "":
		return "its AMI does not exist, or is not shared with this account", nil
	case image.State != "available":
		return "its AMI is " + image.State, nil
	}
	return "", nil
}

// refuseArchitecture holds the AMI against the types that the group would launch, and against those that run the software today.
func (s *survey) refuseArchitecture(ctx context.Context, to version, old []asg.Member) error {
	image, err := s.ec2.Image(ctx, to.AMI)
	if err != nil {
		return err
	}
	types := slices.Clone(s.group.Overrides)
	if len(types) == 0 && to.launch.Type != "" {
		types = append(types, to.launch.Type)
	}
	if len(old) > 0 {
		types = append(types, old[0].Type)
	}
	for _, name := range slices.Compact(types) {
		hardware, err := s.ec2.Hardware(ctx, name)
		if err != nil {
			return err
		}
		if !slices.Contains(hardware.Architectures, image.Architecture) {
			return fmt.Errorf("%s is for %s, and a %s is %s: correct the template, or give another architecture a group of its own",
				to, image.Architecture, name, strings.Join(hardware.Architectures, " or "))
		}
	}
	return nil
}

// refuseRoom seats the tasks on hosts of each type that is new. A type that runs them today has proved its room.
func (s *survey) refuseRoom(ctx context.Context, to version, old []asg.Member, joined []ecscluster.Host, load hostpool.Load) error {
	var present []ecscluster.Placed
	var free []ecscluster.Resources
	for _, h := range hostpool.InStatus(joined, ecscluster.Active) {
		present = append(present, ecscluster.Placed{Host: h})
		if !slices.Contains(idsOf(old), h.Instance) {
			free = append(free, h.Remaining.Plus(ecscluster.Resources{Interfaces: len(load.Tasks)})) // ECS does not report those
		}
	}
	offers, err := ecscluster.Offers(ctx, s.ec2, s.group, to.launch, present)
	for _, o := range offers {
		if slices.ContainsFunc(old, func(m asg.Member) bool { return m.Type == o.Type }) {
			continue
		}
		rooms := slices.Repeat([]ecscluster.Resources{o.AtBest().Minus(load.Daemons)}, len(old))
		if err := load.RefuseRoom(slices.Concat(rooms, free)); err != nil {
			return fmt.Errorf("with the type %s, %w: choose a larger type, or scale the group out first", o.Type, err)
		}
	}
	return err
}
