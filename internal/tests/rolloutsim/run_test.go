package rolloutsim

import (
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox/gateway"
)

// version is an image's digest, a zip's hash or an AMI.
type version string

// target is something that is rolled out. Its methods need the world held, unless they say otherwise.
type target interface {
	// push makes a new version the one that a release asks for. A flawed one fails.
	push(flawed bool) version
	release() rollout.Request
	// rollback is nil if the kind has none.
	rollback() rollout.Request
	// serving is what callers get, or "" if that is nothing or a mix.
	serving() version
	// missing says how it differs from a version being wholly in place, pointers included, or returns "".
	missing(version) string
	// original is all that an undo must put back.
	original() string
	// untidy says what a finished rollout has left behind, and overridden which of other people's changes it has not kept.
	untidy(disturbed bool) string
	overridden() string
	// surplus reports whether it has more hosts than it needs.
	surplus() bool
	// meddle does something that other people do, and says what. It does not need the world held.
	meddle() string
	// mend puts right, as a person would after a pause, whatever in the sandbox keeps a rollout from going on.
	mend()
	// harm says what a call that cannot be undone would destroy, or returns "".
	harm(gateway.Call) string
	// gap is long enough for each of its deadlines to pass.
	gap() time.Duration
}

// run is a seed that has only the CLI, among other people's acts.
type run struct {
	*scene
	target
	judge
}

// plainTargets need no daemon.
var plainTargets = []func(*run) target{newDeployed, newReplaced, newReplaced, newBatched, newFunction, newEnvironment}

func newRun(s *scene, among ...func(*run) target) *run {
	r := &run{scene: s, judge: judge{flawed: map[version]bool{}, rolledBack: map[version]bool{}, alarmed: map[version]bool{}}}
	r.Do(func() { r.target = pick(r, among...)(r) })
	return r
}

func (r *run) play() {
	r.pushOne()
	for range 3 + r.rand.IntN(4) {
		r.command(r.chooseVerb(), r.chance(80))
		switch {
		case len(r.violations) > 0:
			return
		case r.chance(25):
			r.note("a long gap")
			time.Sleep(r.gap())
		case r.chance(30):
			time.Sleep(quiet)
			r.meddleOnce()
			time.Sleep(quiet)
		}
		r.setAlarm(r.guarded() && r.chance(r.alarmOdds()))
		if r.chance(50) {
			r.pushOne()
			time.Sleep(maxStale)
		}
	}
	r.setAlarm(false)
	for range 6 {
		if r.open != nil && len(r.violations) == 0 {
			r.command(r.advised(), false)
		}
	}
	if r.open != nil && len(r.violations) == 0 {
		r.violate("rule 8: its advice does not end it: %s", r.open.stored.Reason)
	}
}

// advised is what ends the open rollout.
func (r *run) advised() verb {
	if r.open.stored.AsksForAbort() {
		return abort
	}
	return resume
}

// alarmOdds favours an alarm that comes on while nobody watches, during the wait for an approval.
func (r *run) alarmOdds() int {
	if r.awaitsApproval() {
		return 50
	}
	return 15
}

func (r *run) awaitsApproval() bool {
	return r.open != nil && r.open.stored.Phase == journal.AwaitingApproval
}

func (r *run) pushOne() {
	flawed := r.chance(20)
	r.Do(func() { r.want(flawed) })
}

// want pushes a version, and tells the judge. It needs the world held.
func (r *run) want(flawed bool) {
	r.wanted = r.push(flawed)
	r.flawed[r.wanted] = flawed
	r.Notef("== pushed %.21s, flawed: %t", r.wanted, flawed)
	if r.open != nil {
		r.open.asked = append(r.open.asked, r.wanted)
	}
}

func (r *run) meddleOnce() {
	if what := r.meddle(); what != "" {
		r.Do(func() { r.meddled = append(r.meddled, r.Now()) })
		r.note("someone %s", what)
	}
}

type verb string

const (
	release  verb = "release"
	rollback verb = "rollback"
	resume   verb = "resume"
	abort    verb = "abort"
)

func (r *run) chooseVerb() verb {
	switch {
	case r.awaitsApproval() && r.chance(60):
		return resume
	case r.open != nil:
		return pick(r, r.open.verb, r.open.verb, resume, abort, abort)
	case r.released && r.rollback() != nil && r.chance(45):
		return rollback
	}
	return release
}

// request is the release, unless the verb is rollback.
func (r *run) request(v verb) (request rollout.Request) {
	r.Do(func() {
		if request = r.release(); v == rollback {
			request = r.rollback()
		}
	})
	return request
}

func (r *run) command(v verb, troubled bool) {
	c := &command{process: r.newProcess(string(v)), verb: v}
	r.Do(func() {
		if r.open != nil && r.open.stored.Status == journal.Paused && !r.awaitsApproval() {
			r.mend()
		}
		c.wanted = r.wanted
	})
	request := r.request(v)
	calm := r.disturb(c.process, troubled, r.watchCall, act{"meddling", r.meddleOnce}, act{"push", r.pushOne})
	options := c.options()
	options.Tell = func(event journal.Event) { r.witness(c, event) }
	if v == release {
		options.Safeguards = r.safeguards
	}
	e := kinds.NewEngine(options)
	switch v {
	case resume:
		_, c.err = e.Resume(c.ctx, r.open.id)
	case abort:
		_, c.err = e.Abort(c.ctx, r.open.id)
	default:
		_, c.err = e.Start(c.ctx, request)
	}
	calm()
	if c.err != nil {
		r.note("it says: %s", cloud.Explain(c.err))
	}
	r.judgeCommand(c)
}
