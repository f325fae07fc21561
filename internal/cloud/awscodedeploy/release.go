package awscodedeploy

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
)

// ReleaseRequest is a deployment of a named revision.
type ReleaseRequest struct {
	Bundle  Bundle
	Options InstallOptions
	// OutdatedOnly makes it a catch-up.
	OutdatedOnly bool
	// NoRollback sets the group's automatic rollback aside, and IgnoreAlarms its alarms.
	NoRollback, IgnoreAlarms bool
}

// SendRelease sends the request once, with the token as its description.
func (c *Client) SendRelease(ctx context.Context, r ReleaseRequest, token string) (id string, _ error) {
	in := &codedeploy.CreateDeploymentInput{
		Revision: r.Bundle.Revision().location, UpdateOutdatedInstancesOnly: r.OutdatedOnly,
		FileExistsBehavior: r.Options.FileExists, IgnoreApplicationStopFailures: r.Options.IgnoreStopFailures,
	}
	if r.NoRollback {
		// One that is turned off is sent empty, and may then be ignored. This one acts only if a person asks for it.
		events := []types.AutoRollbackEvent{types.AutoRollbackEventDeploymentStopOnRequest}
		in.AutoRollbackConfiguration = &types.AutoRollbackConfiguration{Enabled: true, Events: events}
	}
	if r.IgnoreAlarms {
		in.OverrideAlarmConfiguration = &types.AlarmConfiguration{Enabled: false}
	}
	return c.sendOnce(ctx, token, in)
}

// Releases returns the group's releases, however they went, oldest first. It reads back until some number have
// succeeded, or as far as its budget goes. Refresh the history first.
func (h *History) Releases(ctx context.Context, succeeded int) ([]*Deployment, error) {
	for more := true; ; {
		// Behind the horizon there are gaps.
		all := slices.DeleteFunc(h.All(), func(d *Deployment) bool {
			return d.Kind != Release || (!h.complete && d.Ended() && d.Created.Before(h.horizon))
		})
		good := slices.DeleteFunc(slices.Clone(all), func(d *Deployment) bool { return !d.Succeeded() })
		if len(good) >= succeeded || !more {
			return all, nil
		}
		var err error
		if more, err = h.deepen(ctx); err != nil {
			return nil, err
		}
	}
}

// Exhausted reports whether the search for proof has used up its calls, so that finding none says nothing.
func (h *History) Exhausted() bool { return h.reading <= 0 || h.probing <= 0 }

// Passed reports whether a deployment whose results have been read succeeded on an instance.
func (h *History) Passed(id, instance string) bool {
	return h.byID[id] != nil && h.byID[id].targets.succeeded[instance]
}

// OverwrittenAtLaunch reports whether an instance's launch deployment, of another revision than the group's, came after its proof.
// A deployment that has begun selects a new instance by tag, while the launch hook still gives it the revision before.
func (h *History) OverwrittenAtLaunch(ctx context.Context, g Group, proof, instance string) (bool, error) {
	for _, e := range h.newest {
		if e.Kind != Launch || e.Revision.Is(g.Revision) || e.Created.Before(h.byID[proof].Created) {
			continue
		}
		if hit, err := h.tried(ctx, e, instance, false); hit || err != nil {
			return hit, err
		}
	}
	return false, nil
}

// Touched lists the instances on which a known deployment that has ended began an install.
func (h *History) Touched(ctx context.Context, id string) (touched []string, _ error) {
	results, err := h.Results(ctx, id)
	if results == nil {
		return nil, err
	}
	later := h.LaterInstalls()
	for instance := range results.Listed {
		begun := results.Passed[instance] || slices.Contains(results.Failed, instance)
		if !begun {
			if begun, err = later.cutShort(ctx, h.byID[id], instance); err != nil && !errors.Is(err, errTooLong) {
				return nil, err
			}
		}
		if begun || errors.Is(err, errTooLong) {
			touched = append(touched, instance)
		}
	}
	slices.Sort(touched)
	return touched, nil
}

// Reach is the instances that a group selects. It leaves out those that are on their way out, or on standby.
type Reach struct {
	InService []ec2instance.Machine
	// Launching are not in service yet, and Stopped are selected by their tags.
	Launching, Stopped []ec2instance.Machine
	// Shortfall is how many more its attached Auto Scaling groups want.
	Shortfall int
}

// Has reports whether an instance is any of them.
func (r Reach) Has(id string) bool {
	return slices.ContainsFunc(slices.Concat(r.InService, r.Launching, r.Stopped), func(m ec2instance.Machine) bool { return m.ID == id })
}

// Reach reads them. An instance that is selected by its tags goes by its own Auto Scaling group too.
func (c *Client) Reach(ctx context.Context, g Group) (r Reach, _ error) {
	selected, err := c.Instances(ctx, g)
	if err != nil {
		return r, err
	}
	names := slices.Clone(g.ScalingGroups)
	for _, m := range selected {
		if name := m.ScalingGroup(); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	groups, err := c.scaling.Groups(ctx, names...)
	lifecycles := map[string]asg.Lifecycle{}
	for _, group := range groups {
		r.Shortfall += group.Shortfall()
		for _, m := range group.Members {
			lifecycles[m.ID] = m.Lifecycle
		}
	}
	for _, m := range selected {
		switch lifecycle, member := lifecycles[m.ID]; {
		case lifecycle.Terminating(), !lifecycle.Counted() && !g.Matches(m.Tags):
		case lifecycle.Pending():
			r.Launching = append(r.Launching, m)
		case !m.Up() && !m.Gone():
			r.Stopped = append(r.Stopped, m)
		case lifecycle == asg.InService || !member:
			r.InService = append(r.InService, m)
		}
	}
	return r, err
}
