package simulation

import (
	"context"
	"slices"
	"strings"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/sandbox/codedeploy"
)

const (
	// attendEvery is how often the operator looks, once the storm is over.
	attendEvery = 2 * time.Minute
	// watchEvery is the pace of `status --watch`, which the docs advise when a look is throttled.
	watchEvery = 30 * time.Second
)

// operator does what rollcall advises, and nothing else.
type operator struct {
	*run
	table   *store.Table
	adviser *advice.Adviser
	// stops says whether this one stops stalled deployments, or leaves them to time out.
	stops bool
	next  time.Time
}

func (r *run) newOperator() *operator {
	table := store.Open(r.Config(), r.settings.Table)
	return &operator{
		run: r, table: table, adviser: advice.New(r.Config(), table, ""),
		stops: r.chance(70) && !r.settings.CodeDeploy.StopStalled, next: time.Now().Add(attendEvery),
	}
}

// attend returns a violation for any advice that would do harm.
func (o *operator) attend() (violations []string) {
	if time.Now().Before(o.next) {
		return nil
	}
	o.next = time.Now().Add(attendEvery)
	for _, g := range o.applications {
		snapshot, _ := roster.ReadSnapshot(context.Background(), o.table, fleetOf(g))
		all, err := o.adviser.About(context.Background(), snapshot)
		if err != nil {
			o.next = time.Now().Add(watchEvery)
		}
		o.Do(func() {
			for _, a := range all {
				o.Notef("ADVICE: %s", a.Command)
				violations = append(violations, o.follow(strings.Fields(a.Command), g)...)
			}
			if g == o.deployment {
				o.releaseAgain(snapshot)
				o.replaceFailed(snapshot)
			}
		})
	}
	return violations
}

func (o *operator) follow(command []string, g *codedeploy.Group) []string {
	serves := func(id string) bool { return g.Serving(id) || o.deployment.Serving(id) }
	switch operation, subject := command[2], command[4]; {
	case operation == "stop-deployment" && o.stops:
		for _, d := range g.Deployments() {
			if d.ID == subject {
				d.Stop()
			}
		}
	case operation == "update-auto-scaling-group" && slices.ContainsFunc(o.AutoScaling.Group(subject).InstanceIDs(), serves):
		return []string{"the advice is to empty " + subject + ", which serves"}
	// The advice leaves it to a person whether the image is at fault.
	case operation == "update-auto-scaling-group" && subject == brokenName:
		if err := o.AutoScaling.Group(subject).Resize(0, 0, 0); err != nil {
			return []string{"the advice was refused: " + err.Error()}
		}
	}
	return nil
}

// replaceFailed does what the runbook says for a failed host, where its group serves and so cannot be emptied.
func (o *operator) replaceFailed(snapshot roster.Snapshot) {
	if o.AutoScaling.Group(brokenName) == nil {
		return
	}
	for _, n := range snapshot.Nodes {
		if !o.broken[n.ID] || n.Verdict == nil || n.Verdict.State != roster.Failed {
			continue
		}
		members := o.AutoScaling.Group(brokenName).InstanceIDs()
		if slices.Contains(members, n.ID) && slices.ContainsFunc(members, o.deployment.Serving) {
			o.Notef("the operator replaces %s: %v", n.ID, o.AutoScaling.Member(n.ID).Terminate(false))
		}
	}
}

// releaseAgain mends what the bad release broke, once rollcall says that only a release will:
// it became the group's revision, or it failed on a node that CodeDeploy still counts as current.
func (o *operator) releaseAgain(snapshot roster.Snapshot) {
	for _, n := range snapshot.Nodes {
		failedOnIt := slices.ContainsFunc(o.deployment.Deployments(), func(d *codedeploy.Deployment) bool {
			return !d.OutdatedOnly && d.Target(n.ID) != nil && d.Target(n.ID).Status == codedeploy.Failed
		})
		v := n.Verdict
		if v != nil && (v.State == roster.Unproven && failedOnIt || v.State.OutOfAttempts() && o.deployment.Revision == badRevision) {
			_, err := o.deployment.Release("v3")
			o.Notef("the operator releases again: %v", err)
			return
		}
	}
}
