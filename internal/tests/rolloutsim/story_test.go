package rolloutsim

import (
	"slices"
	"strings"
	"time"

	"rollcall/internal/rollout"
	"rollcall/internal/tests/rolloutsim/model"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/terraformtest"
)

// subject is a target that a configuration declares. Its methods need the world held, but for draft.
type subject interface {
	// build makes new code, which nothing asks for yet.
	build(flawed bool) string
	// vary returns a version with one of its settings, or its hosts, changed.
	vary(model.Version) model.Version
	// want edits the configuration, and whatever that names, so that it asks for a version as far as it can.
	want(model.Version)
	// wanted is what the configuration resolves to now, and serving what callers get. A mix is the zero Version.
	wanted() model.Version
	serving() model.Version
	// draft begins a plan. With unknown, what names the version is not known until the apply.
	draft(p *terraformtest.Process, unknown bool, flags []terraformtest.Flag) draft
	importID() string
}

// commandLines are the CLI's for a subject.
type commandLines interface {
	// release is the command line for what is wanted or, if it is given code, for a hotfix.
	release(hotfix string) (rollout.Request, request)
	rollback() rollout.Request
}

// lane is one target, with its resource and its model.
type lane struct {
	subject
	name     string
	resource *terraformtest.Resource
	// cli is nil where no command takes a release back: for new hosts, and for a queue.
	cli                    commandLines
	hasTriggers, inBatches bool
	// isService says that its plan shows digests, and that triggers deploy it again.
	isService    bool
	onFreshHosts bool

	record model.Record
	// movedHosts says that its last rollout to succeed changed nothing but the hosts.
	movedHosts bool
	// asked has each version that the configuration has named.
	asked []model.Version
	// arguments are the configuration's, and state is what Terraform has stored.
	arguments arguments
	state     state
}

func (l *lane) trigger() {
	if l.hasTriggers {
		l.arguments.trigger++
	}
}

// story is a seed in which Terraform manages the target, and people also use the CLI.
type story struct {
	*scene
	follower
	terraform *terraformtest.Terraform
	lanes     []*lane
	// flawed has code and hosts.
	flawed map[string]bool
}

func newStory(sc *scene) *story {
	s := &story{scene: sc, terraform: terraformtest.New(sc.t, sc.Config()), flawed: map[string]bool{}}
	s.terraform.Provider["table"] = rollouttest.Table
	s.terraform.Env[rollout.SettleScaleVariable] = "0.5" // the provider's polls follow it, and are most of a seed's cost
	s.Do(func() {
		s.lanes = pick(s, declareService, declareService, declareService, declareFunction, declareFunction, declareFunction, declareQueue)(s)
		for _, l := range s.lanes {
			l.record = model.New(l.serving())
			l.arguments.timeout = time.Minute
			l.asked = []model.Version{l.wanted()}
		}
	})
	return s
}

func (s *story) play() {
	for _, l := range s.lanes {
		s.planAndApply(l, false)
	}
	for range 5 + s.below(5) {
		if s.violations != nil {
			return
		}
		s.turn(pick(s, s.lanes...))
		s.setAlarm(s.guarded() && s.chance(15))
	}
	s.setAlarm(false)
	for range 4 {
		if open := s.unfinished(); open != nil && s.violations == nil {
			s.takeUp(open, resume, false)
		}
	}
	if open := s.unfinished(); open != nil && s.violations == nil {
		s.violate("rule 8: its advice does not end %s", open.id)
	}
}

// turn is one thing that a team does, mostly an edit and its apply.
func (s *story) turn(l *lane) {
	troubled := s.chance(30)
	if open := s.unfinished(); open != nil {
		if !open.byTerraform || s.chance(35) {
			s.takeUp(open, pick(s, resume, abort), troubled)
			return
		}
		l = open.lane
	}
	switch n := s.below(100); {
	case n < 20 && l.cli != nil:
		s.useCLI(l, troubled)
		return
	case n < 28:
		s.changeState(l)
	case n < 40:
		s.edit(l)
		s.saveAndApplyLater(l)
		return
	case n < 46:
		s.changeSettingsInTheApply(l)
		return
	case n < 54:
		s.revert(l)
		s.setAlarm(s.guarded()) // which is why people revert
	case n < 92:
		s.edit(l)
	}
	s.planAndApply(l, troubled)
}

// edit changes the configuration, or pushes. Faced with a rejection, people often retry or try triggers.
func (s *story) edit(l *lane) {
	against := l.record.Against(s.wantedOf(l))
	switch n := s.below(100); {
	case against != nil && n < 30:
		l.arguments.retry = strings.Join(s.mostOf(against), ",")
	case against != nil && n < 40:
		l.trigger()
	default:
		pick(s, s.push, s.push, s.push, s.changeSettings, s.changeSettings, s.revert, s.revert, s.editArguments)(l)
	}
	if s.chance(15) {
		s.edit(l)
	}
}

// mostOf usually names all of the rollouts, and otherwise leaves one out, or names one that has rejected nothing.
func (s *story) mostOf(ids []string) []string {
	if s.chance(80) {
		return ids
	}
	return append(slices.Clone(ids[1:]), pick(s, s.followed...).id)
}

func (s *story) editArguments(l *lane) {
	if s.chance(50) {
		l.trigger()
	} else {
		l.arguments.timeout += time.Second
	}
}

func (s *story) push(l *lane) {
	s.ask(l, "a push", func(v model.Version) model.Version {
		v.Code = l.build(s.chance(20))
		return v
	})
}

func (s *story) changeSettings(l *lane) { s.ask(l, "an edit", l.vary) }

// revert may bring back the code alone. It leaves the hosts, since a launch template only goes forward.
func (s *story) revert(l *lane) {
	s.ask(l, "a revert", func(v model.Version) model.Version {
		earlier := l.asked[max(len(l.asked)-pick(s, 2, 2, 3, 4), 0)]
		v.Code = earlier.Code
		if s.chance(75) {
			v.Memory, v.Variable = earlier.Memory, earlier.Variable
		}
		return v
	})
}

// ask waits until every read shows the change.
func (s *story) ask(l *lane, what string, change func(model.Version) model.Version) {
	s.Do(func() {
		l.want(change(l.wanted()))
		l.asked = append(l.asked, l.wanted())
		s.Notef("== %s: %s asks for %s, flawed: %t", what, l.name, l.wanted(), s.isFlawed(l.wanted()))
	})
	time.Sleep(maxStale)
}

func (s *story) isFlawed(v model.Version) bool { return s.flawed[v.Code] || s.flawed[v.Hosts] }

func (s *story) wantedOf(l *lane) (v model.Version) {
	s.Do(func() { v = l.wanted() })
	return v
}

func (s *story) servingOf(l *lane) (v model.Version) {
	s.Do(func() { v = l.serving() })
	return v
}

func (s *story) planAndApply(l *lane, troubled bool) {
	how := planning{denied: troubled && s.chance(15)}
	if s.chance(8) {
		how.flags = []terraformtest.Flag{terraformtest.NoRefresh}
	} else {
		how.unknown = s.chance(25)
	}
	s.apply(l, s.plan(l, how), troubled)
}

// saveAndApplyLater changes the world between a plan and its apply.
func (s *story) saveAndApplyLater(l *lane) {
	saved := s.plan(l, planning{unknown: s.chance(35)})
	if s.violations != nil {
		return
	}
	if l.cli == nil || s.chance(45) {
		s.push(l)
	} else {
		s.useCLI(l, false)
	}
	s.apply(l, saved, false)
}

// changeSettingsInTheApply is the AWS provider's part of the same apply, which triggers tell rollcall of.
func (s *story) changeSettingsInTheApply(l *lane) {
	l.trigger()
	saved := s.plan(l, planning{unknown: s.chance(35)})
	if l.cli != nil {
		s.changeSettings(l)
	}
	s.apply(l, saved, false)
}
