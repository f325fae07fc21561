package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"rollcall/internal/sandbox/codedeploy"
)

const (
	// A stream's hosts boot more slowly than they arrive, so that one is always on its way.
	streamEvery = 40 * time.Second
	streamBoot  = 50 * time.Second
	streamFor   = 7 * time.Minute
	// longestWaits adds up the longest pause after a setback, the round's own wait, a tag's lag, and a change of leader.
	longestWaits = 2*time.Minute + maxWait + 2*maxTagLag + 30*time.Second
	// callsPerRound is what a leader is allowed to ask of CodeDeploy between two catch-ups.
	callsPerRound = 60
)

// addStream has some small fleets grow for longer than any wait may last.
func (r *run) addStream(dice *rand.Rand) {
	if len(r.first) > 4 || dice.IntN(8) != 0 {
		return
	}
	r.Notef("a host arrives every %s for %s", streamEvery, streamFor)
	r.streamEnds, r.group.Template.BootTime = r.Now().Add(streamFor), streamBoot*speed
	for at := time.Second; at < streamFor; at += streamEvery {
		r.After(at, func() { r.group.ScaleTo(r.group.Desired + 1) })
	}
}

// kept requires that no host waits on another without a bound. Once the faults are over, a healthy host
// may wait for a deployment that occupies its group, or for an operator to remove a host that blocks it, and for nothing else.
func (r *run) kept(calm bool) (violations []string) {
	r.Do(func() {
		for _, m := range r.group.Members() {
			id := m.Instance.ID
			i := slices.IndexFunc(r.applications, func(g *codedeploy.Group) bool { return targets(g, id, codedeploy.Succeeded) == 0 })
			if !calm || i < 0 || !m.Counted() || !m.Instance.Up || r.excusesWait(r.applications[i], id) {
				delete(r.idleSince, id)
				continue
			}
			if r.idleSince[id].IsZero() {
				r.idleSince[id] = r.Now()
			}
			if bound := r.idleBound(); r.Now().Sub(r.idleSince[id]) > bound {
				violations = append(violations, fmt.Sprintf("%s has waited on others for %s, while %s was idle", id, bound, r.applications[i].Name))
			}
		}
	})
	return violations
}

// idleBound is how long a host may wait while its deployment group is idle. Calls take
// no time, except under the rate limit of one a second, which all the leaders share.
func (r *run) idleBound() time.Duration {
	if !r.CodeDeploy.Switches.RateLimited {
		return longestWaits
	}
	return longestWaits + time.Duration(len(r.applications)*callsPerRound)*time.Second
}

func (r *run) excusesWait(g *codedeploy.Group, id string) bool {
	blocks := func(t *codedeploy.Target) bool {
		return t.Status == codedeploy.Failed && r.broken[t.InstanceID] && r.EC2.Instance(t.InstanceID).Up
	}
	return g.Revision == badRevision || slices.ContainsFunc(g.Deployments(), func(d *codedeploy.Deployment) bool {
		if d.Active() && (d.Creator != codedeploy.ByLaunch || r.CodeDeploy.Switches.LaunchBlocksCreate) {
			return true
		}
		own := d.Target(id)
		return own != nil && (own.Status == codedeploy.Failed || slices.ContainsFunc(d.Targets, blocks))
	})
}
