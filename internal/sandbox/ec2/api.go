package ec2

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
)

const (
	maxFilterValues = 200
	maxPage         = 1000
)

var stateCodes = map[State]int{Pending: 0, Running: 16, Terminated: 48, Stopped: 80}

type describeInput struct {
	IDs        []string `query:"InstanceId"`
	Filter     []filter
	MaxResults int
	NextToken  string
}

type filter struct {
	Name  string
	Value []string
}

// subjects returns what the filter's values are matched against, and whether it is modelled.
func (f filter) subjects(i *Instance) ([]string, bool) {
	key, byTag := strings.CutPrefix(f.Name, "tag:")
	value, tagged := i.Tags[key]
	switch {
	case byTag && tagged:
		return []string{value}, true
	case f.Name == "tag-key":
		return slices.Collect(maps.Keys(i.Tags)), true
	case f.Name == "instance-state-name":
		return []string{string(i.State)}, true
	}
	return nil, byTag || f.Name == "instance-id"
}

func (f filter) matches(i *Instance) bool {
	if f.Name == "instance-id" {
		return slices.Contains(f.Value, i.ID)
	}
	subjects, _ := f.subjects(i)
	return slices.ContainsFunc(subjects, func(subject string) bool {
		return slices.ContainsFunc(f.Value, func(pattern string) bool { return wire.Wildcard(pattern, subject) })
	})
}

type describeOutput struct {
	Reservations []reservation `xml:"reservationSet>item"`
	NextToken    string        `xml:"nextToken,omitempty"`
}

type reservation struct {
	ID         string    `xml:"instancesSet>item>instanceId"`
	AMI        string    `xml:"instancesSet>item>imageId"`
	Type       string    `xml:"instancesSet>item>instanceType"`
	LaunchTime time.Time `xml:"instancesSet>item>launchTime"`
	StateCode  int       `xml:"instancesSet>item>instanceState>code"`
	State      State     `xml:"instancesSet>item>instanceState>name"`
	Zone       string    `xml:"instancesSet>item>placement>availabilityZone"`
	Tags       []tag     `xml:"instancesSet>item>tagSet>item"`
	// A terminated instance has none.
	Interfaces []networkInterface `xml:"instancesSet>item>networkInterfaceSet>item"`
}

type networkInterface struct {
	DeviceIndex int       `xml:"attachment>deviceIndex"`
	AttachTime  time.Time `xml:"attachment>attachTime"`
}

type tag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

func (s *Service) describeInstances(in describeInput) (out describeOutput, err error) {
	if err := s.check(in); err != nil {
		return out, err
	}
	found := slices.DeleteFunc(s.visible(), func(i *Instance) bool {
		for _, f := range in.Filter {
			if !f.matches(i) {
				return true
			}
		}
		return len(in.IDs) > 0 && !slices.Contains(in.IDs, i.ID)
	})
	page, next, ok := wire.Page(found, in.NextToken, cmp.Or(in.MaxResults, maxPage))
	if !ok {
		return out, wire.Errorf("InvalidParameterValue", "Unable to parse pagination token")
	}
	out.NextToken = next
	for _, i := range page {
		r := reservation{
			ID: i.ID, AMI: i.AMI, Type: i.Type, Zone: i.Zone, State: i.State, StateCode: stateCodes[i.State],
			LaunchTime: i.LaunchTime.UTC().Truncate(time.Second),
		}
		if i.State != Terminated {
			r.Interfaces = []networkInterface{{AttachTime: i.Created.UTC().Truncate(time.Second)}}
		}
		for _, key := range slices.Sorted(maps.Keys(i.Tags)) {
			r.Tags = append(r.Tags, tag{key, i.Tags[key]})
		}
		out.Reservations = append(out.Reservations, r)
	}
	return out, nil
}

// visible returns the instances as DescribeInstances shows them.
func (s *Service) visible() []*Instance {
	all := slices.Clone(s.instances)
	for n, i := range all {
		if len(i.tagged) > 0 {
			lagging := *i
			lagging.Tags = i.TagsAsOf(s.w.Now().Add(-s.Switches.TagLag))
			all[n] = &lagging
		}
	}
	return all
}

func (s *Service) check(in describeInput) error {
	values := 0
	for _, f := range in.Filter {
		if _, modelled := f.subjects(&Instance{}); !modelled {
			return wire.NotModelled("the filter %q", f.Name)
		}
		values += len(f.Value)
	}
	switch {
	case values > maxFilterValues:
		return wire.Errorf("FilterLimitExceeded", "The maximum number of filter values specified on a single call is %d", maxFilterValues)
	case in.MaxResults != 0 && len(in.IDs) > 0:
		return wire.Errorf("InvalidParameterCombination", "The parameter instancesSet cannot be used with the parameter maxResults")
	case in.MaxResults != 0 && (in.MaxResults < 5 || in.MaxResults > maxPage):
		return wire.Errorf("InvalidParameterValue", "maxResults must be between 5 and %d", maxPage)
	}
	for _, id := range in.IDs {
		if s.byID[id] == nil {
			return wire.Errorf("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
	}
	return nil
}
