package rollout

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Session is what a kind is given for one call of the engine. Rollouts that run at
// once each have their own.
type Session struct {
	engine  *Engine
	aws     aws.Config
	target  string
	request Checked
	planner Planner
	// declared is the engine's, as the rollouts so far have left it.
	declared Declared
	// shipped says that a rollout has succeeded, and shippedOwn that this call also planned it.
	shipped, shippedOwn bool
	// records are by target.
	records map[string]*records
	// safeguards are the engine's, once they have been checked.
	safeguards journal.Safeguards
	// overruled says that someone else has had its rollout undone.
	overruled bool
	// running is set only while steps run.
	running atomic.Pointer[locks]
	closers []io.Closer
	writes  writes
	// lifetime ends with the call, and so ends the readers of logs.
	lifetime context.Context
	end      func()
	readers  sync.WaitGroup
}

var errMayNotWrite = errors.New("a write was attempted outside a rollout's steps, or while checking a condition")

// looking is the key that marks the context of a look.
type looking struct{}

func (e *Engine) newSession() *Session {
	s := &Session{engine: e, declared: *cmp.Or(e.opts.Declared, &Declared{}), records: map[string]*records{}}
	s.lifetime, s.end = context.WithCancel(context.Background())
	s.aws = cloud.Around(e.opts.AWS, "rollcall.leases", func(ctx context.Context, action string, call func(context.Context) error) error {
		if !cloud.IsRead(action) {
			ls := s.running.Load()
			if ls == nil || ctx.Value(looking{}) != nil {
				return errMayNotWrite
			}
			if err := ls.check(); err != nil {
				return err
			}
		}
		return call(ctx)
	})
	s.aws = cloud.AfterEachAttempt(s.aws, "rollcall.writes", s.noteAttempt)
	return s
}

// AWS is the configuration that kinds must use. It bounds each call, checks the leases
// before every write, and refuses writes from a plan or a look.
func (s *Session) AWS() aws.Config { return s.aws }

// Table is for a kind that tells the daemons of its work.
func (s *Session) Table() *store.Table { return s.engine.table }

// Poll is how often to look at AWS.
func (s *Session) Poll() time.Duration { return s.engine.opts.Poll }

// Declared reports whether Terraform asks, and not the command line.
func (s *Session) Declared() bool { return s.engine.opts.Declared != nil }

// Reviewed is the version that Terraform's plan showed, or nil. It stands for what tags and families name now.
func (s *Session) Reviewed() *record.Version {
	return cmp.Or(s.declared.Review, &record.Review{}).Wanted
}

// Reached is the version that Terraform last had in place, or nil.
func (s *Session) Reached() *record.Version { return s.declared.Reached }

// Shipped reports whether a rollout has succeeded for this request already, so that another is needed only if something still differs.
func (s *Session) Shipped() bool { return s.shipped }

// ShippedOwn is Shipped for a rollout that this call has planned. One that it only finished may be of what a tag named long ago.
func (s *Session) ShippedOwn() bool { return s.shippedOwn }

// Name gives a flag's name in the interface that is in use.
func (s *Session) Name(flag usage.Flag) string { return s.engine.opts.Naming.Of(flag) }

// Bakes reports whether the rollout that is being planned has a bake time.
func (s *Session) Bakes() bool { return s.safeguards.Bake > 0 || s.safeguards.BakesForAlarms() }

// ShowWaiting shows what a plan is waiting for.
func (s *Session) ShowWaiting(waiting string) {
	s.tell(journal.Event{Kind: journal.Waiting, Step: -1, Text: waiting})
}

// CloseAtEnd closes something that was only read, when the engine's call returns.
func (s *Session) CloseAtEnd(c io.Closer) { s.closers = append(s.closers, c) }

func (s *Session) close() {
	s.end()
	s.readers.Wait()
	for _, c := range s.closers {
		_ = c.Close() // it was only read, so nothing can be lost
	}
}

func (s *Session) tell(event journal.Event) {
	if tell := s.engine.opts.Tell; tell != nil {
		event.Target = s.target
		tell(event)
	}
}
