package batch

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"rollcall/internal/sandbox/wire"
)

// Resource is what environments and queues have in common.
type Resource struct {
	Name, ARN     string
	State, Status string
	Tags          map[string]string

	unlisted bool
	stale    document
	changes  int
}

func (r *Resource) is(name string) bool { return !r.unlisted && (name == r.Name || name == r.ARN) }

// shown gives what a read that asks for these names sees, which may be nothing.
func (r *Resource) shown(names []string, present func() document) []document {
	if r.unlisted || len(names) > 0 && !slices.ContainsFunc(names, r.is) {
		return nil
	}
	if stale := r.stale; stale != nil {
		r.stale = nil
		return []document{stale}
	}
	return []document{present()}
}

var validName = regexp.MustCompile(`^[\w-]{1,128}$`)

// admit checks a new resource against all others of its kind.
func (s *Service) admit(r *Resource, others []*Resource) error {
	others = slices.DeleteFunc(slices.Clone(others), func(o *Resource) bool {
		return o.unlisted || o.Status == Deleted && !s.Switches.NameHeldWhileListed
	})
	switch {
	case !validName.MatchString(r.Name):
		return refuse("The name must be up to 128 letters, digits, hyphens and underscores")
	case slices.ContainsFunc(others, func(o *Resource) bool { return o.Name == r.Name }):
		return wire.Refusal(http.StatusConflict, "ClientException", "Object already exists")
	case len(others) >= quota:
		return refuse("The limit of %d has been reached", quota)
	}
	return checkTags(r.Tags)
}

func checkTags(tags map[string]string) error {
	for key := range tags {
		if strings.HasPrefix(key, "aws:") {
			return refuse("Tag keys cannot start with aws:")
		}
	}
	return nil
}

func (s *Service) writable(r *Resource) error {
	if r.Status == Valid || r.Status == Invalid || r.Status == Updating && s.Switches.WritesWhileUpdating {
		return nil
	}
	return refuse("Cannot update, resource is being modified")
}

// change passes a resource through one status to another. A later change overtakes it.
func (s *Service) change(r *Resource, through, to string) {
	r.Status = through
	r.changes++
	mine := r.changes
	s.w.Work(changeTime, func() {
		if r.changes != mine {
			return
		}
		r.Status = to
		if to == Deleted {
			s.w.Work(lingerTime, func() { r.unlisted = true })
		}
		s.w.Notef("batch: %s is %s and %s", r.Name, r.State, r.Status)
		s.schedule()
	})
}

func (s *Service) retag(r *wire.Request, in struct{ Tags map[string]string }) (document, error) {
	arn := strings.TrimPrefix(r.HTTP.URL.Path, tagsPath)
	e := s.Environment(arn)
	if e == nil || e.ARN != arn {
		return nil, refuse("%s does not exist", arn)
	}
	if err := checkTags(in.Tags); err != nil {
		return nil, err
	}
	maps.Copy(e.Tags, in.Tags)
	for _, key := range r.HTTP.URL.Query()["tagKeys"] {
		delete(e.Tags, key)
	}
	return document{}, nil
}
