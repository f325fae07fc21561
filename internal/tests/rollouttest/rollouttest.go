// Package rollouttest is the crash test that every kind of rollout must pass.
package rollouttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/tests/testmode"
)

// Table is the name of the table in each sandbox.
const Table = "rollcall"

const (
	speed       = 60
	defaultPoll = 250 * time.Millisecond
	settleScale = 0.125
	// patience, in virtual time, turns a rollout that never ends into a failure.
	patience = 3 * time.Hour
	victim   = "victim"
	// Under the race detector, one in this many crashes is tried.
	crashSample = 24
)

// Case is one rollout to crash.
type Case struct {
	Name string
	// SetUp fills a fresh sandbox, which has only the table. It runs in virtual
	// time, once for each crash, and must do the same each time.
	SetUp func(*testing.T, *sandbox.Sandbox) Scene
	// Restore is for a kind that is not the product's.
	Restore func(*rollout.Session, *journal.Journal) (rollout.Work, error)
	// Rollback says that an abort may find callers on the good version, and so be refused.
	Rollback bool
	// Fails says that the rollout, left alone, fails and is undone.
	Fails bool
	// Safeguards may name sample.Alarm, which the sandbox has.
	Safeguards journal.Safeguards
	// Amend is what a resume by id is given again.
	Amend rollout.Amending
	// Poll is 250 ms if zero. One of AWS's minutes takes a second.
	Poll time.Duration
}

// Scene is a sandbox that is ready for its rollout.
type Scene struct {
	Request func() rollout.Request
	// TakeBack is the rollback, for Guarded. It is nil if the kind has none.
	TakeBack func() rollout.Request
	// Finished checks that the change was made once, with nothing left over, and
	// Original that no trace of it remains.
	Finished, Original func(*testing.T)
}

// Crash runs each case once to list its writes. Then it kills the rollout before
// and after each of them, and stops it while each is on its way. Another operator
// resumes it in one pass, and aborts it in another.
func Crash(t *testing.T, cases ...Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			var writes []string
			c.inSandbox(t, func(tr trial) { writes = tr.clean() })
			if t.Failed() {
				return
			}
			for i, write := range writes {
				c.crashAt(t, point{write: i + 1}, fmt.Sprintf("%02d before %s", i+1, write))
				c.crashAt(t, point{write: i + 1, after: true}, fmt.Sprintf("%02d after %s", i+1, write))
				if write != "journal" {
					c.crashAt(t, point{write: i + 1, late: true}, fmt.Sprintf("%02d during %s", i+1, write))
				}
			}
		})
	}
}

func (c Case) crashAt(t *testing.T, at point, name string) {
	t.Run(name+" resume", func(t *testing.T) {
		testmode.SampleByName(t, crashSample)
		t.Parallel()
		// Each write gets one resume by id and one by the same request.
		c.inSandbox(t, func(tr trial) { tr.resume(tr.crash(at), at.after == (at.write%2 == 0)) })
	})
	t.Run(name+" abort", func(t *testing.T) {
		testmode.SampleByName(t, crashSample)
		t.Parallel()
		c.inSandbox(t, func(tr trial) { tr.abort(tr.crash(at)) })
	})
}

// Sandbox returns an account that has only the table and a quiet alarm, until the test ends.
func Sandbox(t *testing.T) *sandbox.Sandbox {
	t.Helper()
	return SandboxAt(t, speed)
}

// SandboxAt is Sandbox at another speed. At 1, AWS's waits are as long as rollcall takes them to be.
func SandboxAt(t *testing.T, speed float64) *sandbox.Sandbox {
	t.Helper()
	sb := sandbox.New(sandbox.Options{Speed: speed})
	t.Cleanup(sb.Close)
	sb.Do(func() { sb.CloudWatch.SetState(sample.Alarm, cloudwatch.OK) })
	if _, err := store.Open(sb.Config(), Table).Create(t.Context(), time.Second); err != nil {
		t.Fatal(err)
	}
	return sb
}

// trial is one run of a case.
type trial struct {
	Case
	Scene
	t       *testing.T
	ctx     context.Context
	aws     aws.Config
	sandbox *sandbox.Sandbox
	table   *store.Table
	// earlier counts the rollouts that the set-up made.
	earlier int
}

func (c Case) inSandbox(t *testing.T, test func(trial)) {
	synctest.Test(t, func(t *testing.T) {
		sb := Sandbox(t)
		scene := c.SetUp(t, sb)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		tr := trial{Case: c, Scene: scene, t: t, ctx: ctx, aws: sb.Config(), sandbox: sb, table: store.Open(sb.Config(), Table)}
		tr.earlier = len(tr.history())
		test(tr)
	})
}

func (tr trial) engine(cfg aws.Config, operator string) *rollout.Engine {
	return rollout.New(rollout.Options{
		AWS: cfg, Table: Table, Operator: operator, Poll: cmp.Or(tr.Poll, defaultPoll), SettleScale: settleScale,
		Restore: tr.restore, Safeguards: tr.Safeguards, Amend: tr.Amend,
	})
}

func (c Case) restore(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
	if c.Restore != nil {
		return c.Restore(s, j)
	}
	return kinds.Restore(s, j)
}

func (tr trial) start(operator string, dieAt point) (*process, error) {
	ctx, stop := context.WithCancel(tr.ctx)
	defer stop()
	p := &process{dieAt: dieAt, stop: stop, sandbox: tr.sandbox}
	e := tr.engine(p.config(tr.aws), operator)
	_, err := e.Start(ctx, tr.Request())
	return p, err
}

func (tr trial) clean() (writes []string) {
	p, err := tr.start("operator", point{})
	tr.ranToItsEnd(err)
	tr.keepsOpening()
	return p.writes
}

// crash returns the journal that the victim left, or nil.
func (tr trial) crash(at point) *journal.Journal {
	if p, err := tr.start(victim, at); !p.dead {
		tr.t.Fatalf("the run differs from the first: it ended (%v) after only %q", err, p.writes)
	}
	return tr.journal()
}

func (tr trial) history() []*journal.Journal {
	journals, damaged, err := journal.History{Table: tr.table}.List(tr.ctx, "")
	if err != nil || damaged != nil {
		tr.t.Fatal(err, damaged)
	}
	return journals[:len(journals)-tr.earlier]
}

func (tr trial) journal() *journal.Journal {
	journals := tr.history()
	if len(journals) > 1 {
		tr.t.Fatalf("history has %d new rollouts, want one at most", len(journals))
	}
	if len(journals) == 0 {
		return nil
	}
	return journals[0]
}

func (tr trial) resume(left *journal.Journal, byID bool) {
	var err error
	// Once a rollout has ended, the same request would rightly begin another.
	if left != nil && (byID || left.Status.Finished()) {
		_, err = tr.engine(tr.aws, "rescuer").Resume(tr.ctx, left.ID)
	} else {
		_, err = tr.start("rescuer", point{})
	}
	tr.ranToItsEnd(err)
	if left != nil && !left.Status.Finished() {
		tr.leasesFree()
	}
}

func (tr trial) abort(left *journal.Journal) {
	if left == nil {
		tr.Original(tr.t)
		return
	}
	_, err := tr.engine(tr.aws, "rescuer").Abort(tr.ctx, left.ID)
	switch {
	case left.Status == journal.Succeeded && err == nil,
		!left.Status.Finished() && left.Phase.PastCommit() && !errors.Is(err, rollout.ErrCommitted):
		tr.t.Fatalf("an abort past the commit point was not refused: %v", err)
	case left.Status == journal.Succeeded || left.Phase.PastCommit() || tr.Rollback && errors.Is(err, rollout.ErrCommitted):
		tr.resume(left, true)
	case err != nil:
		tr.t.Fatalf("abort: %v", err)
	default:
		tr.endedAs(cmp.Or(left.Phase.UndoneAs(), journal.Aborted), nil)
		if !left.Status.Finished() {
			tr.leasesFree()
		}
	}
}

// ranToItsEnd checks for the outcome that the case has when nobody aborts it.
func (tr trial) ranToItsEnd(err error) {
	want := journal.Succeeded
	if tr.Fails {
		want = journal.Failed
	}
	tr.endedAs(want, err)
	if (err != nil) != tr.Fails {
		tr.t.Errorf("the rollout %s, but its error is %v", want, err)
	}
	tr.leasesFree(victim)
}

func (tr trial) endedAs(want journal.Status, err error) {
	time.Sleep(2 * lateBy)
	switch j := tr.journal(); {
	case j == nil:
		tr.t.Fatalf("no rollout was begun: %v", err)
	case j.Status != want:
		tr.t.Fatalf("the rollout is %s (%s), want %s: %v", j.Status, j.Reason, want, err)
	case want == journal.Succeeded:
		tr.Finished(tr.t)
	default:
		tr.Original(tr.t)
	}
}

// leasesFree can excuse a victim that was killed after its last write: nobody
// has had cause to take its leases, which only run out.
func (tr trial) leasesFree(excused ...string) {
	for _, r := range tr.journal().Resources {
		l, err := tr.table.Lease(tr.ctx, store.Key{Partition: store.LeasePartition, Name: string(r)})
		if err != nil || l.Epoch == 0 || l.Owner != "" && !slices.Contains(excused, l.Holder) {
			tr.t.Errorf("the lease on %s was not taken and freed: %+v, %v", r, l, err)
		}
	}
}
