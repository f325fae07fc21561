package hostsreplace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
)

// survey is what both comparisons go by.
type survey struct {
	Options
	clients

	group  asg.Group
	record *record.Record
	// named is what the group would launch now.
	named version
	// running has the versions of its hosts, the commonest first.
	running []version
}

func (s *survey) observe(ctx context.Context) (err error) {
	groups, err := s.asg.Groups(ctx, s.Group)
	switch {
	case err != nil:
		return err
	case len(groups) == 0:
		return fmt.Errorf("%w %q", ErrUnknown, s.Group)
	case groups[0].Template.ID == "":
		return fmt.Errorf("%s has a launch configuration, which has no versions: move it to a launch template", s.Group)
	}
	s.group, s.running = groups[0], nil
	if s.record, err = s.session.Record(ctx, ""); err != nil {
		return err
	}
	if s.named, err = s.readEvenIfDeleted(ctx, s.group.Template); err != nil {
		return err
	}
	if err := s.learnAMIs(ctx, s.group.Live()); err != nil {
		return err
	}
	alike := text.Fold(s.group.Live(), func(m asg.Member) string { return fmt.Sprint(m.Template, s.amis[m.ID]) })
	slices.SortStableFunc(alike, func(a, b []asg.Member) int { return len(b) - len(a) })
	for _, hosts := range alike {
		v := s.named
		if hosts[0].Template != v.Template {
			if v, err = s.readEvenIfDeleted(ctx, hosts[0].Template); err != nil {
				return err
			}
		}
		s.running = append(s.running, v.with(s.amis[hosts[0].ID]))
	}
	return nil
}

func (s *survey) readEvenIfDeleted(ctx context.Context, t asg.Template) (version, error) {
	v, err := s.read(ctx, t)
	if errors.Is(err, ec2instance.ErrNoVersion) {
		return v, nil
	}
	return v, err
}

func (s *survey) rejected(v version) bool { return s.record.Against(v.recorded(s.Group)) != nil }

func (s *survey) released(v version) bool {
	return slices.ContainsFunc(s.record.Releases, func(r record.Release) bool { return r.Is(v.recorded(s.Group)) })
}

// outdated lists the hosts that are not of a version.
func (s *survey) outdated(to version) []asg.Member {
	return slices.DeleteFunc(s.group.Live(), func(m asg.Member) bool { return s.has(s.group, m, to) })
}

// first returns the first of some versions that passes a test.
func first(among []version, passes func(version) bool) (version, bool) {
	if i := slices.IndexFunc(among, passes); i >= 0 {
		return among[i], true
	}
	return version{}, false
}
