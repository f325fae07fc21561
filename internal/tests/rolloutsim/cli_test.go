package rolloutsim

import (
	"errors"
	"slices"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/tests/rolloutsim/model"
)

// useCLI is a person's command on a target that Terraform manages.
func (s *story) useCLI(l *lane, troubled bool) {
	if open := s.unfinished(); open != nil {
		s.takeUp(open, pick(s, resume, abort), troubled)
		return
	}
	switch n := s.below(100); {
	case n < 55:
		s.rollBack(l, troubled)
	case n < 75:
		s.ship(l, true, troubled)
	default:
		s.ship(l, false, troubled)
	}
}

// command runs the CLI, and follows its rollouts.
func (s *story) command(what string, asked request, troubled bool, do func(*process, rollout.Options) error) (*process, []*followed, error) {
	p, calm := s.start(asked.lane, what, troubled)
	err := do(p, p.options())
	calm()
	if err != nil {
		s.note("it says: %s", cloud.Explain(err))
	}
	return p, s.follow(p, asked), err
}

func (s *story) takeUp(open *followed, v verb, troubled bool) {
	_, _, _ = s.command(string(v), open.request, troubled, func(p *process, o rollout.Options) (err error) { // its journal tells
		if v == resume {
			_, err = kinds.NewEngine(o).Resume(p.ctx, open.id)
		} else {
			_, err = kinds.NewEngine(o).Abort(p.ctx, open.id)
		}
		return err
	})
}

func (s *story) rollBack(l *lane, troubled bool) {
	next, possible := l.record.RolledBack("")
	p, began, err := s.command("rollback", request{lane: l, rollsBack: true}, troubled, func(p *process, o rollout.Options) error {
		_, err := kinds.NewEngine(o).Start(p.ctx, l.cli.rollback())
		return err
	})
	_, declined := errors.AsType[rollout.Decline](err)
	switch {
	case s.violations != nil:
	case declined && l.movedHosts: // that was the last change, and no rollback can take it back
	case err == nil && began == nil:
		s.violate("ship rule 1: a rollback has succeeded, and has done nothing")
	case err != nil && possible && !p.faulted:
		s.violate("ship rule 1: a rollback does not go to %s: %s", next.Present(), cloud.Explain(err))
	}
}

// ship releases a hotfix, or what the configuration asks for, on which the CLI and Terraform must agree.
func (s *story) ship(l *lane, hotfix, troubled bool) {
	var line rollout.Request
	var asked request
	before := l.record
	s.Do(func() {
		code := ""
		if hotfix {
			code = l.build(s.chance(20))
		}
		line, asked = l.cli.release(code)
	})
	asked.lane = l
	against := before.Against(asked.version)
	var named []string
	deploy, canForce := line.(ecsdeploy.Deploy)
	switch {
	case against == nil:
	case canForce && s.chance(20):
		deploy.Force = true
		line, asked.retry = deploy, against
	case s.chance(50):
		named = s.mostOf(against)
		asked.retry = named
	}
	mistyped := s.chance(5)
	if mistyped {
		named = append(slices.Clip(named), "20300102-030405-3fa9c1")
	}
	s.note("the CLI asks for %s, with --retry %v and --force=%t", asked.version, named, deploy.Force)
	p, began, err := s.command("release", asked, troubled, func(p *process, o rollout.Options) error {
		o.Safeguards = s.safeguards
		o.Retry = named
		_, err := kinds.NewEngine(o).Start(p.ctx, line)
		return err
	})
	if mistyped && (err == nil || began != nil) {
		s.violate("ship rule 4: a --retry that names no rejection is accepted")
	}
	if !mistyped && s.violations == nil {
		s.judgeRelease(p, asked, before, err)
	}
}

func (s *story) judgeRelease(p *process, asked request, before model.Record, err error) {
	refused := before.Refuses(asked.version, asked.retry)
	open := s.unfinished()
	switch {
	case err == nil && refused:
		s.violate("ship rule 3: exit 0 for %s, which %v rejected", asked.version, before.Against(asked.version))
	case err == nil && s.servingOf(asked.lane) != asked.version:
		s.violate("ship rule 1: exit 0 for %s, and %s serves", asked.version, s.servingOf(asked.lane))
	case err == nil:
	case refused && asked.retry == nil && !p.faulted && !isRejection(err):
		s.violate("ship rule 3: %s is rejected, and is refused for something else: %s", asked.version, cloud.Explain(err))
	case !refused && isRejection(err):
		s.violate("ship rule 2: nothing stands against %s, and it is refused: %s", asked.version, cloud.Explain(err))
	case open != nil && open.phase == journal.AwaitingApproval:
	default:
		s.judgeFailure(p, asked, before, nil, cloud.Explain(err))
	}
}
