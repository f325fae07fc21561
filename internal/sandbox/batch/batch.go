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

// Switches choose between behaviours that AWS does not document.
type Switches struct {
	// StaleReads shows a resource as it was until its update is over.
	StaleReads bool
	// WritesOverlap accepts a write to a resource that is being updated.
	WritesOverlap bool
	// NameLingers keeps a name taken for as long as it is listed as DELETED.
	NameLingers bool
	// LatePlacement lets a job start on an environment just after it is disabled.
	LatePlacement bool
	// DetachLosesJobs fails the jobs that a queue runs on an environment that it drops.
	DetachLosesJobs bool
	// DeleteKillsJobs deletes an environment that has jobs, instead of refusing.
	DeleteKillsJobs bool
}

const (
	changeTime = time.Minute
	lingerTime = 3 * time.Minute
	quota      = 50
	pageSize   = 100

	enabled, disabled                   = "ENABLED", "DISABLED"
	creating, updating, deleting        = "CREATING", "UPDATING", "DELETING"
	valid, invalid, deleted             = "VALID", "INVALID", "DELETED"
	environmentKind, queueKind, jobKind = "compute-environment/", "job-queue/", "job/"
)

type object = map[string]any

// Service is Batch.
type Service struct {
	wire.JSON
	Switches Switches
	// BadRoles are accepted, and then turn an environment INVALID.
	BadRoles []string
	// NeverJoins gives AMIs whose instances never join their cluster, each with how
	// long jobs wait before Batch calls the environment INVALID.
	NeverJoins map[string]time.Duration
	// Jobs are all that were accepted, and Refused counts the others.
	Jobs    []*Job
	Refused int
	// Outages names a queue each time that it is left with no enabled, valid environment.
	Outages []string

	w            *world.World
	environments []*Environment
	queues       []*Queue
	definitions  map[string]Definition
	waiting      []*Job
}

// New returns a Batch with nothing in it.
func New(w *world.World) *Service {
	s := &Service{w: w, NeverJoins: map[string]time.Duration{}, definitions: map[string]Definition{}}
	s.Version = "1.1"
	s.Operations = map[string]wire.JSONOperation{
		"CreateComputeEnvironment":    wire.Op(s.createEnvironment),
		"DescribeComputeEnvironments": wire.Op(s.describeEnvironments),
		"UpdateComputeEnvironment":    wire.Op(s.updateEnvironment),
		"DeleteComputeEnvironment":    wire.Op(s.deleteEnvironment),
		"TagResource":                 wire.OpWithRequest(s.tag),
		"CreateJobQueue":              wire.Op(s.createQueue),
		"DescribeJobQueues":           wire.Op(s.describeQueues),
		"UpdateJobQueue":              wire.Op(s.updateQueue),
		"DeleteJobQueue":              wire.Op(s.deleteQueue),
		"DescribeJobDefinitions":      wire.Op(s.describeDefinitions),
		"SubmitJob":                   wire.Op(s.submitJob),
		"DescribeJobs":                wire.Op(s.describeJobs),
		"ListJobs":                    wire.Op(s.listJobs),
	}
	return s
}

// Operation implements wire.Service.
func (s *Service) Operation(r *wire.Request) string {
	path := strings.TrimPrefix(r.HTTP.URL.Path, "/v1/")
	if strings.HasPrefix(path, "tags/") && r.HTTP.Method == http.MethodPost {
		return "TagResource"
	}
	for name := range s.Operations {
		if strings.EqualFold(name, path) {
			return name
		}
	}
	return ""
}

// Serve implements wire.Service.
func (s *Service) Serve(r *wire.Request) (wire.Response, error) {
	operation := s.Operations[s.Operation(r)]
	if operation == nil {
		return wire.Response{}, wire.NotModelled("the request %s %s", r.HTTP.Method, r.HTTP.URL.Path)
	}
	out, err := operation(r)
	if err != nil {
		return wire.Response{}, err
	}
	body, err := json.Marshal(out)
	return wire.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, err
}

// Refuse implements wire.Service.
func (s *Service) Refuse(e *wire.Error) wire.Response {
	reply := s.JSON.Refuse(e)
	reply.Header.Set("X-Amzn-Errortype", e.Code)
	return reply
}

func refuse(format string, args ...any) *wire.Error {
	return wire.Errorf("ClientException", format, args...)
}

// resource is the life that environments and queues have in common.
type resource struct {
	Name, ARN, State, Status, Reason string
	Tags                             map[string]string

	next     *world.Timer
	stale    object
	unlisted bool
}

func (r *resource) base() *resource { return r }

type listed interface {
	base() *resource
	describe() object
}

// find takes a name or an ARN, and passes over what is deleted.
func find[T listed](all []T, name string) (none T) {
	for _, item := range all {
		if r := item.base(); r.Status != deleted && (r.Name == name || r.ARN == name) {
			return item
		}
	}
	return none
}

func live[T listed](all []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return item.base().Status == deleted })
}

func claim[T listed](s *Service, all []T, kind, name string) (resource, error) {
	if name == "" || len(name) > 128 || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return resource{}, refuse("The name should match a valid pattern.")
	}
	if len(live(all)) >= quota {
		return resource{}, refuse("The maximum of %d has been reached.", quota)
	}
	for _, item := range all {
		if r := item.base(); r.Name == name && !r.unlisted {
			if r.Status != deleted || s.Switches.NameLingers {
				return resource{}, &wire.Error{Status: http.StatusConflict, Code: "ClientException", Message: "Object already exists"}
			}
			r.unlisted = true
		}
	}
	return resource{Name: name, ARN: world.ARN("batch", kind+name), State: enabled, Tags: map[string]string{}}, nil
}

type paging struct {
	MaxResults int
	NextToken  string
}

func page(member string, items []object, p paging) (object, error) {
	if p.MaxResults == 0 {
		p.MaxResults = pageSize
	}
	cut, next, ok := wire.Page(items, p.NextToken, p.MaxResults)
	if !ok {
		return nil, refuse("Invalid token.")
	}
	out := object{member: append([]object{}, cut...)}
	if next != "" {
		out["nextToken"] = next
	}
	return out, nil
}

func describe[T listed](all []T, names []string) (found []object) {
	for _, item := range all {
		switch r := item.base(); {
		case r.unlisted, len(names) > 0 && !slices.Contains(names, r.Name) && !slices.Contains(names, r.ARN):
		case r.stale != nil:
			found = append(found, r.stale)
		default:
			found = append(found, item.describe())
		}
	}
	return found
}

func (s *Service) writable(r *resource) error {
	if r.Status == creating || r.Status == deleting || r.Status == updating && !s.Switches.WritesOverlap {
		return refuse("Cannot update, resource is being modified.")
	}
	return nil
}

// begin starts a change. It must come before the change is applied.
func (s *Service) begin(item listed, status string, ended func()) {
	r := item.base()
	if r.next != nil {
		r.next.Stop()
	}
	if status == updating && s.Switches.StaleReads && r.stale == nil {
		r.stale = item.describe()
	}
	r.Status = status
	r.next = s.w.Work(changeTime, func() {
		r.Status, r.stale = valid, nil
		if status == deleting {
			r.Status = deleted
			s.w.Work(lingerTime, func() { r.unlisted = true })
		}
		ended()
		s.w.Notef("%s is %s and %s", r.ARN, r.State, r.Status)
		s.schedule()
	})
}
