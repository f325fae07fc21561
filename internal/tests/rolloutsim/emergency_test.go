package rolloutsim

import (
	"slices"
	"strings"
	"sync"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
)

const approve verb = "approve"

// emergency is a seed in which one or two colleagues act on a pipeline's release, at any moment of it.
type emergency struct {
	*run
	pipeline *process
	// id is the release's rollout, and previous what served before it.
	id       string
	previous version
	// given has the commands that the colleagues gave while those could still count. It needs the world held.
	given []verb
}

func (e *emergency) play() {
	e.Do(func() { e.want(false) })
	guards := e.safeguards
	e.safeguards = journal.Safeguards{}
	e.command(release, false) // so that a rollback which goes too far has somewhere to go
	e.safeguards = guards
	for range 1 + e.below(2) {
		if e.violations != nil {
			return
		}
		time.Sleep(quiet)
		e.Do(func() { e.id, e.previous, e.given = "", e.serving(), nil })
		e.pushOne()
		time.Sleep(maxStale)
		if e.releaseAmongColleagues(); e.id != "" {
			e.finish()
			e.judgeOutcome()
		}
	}
}

func (e *emergency) releaseAmongColleagues() {
	var (
		colleagues sync.WaitGroup
		names      []string
	)
	defer colleagues.Wait()
	e.pipeline = e.newProcess("release")
	calm := e.disturb(e.pipeline, e.chance(40), e.watchCall)
	options := e.pipeline.options()
	options.Safeguards, options.Tell = e.safeguards, func(event journal.Event) {
		e.tell(e.pipeline, event)
		if event.Kind != journal.Opened || e.id != "" {
			return
		}
		e.id = event.Journal.ID
		first := e.upTo(pick(e, 2*time.Second, 10*time.Second, 40*time.Second))
		for i := range pick(e, 1, 1, 2) {
			p, v, after := e.newProcess("a colleague's command"), e.chooseOrder(), first+time.Duration(i)*e.upTo(4*time.Second)
			names = append(names, p.caller)
			colleagues.Go(func() {
				time.Sleep(after)
				e.give(p, v)
			})
		}
	}
	j, err := kinds.NewEngine(options).Start(e.pipeline.ctx, e.request(release))
	e.Do(func() {
		e.Notef("== the pipeline says: %v", err)
		switch {
		case err == nil && e.missing(e.wanted) != "":
			e.violate("rule 1: exit 0, but %s", e.missing(e.wanted))
		case j != nil && j.Status == journal.Aborted && !e.pipeline.faulted && (err == nil || !namesOneOf(err, names)):
			e.violate("rule 10: %s has stopped it, and the pipeline says: %v", j.StoppedBy, err)
		}
	})
	calm()
}

func namesOneOf(err error, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(err.Error(), name) })
}

func (e *emergency) tell(p *process, event journal.Event) {
	if event.Text != "" && !event.Followed {
		e.Do(func() { e.Notef("     %s: %.300s", p.caller, event.Text) })
	}
}

func (e *emergency) chooseOrder() verb {
	switch {
	case e.safeguards.Approve && e.chance(50):
		return approve
	case e.request(rollback) != nil && e.chance(55):
		return rollback
	}
	return abort
}

func (e *emergency) stored() *journal.Journal { return must(e.history.Get(e.t.Context(), e.id)) }

// isTakenBack reports whether a person would see that nothing is left to roll back.
func (e *emergency) isTakenBack() bool {
	newest := must(e.history.Newest(e.t.Context(), e.stored().Target))
	return newest.Status.Finished() && (newest.ID != e.id || newest.Status != journal.Succeeded)
}

// give runs one colleague's command, and judges its answer.
func (e *emergency) give(p *process, v verb) {
	if v == rollback && e.isTakenBack() {
		return
	}
	before := e.stored()
	counts := map[verb]bool{
		rollback: true,
		abort:    !before.Phase.PastCommit() && before.Status != journal.Succeeded,
		approve:  before.Phase == journal.AwaitingApproval && !before.Status.Finished(),
	}[v]
	e.Do(func() {
		if e.Notef("== %s by %s, which counts: %t", v, p.caller, counts); counts {
			e.given = append(e.given, v)
		}
	})
	defer e.disturb(p, false, e.watchCall)()
	options := p.options()
	options.Tell = func(event journal.Event) { e.tell(p, event) }
	var err error
	switch engine := kinds.NewEngine(options); v {
	case abort:
		_, err = engine.Abort(p.ctx, e.id)
	case approve:
		_, err = engine.Approve(p.ctx, e.id)
	default:
		_, err = engine.Start(p.ctx, e.request(rollback))
	}
	after := e.stored()
	e.Do(func() {
		e.Notef("== %s says: %v", p.caller, err)
		e.judgeAnswer(v, counts, after, err)
	})
}

func (e *emergency) gave(verbs ...verb) bool {
	return slices.ContainsFunc(e.given, func(v verb) bool { return slices.Contains(verbs, v) })
}

func (e *emergency) judgeAnswer(v verb, counts bool, after *journal.Journal, err error) {
	// A pipeline whose write is held up may have passed its commit point, with nobody able to see that yet.
	tooLate := v == abort && e.pipeline.faulted && (after.Phase.PastCommit() || e.gave(rollback))
	overruled := v == approve && (e.gave(abort, rollback) || e.rangSince(e.pipeline.began))
	switch {
	case err == nil && v == approve && e.serving() != e.wanted && !e.gave(rollback):
		e.violate("rule 10: an approval exits 0, and %.19q serves", e.serving())
	case err == nil && v != approve && e.serving() != e.previous:
		e.violate("rule 10: the %s exits 0, and %.19q serves, not %.19s", v, e.serving(), e.previous)
	case err != nil && counts && !tooLate && !overruled:
		e.violate("rule 10: the %s does not work: %s", v, cloud.Explain(err))
	}
}

// finish follows the advice, if the rollout has not ended.
func (e *emergency) finish() {
	if j := e.stored(); e.safeguards.Approve && j.Phase.PastCommit() && !e.gave(approve) {
		e.violate("rule 10: it has committed, and nobody approved it")
	}
	e.setAlarm(false)
	for range 3 {
		if !e.stored().Status.Finished() {
			p := e.newProcess("resume")
			_, _ = kinds.NewEngine(p.options()).Resume(p.ctx, e.id) // its journal tells
		}
	}
	time.Sleep(quiet)
}

func (e *emergency) judgeOutcome() {
	j, p := e.stored(), e.newProcess("the pipeline again, as a dry run")
	_, err := kinds.NewEngine(p.options()).DryRun(p.ctx, e.request(release))
	e.Do(func() {
		want := e.previous
		if j.Status == journal.Succeeded && !e.gave(rollback) {
			want = e.wanted
		}
		switch untidy := e.untidy(false); {
		case !j.Status.Finished():
			e.violate("rule 8: its advice does not end it: %s", j.Reason)
		case e.serving() != want:
			e.violate("rule 10: after %v it has %s, and %.19q serves, not %.19s", e.given, j.Status, e.serving(), want)
		case untidy != "":
			e.violate("rule 4: after %v, %s", e.given, untidy)
		case e.gave(rollback) && !isRejection(err):
			e.violate("rule 10: it was rolled back, and is not rejected: %v", err)
		case isRejection(err) && !e.gave(rollback) && !e.flawed[e.wanted] && !e.rangSince(e.pipeline.began):
			e.violate("rule 6: after %v, a good version is rejected", e.given)
		}
	})
}
