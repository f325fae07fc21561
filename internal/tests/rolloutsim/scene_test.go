package rolloutsim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/cloudwatch"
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

// scene is what every seed has: an account, the seed's draws, and its verdict.
type scene struct {
	// elaborate chooses an image function, or two environments in two queues.
	elaborate bool
	database
	*sandbox.Sandbox
	t          *testing.T
	rand       *rand.Rand
	history    journal.History
	processes  int
	violations []string
	// safeguards are those of every release.
	safeguards journal.Safeguards
	// rang is when the alarm last began to ring, and silenced when it last ceased.
	rang, silenced time.Time
}

func newScene(t *testing.T, seed uint64) *scene {
	s := &scene{Sandbox: sandbox.New(sandbox.Options{Speed: 60, Seed: seed}), t: t, rand: rand.New(&lockedSource{source: rand.NewPCG(seed, 1)})}
	s.elaborate, s.migrates = seed%5 >= 3, seed%7 >= 4
	t.Cleanup(s.Close)
	s.history.Table = store.Open(s.Config(), rollouttest.Table)
	if _, err := s.history.Table.Create(t.Context(), time.Second); err != nil {
		t.Fatal(err)
	}
	s.RememberReads()
	s.Do(func() { s.CloudWatch.SetState(sample.Alarm, cloudwatch.OK) })
	if s.chance(50) {
		s.safeguards = journal.Safeguards{Bake: pick(s, 0, 5*time.Second, 30*time.Second), Alarms: []string{sample.Alarm}, Approve: s.chance(35)}
	}
	s.note("safeguards: %+v", s.safeguards)
	return s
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

type dice interface{ below(n int) int }

func pick[T any](from dice, among ...T) T {
	return among[from.below(len(among))]
}

// another picks any but the present one.
func another(from dice, present string, among ...string) string {
	return pick(from, slices.DeleteFunc(among, func(s string) bool { return s == present })...)
}

// must is for errors that only a mistake in the simulation can cause.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *scene) below(n int) int { return s.rand.IntN(n) }

func (s *scene) chance(percent int) bool { return s.below(100) < percent }

func (s *scene) upTo(d time.Duration) time.Duration { return time.Duration(s.rand.Int64N(int64(d))) }

func (s *scene) note(format string, args ...any) { s.Do(func() { s.Notef("== "+format, args...) }) }

func (s *scene) violate(format string, args ...any) {
	s.violations = append(s.violations, fmt.Sprintf(format, args...))
}

func (s *scene) guarded() bool { return s.safeguards.Alarms != nil }

// setAlarm waits until every read shows the change.
func (s *scene) setAlarm(ringing bool) {
	changed := false
	s.Do(func() {
		switch changed = ringing != s.CloudWatch.Ringing(sample.Alarm); {
		case changed && ringing:
			s.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm)
			s.rang = s.Now()
		case changed:
			s.CloudWatch.SetState(sample.Alarm, cloudwatch.OK)
			s.silenced = s.Now()
		}
	})
	if changed {
		time.Sleep(maxStale)
	}
}

// rangSince reports whether the alarm has rung at any time since then.
func (s *scene) rangSince(then time.Time) bool {
	return s.rang.After(s.silenced) || s.silenced.After(then)
}

// process is one run of the CLI or of the provider, with credentials of its own by which its faults find it.
type process struct {
	caller string
	aws    aws.Config
	ctx    context.Context
	cancel func()
	began  time.Time
	// faulted says that a fault was aimed at it, and denied that one was a denial.
	faulted, denied bool
}

func (s *scene) newProcess(what string) *process {
	s.processes++
	p := &process{caller: fmt.Sprint("process-", s.processes), aws: s.Config(), began: time.Now()}
	p.aws.Credentials = credentials.NewStaticCredentialsProvider(p.caller, "sandbox", "")
	p.ctx, p.cancel = context.WithTimeout(s.t.Context(), 3*time.Hour)
	s.t.Cleanup(p.cancel)
	s.note("%s by %s", what, p.caller)
	return p
}

// options are those of a command line.
func (p *process) options() rollout.Options {
	return rollout.Options{
		AWS: p.aws, Table: rollouttest.Table, Operator: p.caller, Poll: time.Second, SettleScale: settleScale, Amend: migration,
	}
}

// isRejection reports whether the CLI has refused a version as rejected.
func isRejection(err error) bool {
	_, rejected := errors.AsType[*rollout.RejectedError](err)
	return rejected
}

func (s *scene) timeline() string {
	var lines []string
	s.Do(func() {
		for _, e := range s.Timeline() {
			lines = append(lines, e.At.Format("15:04:05.0 ")+e.Text)
		}
	})
	return "\n" + strings.Join(lines, "\n")
}
