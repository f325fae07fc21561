package autoscaling

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

const (
	defaultPage = 50
	maxIDs      = 50
)

func paginate[T any](items []T, token string, size, maxSize int) ([]T, string, error) {
	if size < 0 || size > maxSize {
		return nil, "", invalid("MaxRecords must be between 1 and %d", maxSize)
	}
	page, next, ok := wire.Page(items, token, cmp.Or(size, defaultPage))
	if !ok {
		return nil, "", wire.Errorf("InvalidNextToken", "The token '%s' is invalid", token)
	}
	return page, next, nil
}

type instanceInfo struct {
	ID                   string `xml:"InstanceId"`
	AutoScalingGroupName string `xml:",omitempty"`
	InstanceType         string
	AvailabilityZone     string
	LifecycleState       State
	HealthStatus         string
	ProtectedFromScaleIn bool
	LaunchTemplate       *templateInfo
}

// info takes the words for health, which the two calls spell differently.
func (m *Member) info(healthy, unhealthy string) instanceInfo {
	i := m.Instance
	if i.State == ec2.Stopped && m.State.leaving() {
		healthy = unhealthy
	}
	return instanceInfo{
		ID: i.ID, InstanceType: i.Type, AvailabilityZone: i.Zone, LifecycleState: m.State, HealthStatus: healthy,
		ProtectedFromScaleIn: m.Protected, LaunchTemplate: m.templateInfo(),
	}
}

type groupsInput struct {
	AutoScalingGroupNames []string
	MaxRecords            int
	NextToken             string
}

type groupsOutput struct {
	Groups    []groupInfo `xml:"AutoScalingGroups>member"`
	NextToken string      `xml:",omitempty"`
}

type groupInfo struct {
	AutoScalingGroupName, AutoScalingGroupARN string
	MinSize, MaxSize, DesiredCapacity         int
	CreatedTime                               time.Time
	LaunchTemplate                            *templateInfo
	MixedInstancesPolicy                      *mixedInfo
	TargetGroups                              []string `xml:"TargetGroupARNs>member"`
	HealthCheckType                           string
	HealthCheckGracePeriod                    int
	NewInstancesProtectedFromScaleIn          bool
	VPCZoneIdentifier                         string         `xml:",omitempty"`
	Suspended                                 []processInfo  `xml:"SuspendedProcesses>member"`
	WarmPoolSize                              int            `xml:",omitempty"`
	WarmPool                                  *warmPoolInfo  `xml:"WarmPoolConfiguration"`
	Zones                                     []string       `xml:"AvailabilityZones>member"`
	Instances                                 []instanceInfo `xml:"Instances>member"`
	Tags                                      []tagInfo      `xml:"Tags>member"`
}

type warmPoolInfo struct{ MinSize int }

func (g *Group) warmPoolInfo() *warmPoolInfo {
	if g.WarmPool.Size == 0 {
		return nil
	}
	return &warmPoolInfo{g.WarmPool.Size}
}

type processInfo struct{ ProcessName Process }

type tagInfo struct {
	Key, Value        string
	PropagateAtLaunch bool
}

// ARN names the group.
func (g *Group) ARN() string {
	return world.ARN("autoscaling", "autoScalingGroup:00000000-0000-0000-0000-000000000000:autoScalingGroupName/"+g.Name)
}

func (s *Service) describeGroups(in groupsInput) (out groupsOutput, err error) {
	if len(in.AutoScalingGroupNames) > cmp.Or(in.MaxRecords, maxIDs) {
		return out, invalid("The number of group names may not exceed MaxRecords")
	}
	groups := slices.DeleteFunc(slices.Clone(s.groups), func(g *Group) bool {
		return len(in.AutoScalingGroupNames) > 0 && !slices.Contains(in.AutoScalingGroupNames, g.Name)
	})
	groups, out.NextToken, err = paginate(groups, in.NextToken, in.MaxRecords, 100)
	for _, g := range groups {
		info := groupInfo{
			AutoScalingGroupName: g.Name,
			AutoScalingGroupARN:  g.ARN(),
			MinSize:              g.Min, MaxSize: g.Max, DesiredCapacity: g.Desired,
			CreatedTime: g.created.UTC(), Zones: g.Zones,
			WarmPoolSize: g.count(State.warmed), WarmPool: g.warmPoolInfo(),
			NewInstancesProtectedFromScaleIn: g.ProtectNew,
			HealthCheckType:                  cmp.Or(g.HealthCheckType, "EC2"), HealthCheckGracePeriod: g.HealthCheckGracePeriod,
			VPCZoneIdentifier: strings.Join(g.Subnets.IDs(), ","),
		}
		info.LaunchTemplate, info.MixedInstancesPolicy = g.templateInfo()
		if g.TargetGroup != nil {
			info.TargetGroups = []string{g.TargetGroup.ARN}
		}
		for _, p := range g.SuspendedProcesses() {
			info.Suspended = append(info.Suspended, processInfo{p})
		}
		for _, m := range g.members {
			if !m.State.warmed() { // the pool is not part of the group's list
				info.Instances = append(info.Instances, m.info("Healthy", "Unhealthy"))
			}
		}
		for _, key := range slices.Sorted(maps.Keys(g.Template.Tags)) {
			info.Tags = append(info.Tags, tagInfo{key, g.Template.Tags[key], true})
		}
		out.Groups = append(out.Groups, info)
	}
	return out, err
}

type instancesInput struct {
	IDs        []string `query:"InstanceIds"`
	MaxRecords int
	NextToken  string
}

type instancesOutput struct {
	Instances []instanceInfo `xml:"AutoScalingInstances>member"`
	NextToken string         `xml:",omitempty"`
}

func (s *Service) describeInstances(in instancesInput) (out instancesOutput, err error) {
	if len(in.IDs) > maxIDs {
		return out, invalid("The number of instance ids that may be passed in is limited to %d", maxIDs)
	}
	var members []*Member
	for _, g := range s.groups {
		for _, m := range g.members {
			if len(in.IDs) == 0 || slices.Contains(in.IDs, m.Instance.ID) {
				members = append(members, m)
			}
		}
	}
	members, out.NextToken, err = paginate(members, in.NextToken, in.MaxRecords, maxIDs)
	for _, m := range members {
		info := m.info("HEALTHY", "UNHEALTHY")
		info.AutoScalingGroupName = m.Group.Name
		out.Instances = append(out.Instances, info)
	}
	return out, err
}

type hooksInput struct {
	AutoScalingGroupName string
	LifecycleHookNames   []string
}

type hooksOutput struct {
	Hooks []hookInfo `xml:"LifecycleHooks>member"`
}

type hookInfo struct {
	LifecycleHookName, AutoScalingGroupName string
	LifecycleTransition                     Transition
	HeartbeatTimeout, GlobalTimeout         int
	DefaultResult                           Result
	NotificationMetadata                    string `xml:",omitempty"`
}

func (s *Service) describeHooks(in hooksInput) (out hooksOutput, err error) {
	g, err := s.named(in.AutoScalingGroupName)
	if err != nil {
		return out, err
	}
	for _, h := range g.Hooks {
		if len(in.LifecycleHookNames) == 0 || slices.Contains(in.LifecycleHookNames, h.Name) {
			out.Hooks = append(out.Hooks, hookInfo{
				h.Name, g.Name, h.Transition, int(h.Timeout.Seconds()), int(h.globalTimeout().Seconds()), h.Default, h.Metadata,
			})
		}
	}
	return out, nil
}
