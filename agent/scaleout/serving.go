package scaleout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
)

// slowestBoot is how long after its launch a new instance may take to start its daemon.
const slowestBoot = 10 * time.Minute

// ranBefore reports whether a host had a life before it joined this fleet: it has been
// ready, or it had been in service for some time. It may then be serving something.
func ranBefore(p *roster.Presence, m ec2instance.Machine, lifecycle asg.Lifecycle) bool {
	joinedLate := !m.Created.IsZero() && p.Joined.Sub(m.Created) > slowestBoot
	return p.Served || joinedLate && !lifecycle.Pending()
}

// finding says whether the next catch-up could take in an instance that is serving.
type finding struct {
	// doubt is "" only if it cannot.
	doubt   string
	witness roster.Witness
}

// servingSearch is one look for an outdated instance that may be serving this group's application, or any other.
type servingSearch struct {
	*term
	instances []ec2instance.Machine
	nodes     map[string]roster.Node
	// others are the further deployment groups that the fleet's hosts have, and refreshed those that this search has read.
	others, refreshed []roster.Fleet
}

func (t *term) newServingSearch(instances []ec2instance.Machine, nodes []roster.Node) *servingSearch {
	s := &servingSearch{term: t, instances: instances, nodes: map[string]roster.Node{}}
	for _, n := range nodes {
		s.nodes[n.ID] = n
		for _, fleet := range n.Order() {
			if live(n, t.now()) && fleet != t.survey.fleet && !slices.Contains(s.others, fleet) {
				s.others = append(s.others, fleet)
			}
		}
	}
	return s
}

func (s *servingSearch) run(ctx context.Context) (f finding, err error) {
	census, err := s.history.TakeCensus(ctx, s.survey.group, s.instances)
	if err != nil {
		return f, err
	}
	f = finding{doubt: census.Doubt, witness: chooseWitness(census.Partial, s.survey, s.ledger.Counted)}
	for _, p := range census.Partial {
		if f.doubt == "" && *s.ledger.Counted.After(p.Deployment.Stopped()) != roster.Current {
			f.doubt = p.Doubt()
		}
	}
	for _, m := range census.Bare {
		if f.doubt == "" && err == nil {
			f.doubt, err = s.doubtAboutBare(ctx, m)
		}
	}
	return f, err
}

// doubtAboutBare clears an instance that this group's history shows no install on, unless it may serve something else.
func (s *servingSearch) doubtAboutBare(ctx context.Context, m ec2instance.Machine) (string, error) {
	n := s.nodes[m.ID]
	if n.ProofHolds(s.survey.identity()) {
		return "", nil // CodeDeploy's launch hook made it current
	}
	why, err := s.otherDuty(ctx, m, n.Presence)
	if why == "" || err != nil {
		return "", err
	}
	evidence, err := s.history.Examine(ctx, s.survey.group, awscodedeploy.SubjectOf(m.ID, m))
	if evidence.Current || err != nil {
		return "", err
	}
	return fmt.Sprintf("%s lacks this application and may be serving another, since %s", m.ID, why), nil
}

// otherDuty says why the instance may be serving something else, or returns "".
// Its daemon knows best. Without one, the other groups' histories are read.
func (s *servingSearch) otherDuty(ctx context.Context, m ec2instance.Machine, p *roster.Presence) (string, error) {
	lifecycle := s.survey.members[m.ID].lifecycle
	switch spokenFor := p != nil && !p.Joined.IsZero(); {
	case spokenFor && ranBefore(p, m, lifecycle):
		return "it was running before it joined this group", nil
	case spokenFor, lifecycle.Pending():
		return "", nil
	}
	for _, fleet := range s.others {
		never, err := s.neverInstalled(ctx, fleet, m)
		switch {
		case awscodedeploy.IsMissingGroup(err):
		case cloud.Classify(err) == cloud.Denied:
			return fmt.Sprintf("the history of %s may not be read", fleet), nil
		case err != nil:
			return "", err
		case !never:
			return fmt.Sprintf("%s may have installed on it", fleet), nil
		}
	}
	return "", nil
}

func (s *servingSearch) neverInstalled(ctx context.Context, fleet roster.Fleet, m ec2instance.Machine) (bool, error) {
	history := s.otherGroups[fleet]
	if history == nil {
		history = awscodedeploy.New(s.opts.AWS, fleet.Application, fleet.Group).History()
		s.otherGroups[fleet] = history
	}
	if !slices.Contains(s.refreshed, fleet) {
		history.RenewBudget()
		if err := history.Refresh(ctx, s.now()); err != nil {
			return false, err
		}
		s.refreshed = append(s.refreshed, fleet)
	}
	return history.NeverInstalled(ctx, awscodedeploy.SubjectOf(m.ID, m))
}
