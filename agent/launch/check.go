package launch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// A try that hangs is ended after firstTry. It may only be slow, so each one that is ended doubles the time of the next.
	firstTry   = 15 * time.Second
	longestTry = 2 * time.Minute
	// keptOutput is how much of the output goes into the node's record.
	keptOutput = 1024
)

// checker runs the ready check until it passes.
type checker struct {
	*Launcher
	// since is the stored start for which the rest was set.
	since    time.Time
	deadline time.Time
	limit    time.Duration
	pause    pace.Backoff
}

// RunCheck works until ctx ends. It is for a daemon that has a ready check.
func (l *Launcher) RunCheck(ctx context.Context) {
	c := &checker{Launcher: l}
	for wait := time.Duration(0); pace.SleepOrWake(ctx, wait, l.checkWake) == nil; {
		wait = c.pass(ctx)
		l.opts.CheckLoop.Report(l.save())
	}
}

func (c *checker) pass(ctx context.Context) (wait time.Duration) {
	m := c.look()
	switch {
	case m.Check.Phase == roster.CheckPassed, m.Away, m.Hold.Abandoned != "":
		return idlePoll
	case !c.opts.Host().Installed:
		// A release can take a held host's proof away. The check then starts afresh, after that install.
		c.change(m, func(s *state) { s.Check, s.CheckSince = roster.Check{Phase: roster.CheckWaits}, time.Time{} })
		return quickPoll
	case m.CheckSince.IsZero():
		c.change(m, func(s *state) { s.Check.Phase, s.CheckSince = roster.CheckRuns, c.opts.Now() })
		return 0
	case !m.CheckSince.Equal(c.since):
		c.since, c.deadline = m.CheckSince, c.Launcher.deadline(m.CheckSince)
		c.limit, c.pause = firstTry, pace.Backoff{Min: time.Second, Max: 5 * time.Second}
	}
	check := c.try(ctx, m.Check.Phase)
	if ctx.Err() != nil {
		return 0 // the daemon's stop cut it short, which says nothing of the host
	}
	c.change(m, func(s *state) { s.Check = check })
	c.log(m.Check, check)
	if check.Phase == roster.CheckFailed {
		return idlePoll // where no hook replaces the host, it may still be mended
	}
	return c.pause.Next()
}

func (c *checker) try(ctx context.Context, phase roster.CheckPhase) roster.Check {
	limit := c.limit
	if phase != roster.CheckFailed {
		limit = min(limit, max(time.Until(c.deadline), firstTry)).Round(time.Second)
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	output, err := c.opts.Shell(limited, c.opts.Settings.ReadyCheck)
	if err == nil {
		return roster.Check{Phase: roster.CheckPassed}
	}
	check := roster.Check{Phase: roster.CheckRuns, Detail: text.Head(err.Error(), 200)}
	check.Output = text.Tail(strings.TrimSpace(output), keptOutput)
	if limited.Err() != nil {
		check.Detail, c.limit = fmt.Sprintf("it hung, and was ended after %s", limit), min(2*c.limit, longestTry)
	}
	if !time.Now().Before(c.deadline) {
		check.Phase = roster.CheckFailed
	}
	return check
}

func (c *checker) log(before, now roster.Check) {
	switch log := c.opts.CheckLoop.Log(); {
	case now.Phase == roster.CheckPassed:
		log.Info("the ready check has passed")
	case now.Phase == roster.CheckFailed && before.Phase != roster.CheckFailed:
		log.Error("the ready check did not pass in time", "problem", text.Line(now.Detail), "output", text.Line(now.Output))
	case now.Detail != before.Detail:
		log.Info("the ready check has not passed yet", "problem", text.Line(now.Detail), "output", text.Line(now.Output))
	}
}
