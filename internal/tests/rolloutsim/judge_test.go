package rolloutsim

import (
	"slices"
	"strings"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/world"
)

// judge is what the simulation knows without taking rollcall's word. It needs the world held.
type judge struct {
	// wanted is what a release would ask for now.
	wanted             version
	flawed, rolledBack map[version]bool
	released           bool
	meddled            []time.Time
	// alarmed has the versions that were being released when the alarm rang.
	alarmed map[version]bool
	// alarmRead is when rollcall last asked for it.
	alarmRead time.Time
	// lastPut is what the last rollout that succeeded has left serving.
	lastPut version
	// open is the rollout that has not ended.
	open *attempt
}

// command is one run of the CLI.
type command struct {
	*process
	verb   verb
	wanted version
	err    error
}

// attempt is one rollout, over however many commands.
type attempt struct {
	id string
	// stored is its journal, as its last command left it.
	stored *journal.Journal
	verb   verb
	began  time.Time
	// asked has each version that its request has named.
	asked []version
	// from is what served, original the state, and left says that callers have since got another version.
	from              version
	original          string
	left              bool
	denied, committed bool
	// surplus says that it began with hosts that the service does not need, as others' acts leave them.
	surplus bool
	// migrations is how many pre-deploy tasks there had been before it.
	migrations int
}

func (j *judge) meddledSince(t time.Time) bool {
	return len(j.meddled) > 0 && !j.meddled[len(j.meddled)-1].Before(t)
}

// disturbed reports whether someone acted during a rollout, or so shortly before that their act may still have been under way.
func (j *judge) disturbed(a *attempt) bool { return j.meddledSince(a.began.Add(-time.Minute)) }

// witness uses the engine's events only to know when to look.
func (r *run) witness(c *command, event journal.Event) {
	r.Do(func() {
		if event.Text != "" {
			r.Notef("     %.300s", event.Text)
		}
		if event.Kind == journal.Opened && (r.open == nil || r.open.id != event.Journal.ID) {
			r.open = &attempt{
				id: event.Journal.ID, verb: c.verb, began: c.began, asked: []version{c.wanted, r.wanted}, from: r.serving(), original: r.original(),
				surplus: r.surplus(), migrations: len(r.migrations()),
			}
		}
		if a := r.open; a != nil {
			a.denied = a.denied || c.denied
			a.left = a.left || r.serving() != a.from && r.serving() != "" && a.from != ""
			if event.Journal != nil && event.Journal.Phase.PastCommit() && !a.committed {
				a.committed = true
				if event.Kind != journal.Opened { // or an earlier command committed it
					r.judgeCommit(c, event.Journal)
				}
			}
		}
	})
	if event.Kind == journal.Ended {
		r.judgeEnd(event.Journal)
	}
}

// alarmedDuring reports whether a rollout was given the alarm, and it rang meanwhile.
func (r *run) alarmedDuring(a *attempt) bool {
	return a.verb == release && r.rangSince(a.began)
}

// judgeCommit allows only for an alarm that began to ring too late for any read to show it.
func (r *run) judgeCommit(c *command, j *journal.Journal) {
	const slowestLook = 20 * time.Second
	if j.Safeguards.Alarms == nil || !r.CloudWatch.Ringing(sample.Alarm) {
		return
	}
	if shown := r.rang.Add(maxStale); r.alarmRead.After(shown) || c.began.After(shown) || r.Now().Sub(r.rang) > slowestLook {
		r.violate("rule 9: it has committed, and the alarm has rung for %s", r.Now().Sub(r.rang))
	}
}

func (r *run) watchCall(c gateway.Call) {
	if isWrite(c) {
		r.judgeCall(c)
	} else if c.Operation == "DescribeAlarms" {
		r.Do(func() { r.alarmRead = c.Sent })
	}
}

// judgeCall looks at a write just before its effect.
func (r *run) judgeCall(c gateway.Call) {
	r.Do(func() {
		r.Notef("       -> %s", c.Action())
		// No look can see what happens after it, or while a read is stale.
		if harm := r.harm(c); harm != "" && !r.meddledSince(c.Sent.Add(-maxStale)) {
			r.violate("rule 2: it %s", harm)
		}
	})
}

// judgeCommand looks at how a command ended.
func (r *run) judgeCommand(c *command) {
	var stored *journal.Journal
	if r.open != nil {
		var err error
		// A kill may have kept the journal from being written, or its reply from being seen.
		if stored, err = r.history.Get(r.t.Context(), r.open.id); err != nil {
			r.t.Fatal(err)
		}
		if stored.Status.Finished() {
			r.judgeEnd(stored)
		}
	}
	r.Do(func() {
		if a := r.open; a != nil {
			a.stored = stored
			r.judgeTrouble(a, stored)
		}
		if c.verb != release || c.wanted != r.wanted {
			return
		}
		bad := r.flawed[c.wanted] || r.rolledBack[c.wanted] || r.alarmed[c.wanted]
		if isRejection(c.err) && !bad {
			r.violate("rule 6: %.19s is refused, though it never failed and nobody rolled it back", c.wanted)
		}
		if c.err != nil || r.meddledSince(c.began.Add(-time.Minute)) {
			return
		}
		if missing := r.missing(c.wanted); missing != "" {
			r.violate("rule 1: exit 0, but %s", missing)
		}
	})
}

// scaledIn reports whether managed scaling has, during a rollout, taken away hosts that were not needed when it began.
func (r *run) scaledIn(a *attempt) bool {
	return a.surplus && slices.ContainsFunc(r.Timeline(), func(e world.Event) bool { return e.At.After(a.began) && isScaling(e) })
}

// isScaling goes by the sandbox's words, not the product's.
func isScaling(e world.Event) bool { return strings.HasPrefix(e.Text, "a scaling policy set") }

func (r *run) mayFail(a *attempt) bool {
	return a.verb == release && slices.ContainsFunc(a.asked, func(v version) bool { return r.flawed[v] })
}

// judgeTrouble holds a good version, with which nobody has meddled, to stopping only for what really struck it.
func (r *run) judgeTrouble(a *attempt, j *journal.Journal) {
	r.judgeOnce(a.migrations)
	switch {
	case r.disturbed(a):
	case j.Status == journal.Failed && j.Blame == "" && r.migrationFailedAfter(a.migrations):
	case j.Trouble == journal.Meddled && r.scaledIn(a):
	case j.Trouble == journal.Meddled:
		r.violate("rule 7: nobody else did anything, yet: %s", j.Reason)
	case r.mayFail(a):
	case j.Trouble == journal.Alarmed && r.alarmedDuring(a):
	case j.Trouble == journal.Late:
		r.violate("rule 5: AWS was not slow, yet: %s", j.Reason)
	case j.Status == journal.Failed && !a.denied && j.Trouble != journal.Unanswered:
		r.violate("rule 5: a healthy rollout was undone: %s", j.Reason)
	}
}

// judgeEnd looks at how a rollout ended.
func (r *run) judgeEnd(j *journal.Journal) {
	if j.Status != journal.Succeeded {
		time.Sleep(maxLate) // for any write that it did not wait for
	}
	r.Do(func() {
		a := r.open
		r.open = nil
		r.judgeTrouble(a, j)
		if j.Blame != "" && j.Trouble == journal.Alarmed && r.alarmedDuring(a) {
			for _, v := range a.asked {
				r.alarmed[v] = true
			}
		} else if j.Blame != "" && a.verb == release && !r.mayFail(a) {
			r.violate("rule 6: a good version is blamed: %s", j.Blame)
		}
		untidy, overridden := r.untidy(r.disturbed(a)), r.overridden() // in this order, since the second takes the sizes as they now are
		if j.Status == journal.Abandoned {
			return
		}
		if overridden != "" {
			r.violate("rule 7: %s", overridden)
		}
		if untidy != "" {
			r.violate("rule %d: it has %s, and %s", map[bool]int{true: 1, false: 4}[j.Status == journal.Succeeded], j.Status, untidy)
		}
		if j.Status == journal.Succeeded {
			r.judgeSuccess(a)
		} else {
			r.judgeUndo(a)
		}
	})
}

func (r *run) judgeSuccess(a *attempt) {
	now := r.serving()
	switch {
	case a.verb == release:
		r.released, r.rolledBack[now], r.lastPut = true, false, now
		if !r.disturbed(a) && !slices.Contains(a.asked, now) && now != a.from {
			r.violate("rule 1: it has succeeded, and %.19q serves", now)
		}
		return
	case r.disturbed(a):
	case r.rolledBack[now] || r.flawed[now]:
		r.violate("rule 3: a rollback has returned to the bad version %.19s", now)
	case r.missing(now) != "":
		r.violate("rule 1: a rollback has succeeded, but %s", r.missing(now))
	}
	for _, left := range []version{a.from, r.lastPut} { // they differ if someone had already moved callers back
		r.rolledBack[left] = r.rolledBack[left] || now != left
	}
	r.lastPut = now
}

func (r *run) judgeUndo(a *attempt) {
	switch now := r.original(); {
	case r.disturbed(a):
	case a.verb == rollback && a.left:
		r.violate("rule 3: callers were on the good version, and the rollback was undone")
	case now != a.original && !r.scaledIn(a):
		r.violate("rule 4: the undo has left %s; it was %s", now, a.original)
	}
}
