// Package imds is each sandbox instance's metadata service, version 2 only.
// Methods assume that the world is held.
package imds

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

const (
	tokenHeader = "X-Aws-Ec2-Metadata-Token"
	ttlHeader   = tokenHeader + "-Ttl-Seconds"
	maxTTL      = 21600
)

// Switches choose between behaviours that AWS does not document.
type Switches struct {
	// NoMaintenanceIs404 answers 404 rather than an empty list.
	NoMaintenanceIs404 bool
	// ThrottleIs503 throttles with 503 rather than 429. Set it before any call.
	ThrottleIs503 bool
}

// Service answers for every instance; the request's caller says which.
type Service struct {
	Switches Switches

	w       *world.World
	ec2     *ec2.Service
	groups  *autoscaling.Service
	notices map[string]*Notices
}

// New returns the metadata service of the given instances.
func New(w *world.World, instances *ec2.Service, groups *autoscaling.Service) *Service {
	return &Service{w: w, ec2: instances, groups: groups, notices: map[string]*Notices{}}
}

// Operation implements wire.Service. It is the path below /latest/ or
// /latest/meta-data/, such as "api/token" or "instance-id".
func (*Service) Operation(r *wire.Request) string {
	return strings.TrimPrefix(strings.TrimPrefix(r.HTTP.URL.Path, "/latest/"), "meta-data/")
}

// Serve implements wire.Service.
func (s *Service) Serve(r *wire.Request) (wire.Response, error) {
	i, path := s.ec2.Instance(r.Caller), s.Operation(r)
	switch {
	case i == nil:
		return wire.Response{}, status(http.StatusForbidden)
	case path == "api/token" && r.HTTP.Method == http.MethodPut:
		return s.issue(i, r.HTTP.Header.Get(ttlHeader))
	case r.HTTP.Method != http.MethodGet:
		return wire.Response{}, status(http.StatusMethodNotAllowed)
	case !s.valid(i, r.HTTP.Header.Get(tokenHeader)):
		return wire.Response{}, status(http.StatusUnauthorized)
	}
	body, err := s.item(i, path)
	return text(http.StatusOK, body), err
}

// issue makes a token that carries its own boot and expiry, so none is stored.
func (s *Service) issue(i *ec2.Instance, ttl string) (wire.Response, error) {
	seconds, err := strconv.Atoi(ttl)
	if err != nil || seconds < 1 || seconds > maxTTL {
		return wire.Response{}, status(http.StatusBadRequest)
	}
	expiry := s.w.Now().Add(time.Duration(seconds) * time.Second)
	response := text(http.StatusOK, i.BootID+strconv.FormatInt(expiry.UnixMilli(), 10))
	response.Header.Set(ttlHeader, ttl)
	return response, nil
}

func (s *Service) valid(i *ec2.Instance, token string) bool {
	digits, ours := strings.CutPrefix(token, i.BootID)
	expiry, err := strconv.ParseInt(digits, 10, 64)
	return ours && err == nil && s.w.Now().UnixMilli() <= expiry
}

// Refuse implements wire.Service.
func (*Service) Refuse(e *wire.Error) wire.Response { return text(e.Status, e.Message) }

// Throttled implements wire.Service.
func (s *Service) Throttled() *wire.Error {
	if s.Switches.ThrottleIs503 {
		return status(http.StatusServiceUnavailable)
	}
	return status(http.StatusTooManyRequests)
}

func status(code int) *wire.Error {
	return &wire.Error{Status: code, Code: strconv.Itoa(code), Message: http.StatusText(code)}
}

func text(code int, body string) wire.Response {
	return wire.Response{Status: code, Header: http.Header{"Content-Type": {"text/plain"}}, Body: []byte(body)}
}
