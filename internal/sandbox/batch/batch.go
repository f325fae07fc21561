// Package batch is the sandbox's AWS Batch. Methods assume that the world is held.
package batch

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// The states and statuses of environments and queues.
const (
	Enabled  = "ENABLED"
	Disabled = "DISABLED"

	Creating = "CREATING"
	Updating = "UPDATING"
	Valid    = "VALID"
	Invalid  = "INVALID"
	Deleting = "DELETING"
	Deleted  = "DELETED"
)

const (
	quota      = 50
	changeTime = 20 * time.Second
	lingerTime = 2 * time.Minute
	tagsPath   = "/v1/tags/"
)

// Switches choose between behaviours that AWS does not document.
type Switches struct {
	// StaleFirstRead makes the first read after an update show what was there before.
	StaleFirstRead bool
	// WritesWhileUpdating accepts an update during another.
	WritesWhileUpdating bool
	// NameHeldWhileListed keeps a name taken for as long as it is listed as DELETED.
	NameHeldWhileListed bool
	// DetachLosesJobs fails a queue's jobs on an environment that is taken out of it.
	DetachLosesJobs bool
	// DeleteKillsJobs lets an environment be deleted with jobs on it.
	DeleteKillsJobs bool
	// NoLatePlacement stops jobs landing on an environment just after it is disabled.
	NoLatePlacement bool
	// RefusesMixedQueue keeps environments of two architectures out of one queue.
	RefusesMixedQueue bool
}

// Service is Batch.
type Service struct {
	// TemplateAMI gives the image that a launch template names.
	TemplateAMI func(name string) string
	wire.JSON
	Switches Switches
	// BadRoles turn an environment that is created with one INVALID.
	BadRoles map[string]bool
	// NeverJoins holds the AMIs whose instances never join their cluster.
	NeverJoins map[string]bool
	// Definitions gives how much of AWS's time each job definition's jobs run for.
	Definitions map[string]Definition
	// Outages records each time that a queue was disabled, or lost its last able environment.
	Outages []string

	w            *world.World
	environments []*Environment
	queues       []*Queue
	jobs         []*Job
}

// New returns an empty Batch.
func New(w *world.World) *Service {
	s := &Service{w: w, BadRoles: map[string]bool{}, NeverJoins: map[string]bool{}, Definitions: map[string]Definition{}}
	s.JSON = wire.JSON{Version: "1.1", Operations: map[string]wire.JSONOperation{
		"CreateComputeEnvironment":    wire.Op(s.createEnvironment),
		"DescribeComputeEnvironments": wire.Op(s.describeEnvironments),
		"UpdateComputeEnvironment":    wire.Op(s.updateEnvironment),
		"DeleteComputeEnvironment":    wire.Op(s.deleteEnvironment),
		"CreateJobQueue":              wire.Op(s.createQueue),
		"DescribeJobQueues":           wire.Op(s.describeQueues),
		"UpdateJobQueue":              wire.Op(s.updateQueue),
		"DeleteJobQueue":              wire.Op(s.deleteQueue),
		"DescribeJobDefinitions":      wire.Op(s.describeDefinitions),
		"SubmitJob":                   wire.Op(s.submitJob),
		"DescribeJobs":                wire.Op(s.describeJobs),
		"ListJobs":                    wire.Op(s.listJobs),
		"TerminateJob":                wire.Op(s.terminateJob),
		"TagResource":                 wire.OpWithRequest(s.retag),
		"UntagResource":               wire.OpWithRequest(s.retag),
	}}
	return s
}

// Operation implements wire.Service. Batch names an operation in the path, in lower case.
func (s *Service) Operation(r *wire.Request) string {
	path := r.HTTP.URL.Path
	if strings.HasPrefix(path, tagsPath) {
		return map[string]string{
			http.MethodPost: "TagResource", http.MethodDelete: "UntagResource", http.MethodGet: "ListTagsForResource",
		}[r.HTTP.Method]
	}
	for name := range s.Operations {
		if path == "/v1/"+strings.ToLower(name) {
			return name
		}
	}
	return path
}

// Serve implements wire.Service.
func (s *Service) Serve(r *wire.Request) (wire.Response, error) {
	operation, ok := s.Operations[s.Operation(r)]
	if !ok {
		return wire.Response{}, wire.NotModelled("the operation %q", s.Operation(r))
	}
	out, err := operation(r)
	if err != nil {
		return wire.Response{}, err
	}
	body, err := json.Marshal(out)
	return wire.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, err
}

// Throttled implements wire.Service.
func (*Service) Throttled() *wire.Error {
	return wire.Refusal(http.StatusTooManyRequests, "TooManyRequestsException", "Too Many Requests")
}

func refuse(format string, args ...any) error { return wire.Errorf("ClientException", format, args...) }

func lastPart(arn string) string { return arn[strings.LastIndexByte(arn, '/')+1:] }

func find[T any](items []*T, is func(*T) bool) *T {
	if i := slices.IndexFunc(items, is); i >= 0 {
		return items[i]
	}
	return nil
}

// document is a JSON object whose members are kept as they came.
type document map[string]any

type paging struct {
	MaxResults int
	NextToken  string
}

// page is a reply that holds one page of items under the member's name.
func page[T any](member string, items []T, p paging) (document, error) {
	if p.MaxResults <= 0 {
		p.MaxResults = 100
	}
	cut, next, ok := wire.Page(items, p.NextToken, p.MaxResults)
	if !ok {
		return nil, refuse("Invalid nextToken")
	}
	out := document{member: append([]T{}, cut...)}
	if next != "" {
		out["nextToken"] = next
	}
	return out, nil
}
