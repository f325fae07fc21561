package hostpool

import (
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
)

// Host is an instance and its place in the cluster.
type Host struct {
	Instance string `json:"instance"`
	// ARN is "" for an instance that never joined.
	ARN string `json:"arn,omitempty"`
}

// HostOf is for one that has joined.
func HostOf(h ecscluster.Host) Host { return Host{h.Instance, h.ARN} }

// Instances lists their ids.
func Instances(hs []Host) (ids []string) {
	for _, h := range hs {
		ids = append(ids, h.Instance)
	}
	return ids
}

// ARNs leaves out those that never joined.
func ARNs(hs []Host) (all []string) {
	for _, h := range hs {
		if h.ARN != "" {
			all = append(all, h.ARN)
		}
	}
	return all
}

// Live reports whether an instance counts towards the group's capacity.
func Live(g asg.Group, id string) bool {
	m, _ := g.Member(id)
	return m.Lifecycle.Counted()
}

// Among keeps the hosts of some instances.
func Among(all []ecscluster.Host, ids []string) []ecscluster.Host {
	return slices.DeleteFunc(slices.Clone(all), func(h ecscluster.Host) bool { return !slices.Contains(ids, h.Instance) })
}

// InStatus keeps the hosts that have a status.
func InStatus(all []ecscluster.Host, status ecscluster.Status) []ecscluster.Host {
	return slices.DeleteFunc(slices.Clone(all), func(h ecscluster.Host) bool { return h.Status != status })
}

func idsOf(all []ecscluster.Host) (ids []string) {
	for _, h := range all {
		ids = append(ids, h.Instance)
	}
	return ids
}
