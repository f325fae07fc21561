// Package launch brings a new host into service. It runs the operator's ready check (check.go),
// and keeps the group's launch hook open until the node is ready (hook.go, decide.go).
//
// Neither needs the table, unless the host has a deployment group.
package launch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/agent/config"
	"rollcall/agent/health"
	"rollcall/agent/instance"
	"rollcall/agent/statefile"
	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
)

const (
	// quickPoll is the pace at which a loop looks at the rest of the daemon, which costs no call.
	quickPoll = 400 * time.Millisecond
	idlePoll  = time.Minute
)

// Host is what the rest of the daemon knows.
type Host struct {
	roster.NodeStatus
	// Installed says that it has the revision of each of its deployment groups.
	Installed bool
	// NeedsInService says that the next of those cannot reach it while it is held.
	NeedsInService bool
	// InService says that a leader has seen it InService.
	InService bool
	// Holds is what its leader says of launch hooks. It is empty if that has yet to be heard.
	Holds roster.Holds
	// Hook is the one that holds another node of its fleet, or zero.
	Hook roster.Hook
	// Unconfigured says that the daemon was given nothing to wait for.
	Unconfigured bool
	// Stored is the launch as the table shows it.
	Stored roster.Launch
}

// Options is what a Launcher needs.
type Options struct {
	Settings       config.Launch
	AWS            aws.Config
	Instance, Boot string
	StateDir       string
	Now            func() time.Time
	Host           func() Host
	// Shell runs the ready check.
	Shell func(ctx context.Context, command string) (output string, err error)
	// UserDataRuns reports whether the boot's scripts have yet to end, and AgentRuns whether CodeDeploy's agent is up.
	UserDataRuns func() bool
	AgentRuns    func(context.Context) bool
	// Tell gets each change. It must not block.
	Tell func(roster.Launch)
	// CheckLoop is needed only with a ready check.
	CheckLoop, HookLoop *health.Loop
}

// Launcher is one host's way into service. It is safe for concurrent use.
type Launcher struct {
	opts                Options
	file                *statefile.File[state]
	saving              chan struct{} // holds a token while the file is in use
	checkWake, hookWake pace.Wakeup

	mu     sync.Mutex
	state  state
	target instance.TargetState
	// trip changes when the instance leaves service or returns, so that a loop can tell that its work is outdated.
	trip int
}

// state is what outlasts a restart, though not a reboot or a trip out of service.
type state struct {
	Boot string `json:"boot"`
	Away bool   `json:"away,omitempty"`
	roster.Launch
	// Command identifies the ready check. The text itself may hold a secret.
	Command    string    `json:"command,omitempty"`
	CheckSince time.Time `json:"check_since,omitzero"`
	// Released says that no hook of ours holds the instance, or will.
	Released bool `json:"released,omitempty"`
}

// New reads the state folder, and makes no call.
func New(opts Options) *Launcher {
	file, saved, err := statefile.Open[state](opts.StateDir, "launch.json", opts.Instance)
	if err != nil {
		opts.HookLoop.Log().Warn("starting without saved state", "problem", cloud.Explain(err))
	}
	l := &Launcher{
		opts: opts, file: file, state: saved,
		saving: make(chan struct{}, 1), checkWake: pace.NewWakeup(), hookWake: pace.NewWakeup(),
	}
	switch fresh := l.freshState(); {
	case saved.Boot != fresh.Boot:
		l.state = fresh
	case saved.Command != fresh.Command:
		l.state.Command, l.state.Check, l.state.CheckSince = fresh.Command, fresh.Check, time.Time{}
	}
	opts.Tell(l.state.Launch)
	return l
}

func (l *Launcher) freshState() state {
	s := state{Boot: l.opts.Boot}
	if command := l.opts.Settings.ReadyCheck; command != "" {
		s.Command, s.Check.Phase = fmt.Sprintf("%.6x", sha256.Sum256([]byte(command))), roster.CheckWaits
	}
	return s
}

// SetTargetState records where Auto Scaling is taking the instance. A return to service is a new launch.
func (l *Launcher) SetTargetState(target instance.TargetState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if target == "" || target == l.target {
		return
	}
	l.target = target
	// An abandoned instance is on its way out, and its account must outlast it.
	if target.Away() != l.state.Away && l.state.Hold.Abandoned == "" {
		// Only a new instance meets the launch hook on its way into the warm pool.
		released := target.Away() && l.state.Released
		l.state = l.freshState()
		l.state.Away, l.state.Released = target.Away(), released
		l.trip++
		l.opts.Tell(l.state.Launch)
	}
	l.checkWake.Wake()
	l.hookWake.Wake()
}

// moment is the launch as one pass of a loop sees it.
type moment struct {
	state
	target instance.TargetState
	trip   int
}

func (l *Launcher) look() moment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return moment{l.state, l.target, l.trip}
}

// change applies what a pass has found, unless the instance has left service or returned since it began.
func (l *Launcher) change(began moment, apply func(*state)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trip == began.trip {
		apply(&l.state)
		l.opts.Tell(l.state.Launch)
	}
}

// save does nothing if the state is as it was saved.
func (l *Launcher) save() error {
	l.saving <- struct{}{}
	defer func() { <-l.saving }()
	s := l.look().state
	s.Check.Detail, s.Check.Output = "", "" // a check may print something new each second
	return l.file.Save(s)
}

// deadline turns a stored start into a time on the monotonic clock, which a wrong wall clock cannot stretch.
func (l *Launcher) deadline(since time.Time) time.Time {
	timeout := l.opts.Settings.ReadyTimeout
	return time.Now().Add(min(max(since.Add(timeout).Sub(l.opts.Now()), 0), timeout))
}
