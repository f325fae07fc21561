package scaleout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
)

// survey is what AWS said when the leader last asked.
type survey struct {
	at    time.Time // when the asking began
	fleet roster.Fleet
	group awscodedeploy.Group
	// missing says that the deployment group does not exist.
	missing bool
	groups  []asg.Group
	members map[string]membership
	// machines has an entry, perhaps zero, for every instance that was asked about.
	machines map[string]ec2instance.Machine
}

type membership struct {
	group     string
	lifecycle asg.Lifecycle
}

// usable reports whether the deployment group exists, and is of a kind that takes catch-ups.
func (s *survey) usable() bool { return !s.missing && s.group.Unfit() == "" }

func (s *survey) identity() roster.Group {
	return roster.Group{ID: s.group.ID, Revision: s.group.Revision.Fingerprint()}
}

// halt says why no node can get a catch-up just now, or returns "".
func (s *survey) halt() (roster.State, string) {
	switch {
	case s.missing:
		return roster.Unselected, fmt.Sprintf("deployment group %s does not exist yet", s.fleet)
	case s.group.Unfit() != "":
		return roster.Refused, s.group.Unfit()
	case s.group.Revision.IsZero():
		return roster.NoRevision, "the deployment group has no successful release yet; nodes wait for the first"
	}
	return "", ""
}

// takeSurvey asks AWS afresh, and sets the time of the next survey.
func (t *term) takeSurvey(ctx context.Context, nodes []roster.Node) error {
	s := &survey{at: time.Now(), fleet: t.opts.Roster.Fleet, members: map[string]membership{}, machines: map[string]ec2instance.Machine{}}
	var err error
	s.group, err = t.deployments.Group(ctx)
	s.missing = awscodedeploy.IsMissingGroup(err)
	if err != nil && !s.missing {
		return err
	}
	if s.usable() {
		if err := t.surveyGroup(ctx, s, nodes); err != nil {
			return err
		}
	}
	t.survey = s
	// A slow survey means throttling, and the allowance is better spent by a leader that has something to send.
	rest := min(restFactor*time.Since(s.at), longestRest)
	t.restsUntil = time.Now().Add(rest)
	t.nextSurvey = time.Now().Add(max(rest, min(t.surveyEvery.Next()+time.Duration(len(nodes))*surveyGapPerNode, slowestPoll)))
	return nil
}

// surveyGroup reads history after Auto Scaling, so that an instance that is seen
// InService never lacks the launch deployment that put it there.
func (t *term) surveyGroup(ctx context.Context, s *survey, nodes []roster.Node) (err error) {
	if t.historyOf != s.group.ID {
		t.history, t.historyOf = t.deployments.History(), s.group.ID
	}
	if t.survey != nil {
		s.machines = maps.Clone(t.survey.machines)
	}
	if err := t.surveyInstances(ctx, s, nodes); err != nil {
		return err
	}

	since := t.now()
	if round := t.ledger.Round; round != nil && round.StartedAt.Before(since) {
		since = round.StartedAt
	}
	if err := t.history.Refresh(ctx, since); err != nil {
		return err
	}
	if last := t.history.LastRelease(); last != nil && !last.Revision.Is(s.group.Revision) {
		// That release ended after the group was read.
		s.group, err = t.deployments.Group(ctx)
	}
	return err
}

// surveyInstances finds the Auto Scaling groups that matter: those attached, and
// those of registered nodes, which may be selected by tag or attached later.
func (t *term) surveyInstances(ctx context.Context, s *survey, nodes []roster.Node) error {
	var ask []string
	for _, n := range nodes {
		if n.ProofHolds(s.identity()) {
			continue
		}
		if t.needsDescribing(n) {
			ask = append(ask, n.ID)
		}
		if n.Verdict != nil && n.Verdict.BlockedBy != "" {
			ask = append(ask, n.Verdict.BlockedBy)
		}
	}
	if err := t.describe(ctx, s, ask); err != nil {
		return err
	}

	names := slices.Clone(s.group.ScalingGroups)
	for _, m := range s.machines {
		if name := m.ScalingGroup(); name != "" && m.Up() && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	var err error
	if s.groups, err = t.scaling.Groups(ctx, names...); err != nil {
		return err
	}
	ask = nil
	for _, g := range s.groups {
		for _, m := range g.Members {
			s.members[m.ID] = membership{g.Name, m.Lifecycle}
			if s.machines[m.ID].ID == "" && (m.Lifecycle.Counted() || m.Lifecycle.Terminating()) {
				ask = append(ask, m.ID)
			}
		}
	}
	return t.describe(ctx, s, ask)
}

// needsDescribing spares EC2 the instances whose fate is known without it: those
// that are gone for good, and members that the group already selects.
func (t *term) needsDescribing(n roster.Node) bool {
	if t.survey == nil {
		return true
	}
	machine, asked := t.survey.machines[n.ID]
	member, isMember := t.survey.members[n.ID]
	switch {
	case !asked:
		return true
	case machine.Gone() && !machine.ShuttingDown():
		return machine.ID == "" && live(n, t.now()) // EC2 can be slow to know of a new instance
	}
	return !isMember || !machine.Up() || !t.survey.group.Attaches(member.group) && !t.survey.group.Matches(machine.Tags)
}

func (t *term) describe(ctx context.Context, s *survey, ids []string) error {
	slices.Sort(ids)
	ids = slices.Compact(ids)
	found, err := t.machines.Describe(ctx, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		s.machines[id] = found[id]
	}
	return nil
}
