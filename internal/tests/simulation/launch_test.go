package simulation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"rollcall/internal/pace"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
)

const (
	launchHook   = "rollcall-launch"
	readyTimeout = 3 * time.Minute
)

// launch is what a seed draws of the hook and the ready check. Its maps need the world held.
type launch struct {
	hooked, checked bool
	// takes is how long after its first try a host's check passes, and hangs says that it hangs until then.
	takes time.Duration
	hangs bool
	// doomed is a host whose check never passes, or "".
	doomed   string
	firstTry map[string]time.Time
	passed   map[string]bool
	early    []string
}

func (r *run) drawLaunch(dice *rand.Rand) {
	r.launch = launch{
		hooked: dice.IntN(2) == 0, checked: dice.IntN(5) < 2, takes: time.Duration(dice.IntN(40)) * time.Second, hangs: dice.IntN(4) == 0,
		firstTry: map[string]time.Time{}, passed: map[string]bool{},
	}
	if r.checked {
		r.settings.Launch.ReadyCheck, r.settings.Launch.ReadyTimeout = "check", readyTimeout
	}
}

// addHook must come before the first instance powers on. A host that the hook is sure to hold may be a bad one.
func (r *run) addHook() {
	r.Notef("launch %+v", r.launch)
	if !r.hooked {
		return
	}
	r.group.PutHook(autoscaling.Hook{Name: launchHook, Transition: autoscaling.Launching, Timeout: 3 * time.Minute})
	r.AutoScaling.Observe(r.judgeEntry)
	if slices.ContainsFunc(r.applications, func(g *codedeploy.Group) bool { return !r.reachesHeld(g) }) {
		return
	}
	switch id := pick(r, r.first...); {
	case r.checked && r.chance(20):
		r.doomed = id
		r.Notef("the check of %s never passes", id)
	case r.chance(15):
		r.broken[id] = true
		r.Notef("%s is broken", id)
	}
}

func (r *run) check(ctx context.Context, id string) (output string, err error) {
	passes := false
	r.Do(func() {
		if r.firstTry[id].IsZero() {
			r.firstTry[id] = r.Now()
		}
		passes = id != r.doomed && r.Now().Sub(r.firstTry[id]) >= r.takes
		r.passed[id] = r.passed[id] || passes
	})
	switch {
	case passes:
		return "", nil
	case r.hangs:
		return "", pace.Sleep(ctx, time.Hour)
	}
	return "not yet", errors.New("exit status 1")
}

// reachesHeld reports whether a catch-up of the group takes in a host that a hook holds.
func (r *run) reachesHeld(g *codedeploy.Group) bool {
	return len(g.TagFilters) > 0 && !r.CodeDeploy.Switches.TagSkipsPending
}

// judgeEntry requires that no host enters service early: it has every application and has
// passed its check, unless no catch-up could bring it the next application while it was held.
func (r *run) judgeEntry(m *autoscaling.Member) {
	id := m.Instance.ID
	if m.Group != r.group || m.State != autoscaling.InService {
		return
	}
	for _, g := range r.applications {
		has := targets(g, id, codedeploy.Succeeded) > 0
		switch {
		case !r.reachesHeld(g) && (!has || g.Installed(id) != g.Revision):
			return
		case !has:
			r.early = append(r.early, fmt.Sprintf("%s entered service early, without %s", id, g.Name))
			return
		}
	}
	if r.checked && !r.passed[id] {
		r.early = append(r.early, id+" entered service early, before its check had passed")
	}
}

// brokenByRelease reports whether a release began on a host and did not succeed, after which CodeDeploy may count it as current.
func brokenByRelease(g *codedeploy.Group, id string) bool {
	return slices.ContainsFunc(g.Deployments(), func(d *codedeploy.Deployment) bool {
		return !d.OutdatedOnly && d.Target(id) != nil && !d.Target(id).Began.IsZero() && d.Target(id).Status != codedeploy.Succeeded
	})
}

// auditLaunches also requires that the hook never times out, and that a host is given up only for its own failures.
func (r *run) auditLaunches() (violations []string) {
	r.Do(func() {
		violations = r.early
		for _, end := range r.AutoScaling.EndedActions() {
			failed := func(g *codedeploy.Group) bool {
				return targets(g, end.Instance, codedeploy.Failed) >= 3 || brokenByRelease(g, end.Instance)
			}
			switch {
			case end.Hook != launchHook:
			case end.Expired:
				violations = append(violations, "the launch hook of "+end.Instance+" expired")
			case end.Result == autoscaling.Abandon && end.Instance != r.doomed && !slices.ContainsFunc(r.applications, failed):
				violations = append(violations, end.Instance+" was abandoned for failures that were not its own")
			}
		}
	})
	return violations
}
