package autoscaling

import (
	"cmp"
	"reflect"
	"slices"

	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/wire"
)

// Next is what the group would launch now, and its template's version, if it has one.
func (g *Group) Next() (spec ec2.Spec, version int) {
	if g.LaunchTemplate == nil {
		return g.Template, 0
	}
	spec, version = g.LaunchTemplate.Version(cmp.Or(g.TemplateVersion, ec2.Default))
	spec.Tags = g.Template.Tags
	if len(g.Overrides) > 0 {
		spec.Type = g.Overrides[0].InstanceType
	}
	return spec, version
}

type launchInput struct {
	AutoScalingGroupName, ClientToken, RetryStrategy string
	RequestedCapacity                                int
	AvailabilityZones                                []string
	SubnetIDs                                        []string `query:"SubnetIds"`
}

type launchOutput struct {
	AutoScalingGroupName, ClientToken string
	Instances                         []launched    `xml:"Instances>member"`
	Errors                            []launchError `xml:"Errors>member"`
}

type launched struct {
	InstanceType, AvailabilityZone string
	IDs                            []string `xml:"InstanceIds>member"`
}

type launchError struct{ InstanceType, AvailabilityZone, ErrorCode, ErrorMessage string }

type launchCall struct {
	in  launchInput
	out launchOutput
}

func (s *Service) launchInstances(in launchInput) (out launchOutput, err error) {
	g, err := s.named(in.AutoScalingGroupName)
	if err != nil {
		return out, err
	}
	if before, ok := s.launchCalls[in.ClientToken]; ok {
		if !reflect.DeepEqual(before.in, in) {
			return out, wire.Errorf("IdempotentParameterMismatch", "The client token was used with other parameters")
		}
		return before.out, nil
	}
	zone, err := g.checkLaunch(in)
	if err != nil {
		return out, err
	}
	spec, _ := g.Next()
	out.AutoScalingGroupName, out.ClientToken = g.Name, in.ClientToken
	var ids []string
	for n := range in.RequestedCapacity {
		m := g.launch(n, zone, Pending, InService)
		if m == nil {
			out.Errors = []launchError{{spec.Type, zone, "InsufficientInstanceCapacity", noCapacity}}
			break
		}
		ids = append(ids, m.Instance.ID)
	}
	if len(ids) > 0 {
		out.Instances = []launched{{spec.Type, zone, ids}}
	}
	if s.Switches.LaunchKeepsDesired {
		g.unclaimed += len(ids)
		s.w.After(unclaimedTime, func() {
			g.unclaimed = 0
			g.reconcile()
		})
	} else {
		g.Desired += len(ids)
	}
	g.review()
	s.launchCalls[in.ClientToken] = launchCall{in, out}
	return out, nil
}

func (g *Group) checkLaunch(in launchInput) (zone string, err error) {
	zones := slices.Clone(in.AvailabilityZones)
	for _, id := range in.SubnetIDs {
		i := slices.Index(g.Subnets.IDs(), id)
		if i < 0 {
			return "", invalid("The subnet %s is not one of the group's", id)
		}
		zones = append(zones, g.Subnets[i].Zone)
	}
	if len(zones) == 0 {
		zones = g.Zones
	}
	switch spec, _ := g.Next(); {
	case in.ClientToken == "" || len(in.ClientToken) > 64 || in.RequestedCapacity < 1:
		return "", invalid("A ClientToken of at most 64 characters and a positive RequestedCapacity are required")
	case in.RetryStrategy != "" && in.RetryStrategy != "none":
		return "", wire.NotModelled("the retry strategy %q", in.RetryStrategy)
	case g.LaunchTemplate == nil || g.WarmPool.Size > 0:
		return "", wire.Errorf("UnsupportedOperation", "The group needs a launch template and may have no warm pool")
	case g.Overrides != nil || spec.Spot:
		return "", wire.NotModelled("launching mixed or Spot instances on request")
	case len(zones) != 1 || !slices.Contains(g.Zones, zones[0]):
		return "", invalid("Name exactly one of the group's zones or subnets")
	case g.Suspended(Launch):
		return "", invalid("The Launch process is suspended")
	case g.Desired+g.unclaimed+in.RequestedCapacity > g.Max:
		return "", invalid("The requested capacity would exceed the group's max size:%d", g.Max)
	}
	return zones[0], nil
}
