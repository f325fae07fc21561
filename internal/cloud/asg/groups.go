// Package asg is what rollcall knows about Auto Scaling groups.
package asg

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Client calls Auto Scaling.
type Client struct{ api *autoscaling.Client }

// New makes no call.
func New(cfg aws.Config) *Client { return &Client{autoscaling.NewFromConfig(cfg)} }

// Lifecycle is an instance's state in its group. AWS keeps adding to the list.
type Lifecycle string

// The states that rollcall tells apart.
const (
	InService   Lifecycle = "InService"
	PendingWait Lifecycle = "Pending:Wait"
	Standby     Lifecycle = "Standby"
	// Retained lasts until someone terminates the instance again.
	Retained Lifecycle = "Terminating:Retained"
)

// Pending reports whether the instance is on its way into service.
func (l Lifecycle) Pending() bool { return strings.HasPrefix(string(l), "Pending") }

// Warm reports whether the instance is in the warm pool, or on its way in or out.
func (l Lifecycle) Warm() bool { return strings.HasPrefix(string(l), "Warmed:") }

// Warming reports whether the instance is on its way into the warm pool.
func (l Lifecycle) Warming() bool { return strings.HasPrefix(string(l), "Warmed:Pending") }

// Terminating reports whether the instance is on its way out.
func (l Lifecycle) Terminating() bool { return strings.HasPrefix(string(l), "Terminating") }

// Counted reports whether the instance counts towards desired capacity.
func (l Lifecycle) Counted() bool { return l == InService || l.Pending() }

// Member is an instance in a group.
type Member struct {
	ID        string
	Lifecycle Lifecycle
	// Weight is its share of capacity: 1, unless the group weights its types.
	Weight     int
	Type, Zone string
	// Template is what it was launched from.
	Template  Template
	Protected bool
}

// Template names a launch template version or, in an older group, only a launch
// configuration.
type Template struct {
	ID            string `json:"id"`
	Version       string `json:"version"`
	Configuration string `json:"-"`
}

func newTemplate(spec *types.LaunchTemplateSpecification, configuration *string) Template {
	if spec == nil {
		return Template{Configuration: aws.ToString(configuration)}
	}
	return Template{ID: aws.ToString(spec.LaunchTemplateId), Version: aws.ToString(spec.Version)}
}

// Group is an Auto Scaling group.
type Group struct {
	Name              string
	Min, Max, Desired int
	Members           []Member
	Deleting          bool

	Zones, Subnets []string
	Suspended      []string
	// Template's version may be $Latest or $Default.
	Template Template
	// Mixed says that it has a mixed instances policy, and Overrides lists the
	// types that this names.
	Mixed     bool
	Overrides []string
	// Weighted says that the policy weights those types, and OwnTemplates that it gives some a template of their own.
	Weighted, OwnTemplates bool
	TargetGroups           []string
	// BalancerHealth says that it replaces instances that fail a load balancer's
	// check, once Grace has passed since their launch.
	BalancerHealth bool
	Grace          time.Duration
	WarmPool       bool

	policy *types.MixedInstancesPolicy
}

// Member returns an instance's membership, and whether it has one.
func (g Group) Member(id string) (Member, bool) {
	if i := slices.IndexFunc(g.Members, func(m Member) bool { return m.ID == id }); i >= 0 {
		return g.Members[i], true
	}
	return Member{}, false
}

// Live lists the members that count towards desired capacity.
func (g Group) Live() []Member {
	return slices.DeleteFunc(slices.Clone(g.Members), func(m Member) bool { return !m.Lifecycle.Counted() })
}

// Outdated reports whether a member is not of a version, or is of a type that the group has dropped.
func (g Group) Outdated(m Member, current Template) bool {
	return m.Template != current || len(g.Overrides) > 0 && !slices.Contains(g.Overrides, m.Type)
}

// Shortfall is the desired capacity that has not been launched yet.
func (g Group) Shortfall() int {
	missing := g.Desired
	for _, m := range g.Members {
		if m.Lifecycle.Counted() {
			missing -= m.Weight
		}
	}
	if g.Deleting {
		return 0
	}
	return max(missing, 0)
}

// Groups describes the named groups, leaving out those that do not exist.
func (c *Client) Groups(ctx context.Context, names ...string) ([]Group, error) {
	var groups []Group
	// With no names there is no chunk, and so no call that would list every group.
	for chunk := range slices.Chunk(names, 50) {
		pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(c.api,
			&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: chunk})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			for _, g := range page.AutoScalingGroups {
				groups = append(groups, newGroup(g))
			}
		}
	}
	return groups, nil
}

func newGroup(in types.AutoScalingGroup) Group {
	g := Group{
		Name: aws.ToString(in.AutoScalingGroupName), Desired: int(aws.ToInt32(in.DesiredCapacity)), Deleting: aws.ToString(in.Status) != "",
	}
	g.Min, g.Max, g.Zones = int(aws.ToInt32(in.MinSize)), int(aws.ToInt32(in.MaxSize)), in.AvailabilityZones
	g.BalancerHealth = strings.Contains(aws.ToString(in.HealthCheckType), "ELB")
	g.Grace = time.Duration(aws.ToInt32(in.HealthCheckGracePeriod)) * time.Second
	g.Subnets = strings.FieldsFunc(aws.ToString(in.VPCZoneIdentifier), func(r rune) bool { return r == ',' || r == ' ' })
	g.Template, g.WarmPool = newTemplate(in.LaunchTemplate, in.LaunchConfigurationName), in.WarmPoolConfiguration != nil
	if mixed := in.MixedInstancesPolicy; mixed != nil && mixed.LaunchTemplate != nil {
		g.policy = mixed
		g.Mixed, g.Template = true, newTemplate(mixed.LaunchTemplate.LaunchTemplateSpecification, nil)
		for _, o := range mixed.LaunchTemplate.Overrides {
			g.Weighted = g.Weighted || cmp.Or(aws.ToString(o.WeightedCapacity), "1") != "1"
			g.OwnTemplates = g.OwnTemplates || o.LaunchTemplateSpecification != nil || o.ImageId != nil
			if o.InstanceType != nil {
				g.Overrides = append(g.Overrides, *o.InstanceType)
			}
		}
	}
	g.TargetGroups, g.Weighted = in.TargetGroupARNs, g.Weighted || cmp.Or(aws.ToString(in.DesiredCapacityType), "units") != "units"
	for _, p := range in.SuspendedProcesses {
		g.Suspended = append(g.Suspended, aws.ToString(p.ProcessName))
	}
	for _, i := range in.Instances {
		// One that cannot be read comes out as 0, which neither counts as capacity nor passes for unweighted.
		weight, _ := strconv.Atoi(cmp.Or(aws.ToString(i.WeightedCapacity), "1"))
		g.Members = append(g.Members, Member{
			ID: aws.ToString(i.InstanceId), Lifecycle: Lifecycle(i.LifecycleState), Weight: weight,
			Type: aws.ToString(i.InstanceType), Zone: aws.ToString(i.AvailabilityZone),
			Template: newTemplate(i.LaunchTemplate, i.LaunchConfigurationName), Protected: aws.ToBool(i.ProtectedFromScaleIn),
		})
	}
	return g
}
