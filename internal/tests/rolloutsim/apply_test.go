package rolloutsim

import (
	"rollcall/internal/tests/rolloutsim/model"
	"rollcall/internal/tests/terraformtest"
)

// applying is one apply of a lane's resource, with how things stood as it began.
type applying struct {
	request
	*process
	plan *plan
	// arguments are the plan's, as they have resolved.
	arguments arguments
	reading   reading
	before    view
	open      *followed

	result terraformtest.Result
	began  []*followed
}

func (s *story) apply(l *lane, pl *plan, troubled bool) {
	if pl == nil || s.violations != nil {
		return
	}
	var acts []act
	if l.isService && pl.showsDigests() { // otherwise either image would be right
		acts = append(acts, act{"push", func() { s.push(l) }})
	}
	p, calm := s.start(l, "apply", troubled, acts...)
	provider := s.terraform.StartApply(p.ctx, p.aws)
	if pl.artifact != nil && !s.applyArtifact(l, p, provider, pl.artifact) {
		calm()
		return
	}
	a := s.prepare(l, p, pl)
	a.result = provider.Apply(pl.Plan)
	calm()
	s.note("it was for %s, and says: %.600s", a.version, a.result)
	a.began = s.follow(p, a.request)
	if s.violations == nil {
		s.judgeApply(a)
	}
	l.state.remember(pl.view)
	if a.result.Failed() || a.result.NoChanges {
		return
	}
	l.state.applied = &a.arguments
	l.state.view = s.look(l)
	l.state.view.wanted = a.version
	l.state.view.neverRefreshed = true
	if l.state.view.serving == a.version {
		l.state.reached = a.version
		l.state.seen = append(l.state.seen, a.version)
	}
	s.plan(l, planning{}) // which must be empty, unless more has been asked for since
}

// remember stores a refresh. One that finds another version in place, as it was asked for, may count as reaching that.
func (st *state) remember(v view) {
	st.view = v
	stored := v.wanted // a refresh goes by the stored arguments, which may still name the code that was reached
	stored.Code = st.reached.Code
	if (v.wanted == v.serving || stored == v.serving) && v.serving != st.reached {
		st.reached = model.Version{}
	}
}

// prepare works out what an apply is for.
func (s *story) prepare(l *lane, p *process, pl *plan) *applying {
	a := &applying{process: p, plan: pl, arguments: pl.arguments, before: s.look(l), open: s.unfinished()}
	a.arguments.names = pl.names()
	applied := l.state.applied
	a.request = request{lane: l, retry: a.arguments.retries(), byTerraform: true}
	a.triggered, a.trigger = applied != nil && applied.trigger != a.arguments.trigger, a.arguments.trigger
	a.reading = a.mayRead()
	s.Do(func() { a.version = pl.asks(pl.wanted, a.reading) })
	return a
}

// mayRead works out how much the apply may read for itself.
func (a *applying) mayRead() reading {
	l, pl, applied := a.lane, a.plan, a.lane.state.applied
	// An unknown value that resolves to what it was looks like a known one. So the refresh's digest holds
	// wherever a plan that knew everything would have shown it: if there was work, or if only the time-out or the retry has changed.
	idle := pl.wanted == pl.serving && !pl.unfinished
	foundWork := !idle && (pl.record.Against(pl.wanted) == nil || !l.mayBeQuiet(pl.wanted))
	edited := applied != nil && (applied.timeout != a.arguments.timeout || applied.retry != a.arguments.retry)
	withheld := pl.record.Refuses(pl.wanted, a.retry) && l.isQuiet(pl.wanted)
	switch {
	case applied == nil && l.isService && pl.showsDigests(): // an import has stored the very arguments
		return asReviewed
	case !pl.refreshed && !pl.NoChanges && (pl.neverRefreshed || (idle && !edited)): // the plan has looked for itself
		return afresh
	case l.isService && !pl.showsDigests() && !foundWork && !edited:
		return afresh
	case applied == nil, a.triggered, applied.names != a.arguments.names:
		return afresh
	case withheld, idle:
		return nothingToShip
	}
	return asReviewed
}

// stale reports whether the record has changed since the plan. That of a new resource has no state to keep its refresh in.
func (a *applying) stale() bool { return !a.plan.Creates() && !a.plan.record.Equal(a.before.record) }

// mayRefuse reports whether the apply has any other ground on which to refuse a good version.
func (a *applying) mayRefuse() bool {
	inPlace := a.version == a.before.serving && !a.triggered && a.open == nil
	moved := a.plan.rollouts != a.before.rollouts || a.plan.serving != a.before.serving || a.plan.unfinished != a.before.unfinished
	seen := a.plan.wanted
	seen.Code = a.version.Code
	moved = moved || (a.plan.artifact != nil && !a.triggered && seen != a.version) // the function's settings have changed since the refresh
	othersRollout := a.open != nil && (a.open.lane != a.lane || !a.open.byTerraform || a.open.storesZip)
	return a.plan.blind || othersRollout || ((a.stale() || moved) && !inPlace)
}

func (s *story) judgeApply(a *applying) {
	l, v := a.lane, a.version
	refused := l.record.Refuses(v, a.retry)
	switch {
	case a.began != nil && a.stale() && a.plan.refreshed && v != a.before.serving:
		s.violate("ship rule 6: the record has changed since the plan, and the apply goes ahead with %s", v)
	case a.began != nil && a.reading == nothingToShip:
		s.violate("ship rule 6: the plan showed nothing to ship, and the apply has begun %s", a.began[0].id)
	case a.result.Failed() && a.mayRefuse():
	case a.result.Failed() && refused && l.isQuiet(v) && !a.triggered && !a.faulted && a.open == nil:
		s.violate("ship rule 3: a person has rolled %s back, and the apply fails: %.400s", v, a.result)
	case a.result.Failed():
		s.judgeFailure(a.process, a.request, a.before.record, a.open, a.result.String())
	case a.plan.NoChanges: // it was judged as a plan, and Terraform asks nothing of the provider
	case a.result.NoChanges && a.reading == nothingToShip: // the same, once its values are known
	default:
		s.judgeApplied(a, refused)
	}
}

// judgeApplied looks at an apply that has succeeded.
func (s *story) judgeApplied(a *applying, refused bool) {
	l, v := a.lane, a.version
	switch serving := s.servingOf(l); {
	case refused && l.mayBeQuiet(v) && !a.triggered:
	case refused:
		s.violate("ship rule 3: an apply succeeds for %s, which %v rejected", v, l.record.Against(v))
	case serving != v:
		s.violate("ship rule 6: an apply succeeds for %s, and %s serves", v, serving)
	case a.triggered && l.isService && a.began == nil && a.open == nil && !a.stale() && !s.answered(a.request):
		s.violate("ship rule 4: triggers have changed, and there was no rollout")
	}
}

// changeState runs one of the commands that change only Terraform's state.
func (s *story) changeState(l *lane) {
	if !l.resource.Exists() || s.unfinished() != nil {
		return
	}
	var result terraformtest.Result
	command := pick(s, "refresh", "refresh", "import", "import", "state rm", "destroy")
	s.note("%s of %s", command, l.name)
	switch command {
	case "refresh":
		result = l.resource.Apply(terraformtest.RefreshOnly)
	case "import":
		l.resource.Forget()
		var id string
		s.Do(func() { id = l.importID() })
		result = l.resource.Import(id)
	case "state rm":
		l.resource.Forget()
	case "destroy":
		result = l.resource.Destroy()
	}
	if result.Failed() {
		s.violate("ship rule 6: %s fails: %.400s", command, result)
	}
	if command != "refresh" {
		l.state = state{seen: l.state.seen}
	}
	l.state.remember(s.look(l))
	l.state.seen = append(l.state.seen, l.state.view.serving)
	if command == "import" { // its refresh knows only what serves, and not the configuration
		l.state.view.wanted = l.state.view.serving
	}
}
