package ecs

import (
	"cmp"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

const (
	smallBatch = 10
	largeBatch = 100
)

func (s *Service) operations() map[string]wire.JSONOperation {
	return map[string]wire.JSONOperation{
		"DescribeContainerInstances":    wire.Op(s.describeHosts),
		"ListClusters":                  wire.Op(s.listClusters),
		"ListContainerInstances":        wire.Op(s.listHosts),
		"UpdateContainerInstancesState": wire.Op(s.updateHosts),
		"ListTasks":                     wire.Op(s.listTasks),
		"DescribeTasks":                 wire.Op(s.describeTasks),
		"GetTaskProtection":             wire.Op(s.getProtection),
		"RunTask":                       wire.Op(s.runTask),
		"StopTask":                      wire.Op(s.stopTask),
		"DescribeServices":              wire.Op(s.describeServices),
		"ListServices":                  wire.Op(s.listServices),
		"DeleteService":                 wire.Op(s.deleteService),
		"CreateService":                 wire.Op(s.createService),
		"UpdateService":                 wire.Op(s.updateService),
		"ListServiceDeployments":        wire.Op(s.listReleases),
		"StopServiceDeployment":         wire.Op(s.stopRelease),
		"DescribeTaskDefinition":        wire.Op(s.describeDefinition),
		"RegisterTaskDefinition":        wire.Op(s.registerDocument),
		"DeregisterTaskDefinition":      wire.Op(s.deregisterDefinition),
		"PutAttributes":                 wire.Op(s.putAttributes),
		"DeleteAttributes":              wire.Op(s.deleteAttributes),
		"DescribeCapacityProviders":     wire.Op(s.describeProviders),
	}
}

// quota is a token bucket that the whole account shares, across several calls.
type quota struct {
	name      string
	burst     int
	perSecond float64
}

var (
	resourceReads  = quota{"cluster resource read", 100, 20}
	resourceWrites = quota{"cluster resource modify", 100, 40}

	quotas = map[string]quota{
		"DescribeContainerInstances":    resourceReads,
		"ListContainerInstances":        resourceReads,
		"ListTasks":                     resourceReads,
		"DescribeTasks":                 resourceReads,
		"UpdateContainerInstancesState": resourceWrites,
		"StopTask":                      resourceWrites,
		"DescribeServices":              {"service read", 100, 20},
		"ListServices":                  {"service read", 100, 20},
		"GetTaskProtection":             {"task protection", 200, 80},
		"PutAttributes":                 resourceWrites,
		"DeleteAttributes":              resourceWrites,
		"UpdateService":                 {"service modify", 50, 5},
		"RegisterTaskDefinition":        {"task definition modify", 20, 1},
	}
)

// Serve implements wire.Service.
func (s *Service) Serve(r *wire.Request) (wire.Response, error) {
	q := quotas[s.Operation(r)]
	if s.buckets[q] == nil {
		s.buckets[q] = &world.Bucket{}
	}
	if !s.buckets[q].Take(s.w.Now(), q.perSecond, q.burst) {
		return wire.Response{}, s.Throttled()
	}
	return s.JSON.Serve(r)
}

type failure struct {
	ARN    string `json:"arn"`
	Reason string `json:"reason"`
	Detail string `json:"detail,omitempty"`
}

func (c *Cluster) missing(kind, name string) failure {
	return failure{ARN: c.arn(kind, c.id(kind, name)), Reason: "MISSING"}
}

func (s *Service) named(cluster string) (*Cluster, error) {
	if c := s.Cluster(cmp.Or(cluster, "default")); c != nil {
		return c, nil
	}
	return nil, wire.Errorf("ClusterNotFoundException", "Cluster not found.")
}

// batch checks the size of a batch call, and finds its cluster.
func (s *Service) batch(cluster, member string, names []string, limit int) (*Cluster, error) {
	switch {
	case len(names) == 0:
		return nil, invalid("%s cannot be empty.", member)
	case len(names) > limit:
		return nil, invalid("%s can have at most %d items.", member, limit)
	}
	return s.named(cluster)
}

type paging struct {
	MaxResults *int
	NextToken  string
}

func (p paging) cut(arns []string) (page []string, next string, err error) {
	size := largeBatch
	if p.MaxResults != nil {
		size = *p.MaxResults
	}
	if size < 1 || size > largeBatch {
		return nil, "", invalid("maxResults must be between 1 and %d.", largeBatch)
	}
	page, next, ok := wire.Page(arns, p.NextToken, size)
	if !ok {
		return nil, "", invalid("Invalid token.")
	}
	return append([]string{}, page...), next, nil
}
