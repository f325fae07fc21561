package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
)

// Outdated is an Auto Scaling group that has hosts which are not what it would launch now.
type Outdated struct {
	ScalingGroup string   `json:"asg"`
	Instances    []string `json:"instances"`
	// Of is how many hosts it has in all.
	Of int `json:"of"`
	// Version and AMI are what it would launch.
	Version string `json:"launch_template_version"`
	AMI     string `json:"ami"`
}

// outdated is what was last found, and when.
type outdated struct {
	groups []Outdated
	err    error
	asked  time.Time
}

// readOutdated covers the group that the query names, even if it has no daemon.
func (r *Reader) readOutdated(ctx context.Context, report Report, q Query, now time.Time) outdated {
	if now.Sub(r.outdated.asked) < askEC2AgainAfter {
		return r.outdated
	}
	names := []string{q.ScalingGroup}
	for _, f := range report.Fleets {
		for _, n := range f.Nodes {
			names = append(names, n.ScalingGroup)
		}
	}
	slices.Sort(names)
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	groups, err := asg.New(r.aws).Groups(ctx, slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })...)
	r.outdated = outdated{err: err, asked: now}
	for _, g := range groups {
		found, err := outdatedIn(ctx, ec2instance.New(r.aws), g)
		if r.outdated.err = cmp.Or(r.outdated.err, err); err == nil && found.Instances != nil {
			r.outdated.groups = append(r.outdated.groups, found)
		}
	}
	return r.outdated
}

func outdatedIn(ctx context.Context, ec2 *ec2instance.Client, g asg.Group) (Outdated, error) {
	template := ec2instance.Template{ID: g.Template.ID, Version: g.Template.Version}
	launch, err := ec2.Launch(ctx, template)
	var machines map[string]ec2instance.Machine
	if launch.Indirect() {
		var ids []string
		for _, m := range g.Live() {
			ids = append(ids, m.ID)
		}
		if launch, err = ec2.Resolved(ctx, template); err == nil {
			machines, err = ec2.Describe(ctx, ids)
		}
	}
	found, current := Outdated{ScalingGroup: g.Name, Of: len(g.Live()), Version: launch.Version, AMI: launch.AMI}, g.Template
	current.Version = launch.Version
	for _, m := range g.Live() {
		if g.Template.ID != "" && (g.Outdated(m, current) || cmp.Or(machines[m.ID].AMI, launch.AMI) != launch.AMI) {
			found.Instances = append(found.Instances, m.ID)
		}
	}
	return found, err
}
