package rolloutsim

import (
	"context"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rolloutsim/model"
)

// follower keeps the models in step. It takes from a journal only that there was a rollout, and how it ended.
// What the rollout was for is what its process had been asked for, and what it shipped is what the sandbox served.
type follower struct {
	followed []*followed
	// served has what the present process's lane served as each of its writes to the table began.
	served []sighting
	// lastReleased is the lane of the last rollout that succeeded, if that was a release.
	lastReleased *lane
}

type sighting struct {
	at      time.Time
	version model.Version
}

// request is what a process was asked for.
type request struct {
	lane    *lane
	version model.Version
	retry   []string
	// rollsBack and storesZip are for the rollouts that release nothing.
	rollsBack, storesZip bool
	byTerraform          bool
	// triggered says that triggers have changed.
	triggered bool
	// trigger is their value, if they have.
	trigger int
	// writesLatest says that it gives $LATEST other code, which callers of the bare name get.
	writesLatest bool
}

// followed is one rollout.
type followed struct {
	request
	id    string
	began time.Time
	// goesBack says that it is for an earlier release.
	goesBack, ended, succeeded bool
	// faulted says that a fault was aimed at one of its processes.
	faulted bool
	phase   journal.Phase
}

// answered reports whether a rollout has succeeded for a request's change of triggers. Anyone may have finished it.
func (f *follower) answered(asked request) bool {
	return slices.ContainsFunc(f.followed, func(r *followed) bool {
		return r.lane == asked.lane && r.triggered && r.trigger == asked.trigger && r.succeeded
	})
}

func (f *follower) unfinished() *followed {
	if i := slices.IndexFunc(f.followed, func(r *followed) bool { return !r.ended }); i >= 0 {
		return f.followed[i]
	}
	return nil
}

// start begins a process that may run rollouts. What it returns ends its troubles, and lets its last writes land.
func (s *story) start(l *lane, what string, troubled bool, acts ...act) (_ *process, calm func()) {
	p := s.newProcess(what + " of " + l.name)
	s.served = nil
	p.aws = cloud.Around(p.aws, "simulation.sight", func(ctx context.Context, action string, call func(context.Context) error) error {
		if strings.HasPrefix(action, "dynamodb:") && !readsOnly(action) {
			s.Do(func() { s.served = append(s.served, sighting{time.Now(), l.serving()}) })
		}
		return call(ctx)
	})
	end := s.disturb(p, troubled, func(c gateway.Call) {
		if isWrite(c) {
			s.Do(func() { s.Notef("       -> %s", c.Action()) })
		}
	}, acts...)
	return p, func() {
		end()
		time.Sleep(quiet)
	}
}

// follow judges what a process has done to the journals, and returns the rollouts that it began.
func (s *story) follow(p *process, asked request) (began []*followed) {
	if len(s.served) == 0 {
		return nil
	}
	journals, damaged, err := s.history.List(s.t.Context(), "")
	if err != nil || damaged != nil {
		s.t.Fatal(err, damaged)
	}
	// Those that were unfinished come first, since the rest were decided on their outcome.
	for _, r := range s.followed {
		if i := slices.IndexFunc(journals, func(j *journal.Journal) bool { return j.ID == r.id }); i >= 0 {
			s.update(r, p, journals[i])
			journals = slices.Delete(journals, i, i+1)
		}
	}
	for _, j := range slices.Backward(journals) {
		r := s.begin(j, asked)
		began = append(began, r)
		s.update(r, p, j)
	}
	if l := asked.lane; s.unfinished() == nil && s.violations == nil && s.servingOf(l) != l.record.Present() {
		s.violate("ship rule 1: %s serves, and the last release is %s", s.servingOf(l), l.record.Present())
	}
	return began
}

func (s *story) begin(j *journal.Journal, asked request) *followed {
	r, record := &followed{request: asked, id: j.ID, began: j.Started}, asked.lane.record
	s.followed = append(s.followed, r)
	if r.rollsBack || r.storesZip {
		return r
	}
	if record.Refuses(r.version, r.retry) {
		s.violate("ship rule %d: %s tries %s, which %v rejected", r.refusingRule(), r.id, r.version, record.Against(r.version))
	}
	// With batches, a revision is deployed on the present hosts first.
	inPlace := r.version
	inPlace.Hosts = record.Present().Hosts
	if r.lane.inBatches && inPlace != record.Present() {
		r.version = inPlace
	}
	r.goesBack = record.GoesBack(r.version)
	return r
}

// refusingRule is the rule that keeps a rejected version out: the fourth, if something might be mistaken for a retry.
func (r request) refusingRule() int {
	if r.triggered || r.retry != nil {
		return 4
	}
	return 3
}

func (s *story) update(r *followed, p *process, j *journal.Journal) {
	if r.ended {
		return
	}
	r.ended, r.succeeded, r.phase = j.Status.Finished(), j.Status == journal.Succeeded, j.Phase
	r.faulted = r.faulted || p.faulted
	s.note("%s (%s) is %s: %.200s", j.ID, j.Kind, j.Status, j.Reason)
	if r.goesBack {
		s.judgeGoingBack(j)
	}
	switch {
	case !r.ended || r.storesZip:
	case j.Status == journal.Abandoned:
		s.violate("rule 7: nobody else did anything, yet: %s", j.Reason)
	case j.Status != journal.Succeeded:
		s.followFailure(r, j)
	case r.rollsBack:
		s.lastReleased, r.lane.movedHosts = nil, false
		s.followRollback(r, s.servedAt(j.Ended))
	default:
		if served := s.servedAt(j.Ended); served != r.version {
			s.violate("ship rule %d: %s was for %s, and has shipped %s", r.shippingRule(), r.id, r.version, served)
		}
		r.lane.movedHosts = r.lane.onFreshHosts && r.version == r.lane.record.Present()
		r.lane.record = r.lane.record.Shipped(r.version)
		s.lastReleased = r.lane
	}
}

// shippingRule is the rule by which what was asked for is what ships.
func (r request) shippingRule() int {
	if r.byTerraform {
		return 6
	}
	return 1
}

// servedAt goes by the write that ended a rollout, since the same process may have run another since.
func (s *story) servedAt(ended time.Time) model.Version {
	i := slices.IndexFunc(s.served, func(seen sighting) bool { return !seen.at.Before(ended) })
	return s.served[max(i, 0)].version
}

func (s *story) judgeGoingBack(j *journal.Journal) {
	baked := slices.ContainsFunc(j.Steps, func(step journal.StepRecord) bool { return step.Baked > 0 })
	switch {
	case j.Trouble == journal.Alarmed:
		s.violate("ship rule 5: an alarm has stopped %s, which goes back", j.ID)
	case baked || j.Phase == journal.AwaitingApproval:
		s.violate("ship rule 5: %s goes back, yet it bakes or waits for approval", j.ID)
	}
}

func (s *story) followFailure(r *followed, j *journal.Journal) {
	alarmed := j.Trouble == journal.Alarmed && s.rangSince(r.began)
	onlyItsCode := s.flawed[r.version.Code] && !s.flawed[r.version.Hosts] && !r.faulted && !alarmed
	switch {
	case j.Blame == "" && j.Status == journal.Failed && onlyItsCode:
		s.violate("ship rule 2: the code of %s has failed, and is not blamed: %s", r.version, j.Reason)
	case j.Blame == "":
	case !s.isFlawed(r.version) && !alarmed:
		s.violate("ship rule 2: %s is good, and is blamed: %s", r.version, j.Blame)
	default:
		r.lane.record = r.lane.record.Failed(r.id, r.version)
	}
}

func (s *story) followRollback(r *followed, served model.Version) {
	next, possible := r.lane.record.RolledBack(r.id)
	switch {
	case !possible:
		s.violate("ship rule 1: a rollback has gone to %s, though no earlier release stands", served)
	case served != next.Present():
		s.violate("ship rule 1: a rollback has gone to %s, and the release before is %s", served, next.Present())
	default:
		r.lane.record = next
	}
}

// judgeFailure requires a reason for a command or an apply that has failed, and that nothing else excuses.
// The record is as it was before, and open is the rollout that was unfinished then.
func (s *story) judgeFailure(p *process, asked request, before model.Record, open *followed, said string) {
	v := asked.version
	inPlace := v == before.Present() && !asked.triggered && !asked.writesLatest
	replacesHostsToo := asked.lane.inBatches && asked.triggered && s.servingOf(asked.lane) == v // it has gone back, and this came after
	unwatched := open == nil && (inPlace || before.GoesBack(v)) && !replacesHostsToo
	rule := 2
	switch {
	case p.faulted, s.isFlawed(v), asked.lane.record.Refuses(v, asked.retry):
		return
	case s.guarded() && s.rangSince(p.began) && !unwatched:
		return
	case before.GoesBack(v):
		rule = 5
	case before.Against(v) != nil:
		rule = 4
	}
	s.violate("ship rule %d: nothing stands against %s, and it does not ship: %.400s", rule, v, said)
}
