// Package gateway is the sandbox's front door. It routes each call to its
// service, injects faults on the way, and records what arrived.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// Call is one request as the sandbox saw it.
type Call struct {
	// Sent is when it left the caller, and At when it had its effect.
	Sent, At  time.Time
	Service   string // as in an IAM action: "codedeploy", "dynamodb"
	Operation string
	Caller    string
	Body      []byte  // nil in the record when over 64 KiB
	Refusal   string  // the error code, if the call had no effect
	Failure   Failure // what was injected
}

// Action is the call's name in an IAM policy.
func (c Call) Action() string {
	if c.Service == "monitoring" { // calls are signed with CloudWatch's older name
		return "cloudwatch:" + c.Operation
	}
	return c.Service + ":" + c.Operation
}

const (
	maxRecordedBody  = 64 << 10
	maxRecordedCalls = 1 << 20
)

// Gateway routes calls. Its methods lock for themselves.
type Gateway struct {
	world    *world.World
	services map[string]wire.Service
	delayed  sync.WaitGroup
	closing  chan struct{}

	mu      sync.Mutex
	faults  []*Fault
	calls   []Call
	replies map[string][]reply
}

// New returns a gateway to services, which are keyed by their signing names.
func New(w *world.World, services map[string]wire.Service) *Gateway {
	return &Gateway{world: w, services: services, closing: make(chan struct{})}
}

// Close discards the requests that are still delayed.
func (g *Gateway) Close() {
	g.mu.Lock()
	close(g.closing)
	g.mu.Unlock()
	g.delayed.Wait()
}

// Calls returns the signed calls that arrived, oldest first: all of them, or
// those with one of the given actions, such as "codedeploy:CreateDeployment".
func (g *Gateway) Calls(actions ...string) []Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	var calls []Call
	for _, c := range g.calls {
		if len(actions) == 0 || slices.Contains(actions, c.Action()) {
			calls = append(calls, c)
		}
	}
	return calls
}

// ForgetCalls empties the record of calls.
func (g *Gateway) ForgetCalls() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls = nil
}

// errBroken stands for a connection that ends with no reply.
var errBroken = errors.New("connection reset by peer")

// route is where a request goes.
type route struct {
	name    string
	service wire.Service
	// local marks an instance's own endpoints. They are polled every second, and
	// are not API calls, so they stay out of the record.
	local bool
}

// signed finds the service from the request's Signature Version 4 scope:
// Credential=KEY/DATE/REGION/SERVICE/aws4_request. The signature is not checked.
func (g *Gateway) signed(ctx context.Context, r *wire.Request) (wire.Response, error) {
	credential := r.HTTP.URL.Query().Get("X-Amz-Credential")
	if _, header, ok := strings.Cut(r.HTTP.Header.Get("Authorization"), "Credential="); ok {
		credential = header
	}
	scope := strings.Split(credential, "/")
	if len(scope) < 5 {
		refusal := wire.Errorf("MissingAuthenticationToken", "sign the request; any key will do")
		refusal.Status = http.StatusForbidden
		return wire.JSON{Version: "1.1"}.Refuse(refusal), nil
	}
	r.Caller, r.Region = scope[0], scope[2]
	service, ok := g.services[scope[3]]
	if !ok {
		return wire.JSON{Version: "1.1"}.Refuse(wire.NotModelled("the service %q", scope[3])), nil
	}
	return g.exchange(ctx, route{name: scope[3], service: service}, r)
}

func (g *Gateway) exchange(ctx context.Context, to route, r *wire.Request) (wire.Response, error) {
	call := Call{Sent: time.Now(), At: time.Now(), Service: to.name, Operation: to.service.Operation(r), Caller: r.Caller, Body: r.Body}
	fault := g.strike(call)
	if fault.Delay == 0 {
		return g.deliver(to, r, call, fault)
	}

	var (
		response wire.Response
		err      = errBroken
		done     = make(chan struct{})
	)
	g.mu.Lock()
	select {
	case <-g.closing:
		close(done)
	default:
		g.delayed.Go(func() {
			defer close(done)
			select {
			case <-time.After(fault.Delay):
				response, err = g.deliver(to, r, call, fault)
			case <-g.closing:
			}
		})
	}
	g.mu.Unlock()
	select {
	case <-done:
		return response, err
	case <-ctx.Done():
		return wire.Response{}, ctx.Err()
	}
}

func (g *Gateway) deliver(to route, r *wire.Request, call Call, fault Fault) (response wire.Response, err error) {
	if fault.Before != nil {
		fault.Before(call)
	}
	internal := &wire.Error{Status: http.StatusInternalServerError, Code: "InternalFailure", Message: "injected fault"}
	g.world.Do(func() {
		switch fault.Failure {
		case Throttle:
			err = to.service.Throttled()
		case Deny:
			err = denied(call)
		case Expire:
			err = wire.Refusal(http.StatusForbidden, "ExpiredTokenException", "The security token included in the request is expired")
		case ErrorBefore, Drop:
			err = internal
		default:
			response, err = to.service.Serve(r)
		}
		call.At, call.Failure = g.world.Now(), fault.Failure
		if err != nil {
			refusal := wire.AsError(err)
			call.Refusal, response = refusal.Code, to.service.Refuse(refusal)
		}
		if !to.local {
			g.record(call)
			response = g.lagging(call, r, response, fault.Stale)
		}
	})
	if fault.After != nil {
		fault.After(call)
	}
	switch fault.Failure {
	case ErrorAfter:
		return to.service.Refuse(internal), nil
	case Drop, HangUp:
		return wire.Response{}, errBroken
	default:
		return response, nil
	}
}

func denied(c Call) *wire.Error {
	refusal := wire.Errorf("AccessDeniedException", "User: %s is not authorized to perform this operation",
		fmt.Sprintf("arn:aws:sts::%s:assumed-role/sandbox/%s", world.Account, c.Caller))
	refusal.Status = http.StatusForbidden
	return refusal
}

func (g *Gateway) record(c Call) {
	if len(c.Body) > maxRecordedBody {
		c.Body = nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.calls) == maxRecordedCalls {
		g.calls = slices.Clone(g.calls[maxRecordedCalls/2:])
	}
	g.calls = append(g.calls, c)
}
