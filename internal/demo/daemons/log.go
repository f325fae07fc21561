package daemons

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"rollcall/internal/sandbox"
)

// ClockFormat starts each line of a timeline.
const ClockFormat = "15:04:05.000"

// Log keeps what a fleet logs. The zero Log is ready to use.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

// Logger is for Options.
func (l *Log) Logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: &l.text, Mutex: &l.mu, TimeFormat: ClockFormat})
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Timeline merges the log with the sandbox's events and any further lines, by time.
func (l *Log) Timeline(sb *sandbox.Sandbox, further ...string) string {
	lines := strings.Split(strings.TrimSpace(l.String()), "\n")
	sb.Do(func() {
		for _, e := range sb.Timeline() {
			lines = append(lines, e.At.Format(ClockFormat)+" [AWS]   "+e.Text)
		}
	})
	lines = append(lines, further...)
	clock := func(line string) string { return line[:min(len(line), len(ClockFormat))] }
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(clock(a), clock(b)) })
	return "\n" + strings.Join(lines, "\n")
}
