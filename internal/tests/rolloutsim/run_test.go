package rolloutsim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/cloudwatch"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

// One of AWS's minutes takes a second. The faults stay within the safety windows, as settleScale has them.
const (
	settleScale = 0.125
	maxStale    = 2400 * time.Millisecond
	maxLate     = 3500 * time.Millisecond
	timeout     = 2 * time.Minute
	// quiet is long enough for every late write to land, and for every read to show it.
	quiet = maxLate + maxStale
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
	untidy() string
	overridden() string
	// meddle does something that other people do, and says what. It does not need the world held.
	meddle() string
	// mend does what a pause advises.
	mend(reason string)
	// harm says what a call that cannot be undone would destroy, or returns "".
	harm(gateway.Call) string
	// gap is long enough for each of its deadlines to pass.
	gap() time.Duration
}

// run is one seed.
type run struct {
	*sandbox.Sandbox
	t    *testing.T
	rand *rand.Rand
	target
	judge
	commands int
	// safeguards are those of every release.
	safeguards journal.Safeguards
}

func newRun(t *testing.T, seed uint64) *run {
	r := &run{Sandbox: sandbox.New(sandbox.Options{Speed: 60, Seed: seed}), t: t, rand: rand.New(&lockedSource{source: rand.NewPCG(seed, 1)})}
	t.Cleanup(r.Close)
	if _, err := store.Open(r.Config(), rollouttest.Table).Create(t.Context(), time.Second); err != nil {
		t.Fatal(err)
	}
	r.RememberReads()
	r.Do(func() {
		r.target = pick(r, newDeployed, newReplaced, newReplaced, newBatched, newFunction, newEnvironment)(r)
		r.judge = judge{flawed: map[version]bool{}, rolledBack: map[version]bool{}, alarmed: map[version]bool{}}
		r.CloudWatch.SetState(sample.Alarm, cloudwatch.OK)
		if r.chance(45) {
			r.safeguards = journal.Safeguards{Bake: pick(r, 0, 5*time.Second, 30*time.Second), Alarms: []string{sample.Alarm}, Approve: r.chance(20)}
		}
		r.Notef("== safeguards: %+v", r.safeguards)
	})
	return r
}

// lockedSource lets other people, who act on timers, draw from the seed too.
type lockedSource struct {
	mu     sync.Mutex
	source rand.Source
}

func (l *lockedSource) Uint64() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.source.Uint64()
}

func pick[T any](r *run, among ...T) T { return among[r.rand.IntN(len(among))] }

func (r *run) chance(percent int) bool { return r.rand.IntN(100) < percent }

func (r *run) upTo(d time.Duration) time.Duration { return time.Duration(r.rand.Int64N(int64(d))) }

func (r *run) note(format string, args ...any) { r.Do(func() { r.Notef("== "+format, args...) }) }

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
		r.setAlarm(r.safeguards.Alarms != nil && r.chance(15))
		if r.chance(50) {
			r.pushOne()
			time.Sleep(maxStale)
		}
	}
	r.setAlarm(false)
	for range 6 {
		if r.open != nil && len(r.violations) == 0 {
			r.command(resume, false)
		}
	}
	if r.open != nil && len(r.violations) == 0 {
		r.violate("rule 8: its advice does not end it: %s", r.open.reason)
	}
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

// setAlarm waits until every read shows the change.
func (r *run) setAlarm(ringing bool) {
	changed := false
	r.Do(func() {
		switch changed = ringing != r.CloudWatch.Ringing(sample.Alarm); {
		case changed && ringing:
			r.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm)
			r.rang = r.Now()
		case changed:
			r.CloudWatch.SetState(sample.Alarm, cloudwatch.OK)
			r.silenced = r.Now()
		}
	})
	if changed {
		time.Sleep(maxStale)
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
	case r.open != nil:
		return pick(r, r.open.verb, r.open.verb, resume, abort, abort)
	case r.released && r.rollback() != nil && r.chance(45):
		return rollback
	}
	return release
}

// command is one run of the CLI, with credentials of its own by which its faults find it.
func (r *run) command(v verb, troubled bool) {
	r.commands++
	caller := fmt.Sprint("cli-", r.commands)
	cfg := r.Config()
	cfg.Credentials = credentials.NewStaticCredentialsProvider(caller, "sandbox", "")
	ctx, cancel := context.WithTimeout(r.t.Context(), 3*time.Hour)
	defer cancel()

	c := &command{verb: v, began: time.Now()}
	var request rollout.Request
	r.Do(func() {
		if r.open != nil {
			r.mend(r.open.reason)
		}
		c.wanted = r.wanted
		request = r.release()
		if v == rollback {
			request = r.rollback()
		}
	})
	r.note("%s by %s", v, caller)
	calm := r.disturb(c, caller, cancel, troubled)
	safeguards := r.safeguards
	if v != release {
		safeguards = journal.Safeguards{}
	}
	e := kinds.NewEngine(rollout.Options{
		AWS: cfg, Table: rollouttest.Table, Operator: caller, Poll: time.Second, SettleScale: settleScale, Safeguards: safeguards,
		Tell: func(event journal.Event) { r.witness(c, event) },
	})
	switch v {
	case resume:
		c.journal, c.err = e.Resume(ctx, r.open.id)
	case abort:
		c.journal, c.err = e.Abort(ctx, r.open.id)
	default:
		c.journal, c.err = e.Start(ctx, request)
	}
	calm()
	if c.err != nil {
		r.note("it says: %s", cloud.Explain(c.err))
	}
	r.judgeCommand(c)
}

func (r *run) timeline() string {
	var lines []string
	r.Do(func() {
		for _, e := range r.Timeline() {
			lines = append(lines, e.At.Format("15:04:05.0 ")+e.Text)
		}
	})
	return "\n" + strings.Join(lines, "\n")
}
