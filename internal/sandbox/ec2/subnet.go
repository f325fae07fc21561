package ec2

import (
	"slices"

	"rollcall/internal/sandbox/wire"
)

// Subnet is a network in one zone.
type Subnet struct {
	ID   string `xml:"subnetId"`
	Zone string `xml:"availabilityZone"`
}

// Subnets is a list of them.
type Subnets []Subnet

// IDs lists the subnets' ids.
func (list Subnets) IDs() (ids []string) {
	for _, n := range list {
		ids = append(ids, n.ID)
	}
	return ids
}

// Zones lists the subnets' zones, each once.
func (list Subnets) Zones() (zones []string) {
	for _, n := range list {
		if !slices.Contains(zones, n.Zone) {
			zones = append(zones, n.Zone)
		}
	}
	return zones
}

// CreateSubnet adds a subnet.
func (s *Service) CreateSubnet(zone string) Subnet {
	return s.AddSubnet(Subnet{"subnet-0" + s.w.Hex(16), zone})
}

// AddSubnet adds one that has its id already.
func (s *Service) AddSubnet(n Subnet) Subnet {
	s.subnets = append(s.subnets, n)
	return n
}

// Subnet finds one by its id.
func (s *Service) Subnet(id string) (_ Subnet, found bool) {
	if i := slices.Index(s.subnets.IDs(), id); i >= 0 {
		return s.subnets[i], true
	}
	return Subnet{}, false
}

type subnetsInput struct {
	IDs []string `query:"SubnetId"`
}

type subnetsOutput struct {
	Subnets Subnets `xml:"subnetSet>item"`
}

func (s *Service) describeSubnets(in subnetsInput) (out subnetsOutput, err error) {
	for _, id := range in.IDs {
		if _, found := s.Subnet(id); !found {
			return out, wire.Errorf("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", id)
		}
	}
	out.Subnets = slices.DeleteFunc(slices.Clone(s.subnets), func(n Subnet) bool { return len(in.IDs) > 0 && !slices.Contains(in.IDs, n.ID) })
	return out, nil
}
