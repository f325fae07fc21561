package scaleout

import (
	"context"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

// AWS does not document whether an instance that succeeded in a catch-up which was then stopped, or
// failed, counts as current. If it does not, the next catch-up installs on it again while it serves.
// So each catch-up names one such instance as its witness, and its target list gives the answer.

// wantsWitness reports whether the answer is worth a search of its own. Whether to stop the next stall depends on it.
func (t *term) wantsWitness() bool {
	last := t.history.Newest(func(d *awscodedeploy.Deployment) bool { return d.Kind == awscodedeploy.CatchUp })
	return t.ledger.Counted.AfterStop == "" && last != nil && last.Stopped() && last.InstalledAnywhere()
}

// chooseWitness prefers an instance whose kind of ending is still in doubt. It takes only
// one that the group is sure to select, or being left out would prove nothing.
func chooseWitness(partial []awscodedeploy.PartialSuccess, s *survey, known roster.Counted) (w roster.Witness) {
	for _, p := range partial {
		lifecycle := s.members[p.Instance.ID].lifecycle
		byTag := s.group.Matches(p.Instance.Tags) && lifecycle == ""
		if !p.Instance.Up() || !byTag && lifecycle != asg.InService {
			continue
		}
		w = roster.Witness{Instance: p.Instance.ID, Stopped: p.Deployment.Stopped()}
		if *known.After(w.Stopped) != roster.Current {
			break
		}
	}
	return w
}

// askWitness reads, once in each round, what its deployment did about its witness.
func (t *term) askWitness(ctx context.Context) (awscodedeploy.Choice, error) {
	round := t.ledger.Round
	if !t.ledger.Deploying() || round.Witness.Instance == "" || t.witnessAsked {
		return awscodedeploy.NotChosenYet, nil
	}
	id := round.Witness.Instance
	choice, err := t.history.ChoiceOf(ctx, round.Deployment, id)
	if choice != awscodedeploy.LeftOut || err != nil {
		return choice, err
	}
	selected, err := t.deployments.Selected(ctx, t.survey.group, []string{id})
	if !selected[id] {
		return awscodedeploy.Unclear, err // it has left meanwhile
	}
	return choice, err
}

// learnFromWitness keeps the latest answer, so that a wrong one would not last.
func (t *term) learnFromWitness(choice awscodedeploy.Choice) {
	t.witnessAsked = t.witnessAsked || choice != awscodedeploy.NotChosenYet
	var counted roster.Currency
	switch choice {
	case awscodedeploy.LeftOut:
		counted = roster.Current
	case awscodedeploy.TakenIn:
		counted = roster.Outdated
	default:
		return
	}
	witness := t.ledger.Round.Witness
	if known := t.ledger.Counted.After(witness.Stopped); *known != counted {
		*known = counted
		t.log.Info("learnt how CodeDeploy counts a success in a catch-up that ended early",
			"counted", counted, "stopped", witness.Stopped, "instance", text.Line(witness.Instance))
	}
}
