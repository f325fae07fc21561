// Package health notices a loop that is stuck, and keeps the trouble
// that each loop is having for /status and the log.
//
// An error does not make a loop unhealthy. A loop that cannot reach AWS and keeps trying is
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

// Monitor holds the daemon's loops. It is safe for concurrent use.
type Monitor struct {
	mu    sync.Mutex
	loops []*Loop
}

// Loop is one loop's entry in the monitor.
type Loop struct {
	monitor  *Monitor
	name     string
	limit    time.Duration
	log      hclog.Logger
	lastPass time.Time
	problem  string
	logged   time.Time
	retired  bool
}

// Loop adds a loop that counts as stuck if it goes longer than limit without a pass.
func (b *Monitor) Loop(name string, limit time.Duration, log hclog.Logger) *Loop {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := &Loop{monitor: b, name: name, limit: limit, log: log.Named(name), lastPass: time.Now()}
	b.loops = append(b.loops, l)
	return l
}

// Log is the loop's logger.
func (l *Loop) Log() hclog.Logger { return l.log }

// remindEvery keeps a long outage visible in the log without flooding it.
const remindEvery = 5 * time.Minute

// Report records a pass and how it ended. A problem is logged when it begins,
// changes or ends.
func (l *Loop) Report(err error) {
	if errors.Is(err, context.Canceled) {
		return // the daemon is stopping
	}
	problem := ""
	if err != nil {
		problem = cloud.Explain(err)
	}
	l.monitor.mu.Lock()
	before := l.problem
	l.lastPass, l.problem = time.Now(), problem
	news := problem != before || problem != "" && time.Since(l.logged) > remindEvery
	if news {
		l.logged = l.lastPass
	}
	l.monitor.mu.Unlock()

	switch {
	case news && problem != "":
		l.log.Warn("will keep trying", "problem", problem)
	case news:
		l.log.Info("recovered", "from", before)
	}
}

// Retire stops watching a loop that has done its job.
func (l *Loop) Retire() {
	l.Report(nil)
	l.monitor.mu.Lock()
	defer l.monitor.mu.Unlock()
	l.retired = true
}

// Stuck returns an error that names each loop that is overdue.
func (b *Monitor) Stuck() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var stuck []error
	for _, l := range b.loops {
		if idle := time.Since(l.lastPass); idle > l.limit && !l.retired {
			stuck = append(stuck, fmt.Errorf("the %s loop has made no pass for %s", l.name, idle.Round(time.Second)))
		}
	}
	return errors.Join(stuck...)
}

// Problems lists what went wrong in each loop's last pass.
func (b *Monitor) Problems() []string {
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
