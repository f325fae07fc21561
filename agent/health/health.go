// Package health notices a loop that has stopped turning, and keeps the trouble
// that each loop is having for /status and the log.
//
// Trouble is not ill health. A loop that cannot reach AWS and keeps trying is
// doing its job, and a restart would not help it.
package health

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/internal/cloud"
)

// Board holds the daemon's loops. It is safe for concurrent use.
type Board struct {
	mu    sync.Mutex
	loops []*Loop
}

// Loop is one loop's entry on the board.
type Loop struct {
	board   *Board
	name    string
	limit   time.Duration
	log     hclog.Logger
	turned  time.Time
	problem string
	logged  time.Time
	retired bool
}

// Loop adds a loop that counts as stuck if it goes longer than limit without a pass.
func (b *Board) Loop(name string, limit time.Duration, log hclog.Logger) *Loop {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := &Loop{board: b, name: name, limit: limit, log: log.Named(name), turned: time.Now()}
	b.loops = append(b.loops, l)
	return l
}

// Log is the loop's logger.
func (l *Loop) Log() hclog.Logger { return l.log }

// remindEvery keeps a long outage visible in the log without flooding it.
const remindEvery = 5 * time.Minute

// Turned records a pass and how it ended. A problem is logged when it begins,
// changes or ends.
func (l *Loop) Turned(err error) {
	if errors.Is(err, context.Canceled) {
		return // the daemon is stopping
	}
	problem := ""
	if err != nil {
		problem = cloud.Explain(err)
	}
	l.board.mu.Lock()
	before := l.problem
	l.turned, l.problem = time.Now(), problem
	news := problem != before || problem != "" && time.Since(l.logged) > remindEvery
	if news {
		l.logged = l.turned
	}
	l.board.mu.Unlock()

	switch {
	case news && problem != "":
		l.log.Warn("will keep trying", "problem", problem)
	case news:
		l.log.Info("recovered", "from", before)
	}
}

// Retire takes a loop that has done its job off the board.
func (l *Loop) Retire() {
	l.Turned(nil)
	l.board.mu.Lock()
	defer l.board.mu.Unlock()
	l.retired = true
}

// Stuck returns an error that names each loop that is overdue.
func (b *Board) Stuck() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var stuck []error
	for _, l := range b.loops {
		if idle := time.Since(l.turned); idle > l.limit && !l.retired {
			stuck = append(stuck, fmt.Errorf("the %s loop has not turned for %s", l.name, idle.Round(time.Second)))
		}
	}
	return errors.Join(stuck...)
}

// Problems lists what went wrong in each loop's last pass.
func (b *Board) Problems() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var problems []string
	for _, l := range b.loops {
		if l.problem != "" {
			problems = append(problems, l.name+": "+l.problem)
		}
	}
	return problems
}
