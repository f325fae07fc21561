package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"time"

	"rollcall/internal/sandbox/wire"
)

// maxBody is above the largest request that rollcall makes: a Lambda zip.
const maxBody = 300 << 20

// Endpoint is something to send requests to. It is both an http.Handler, for
// loopback, and an http.RoundTripper, for callers in the same process.
type Endpoint func(context.Context, *wire.Request) (wire.Response, error)

// API is the endpoint of every AWS service.
func (g *Gateway) API() Endpoint { return g.signed }

// Local is the endpoint of a service that only one instance can reach, such as
// its metadata. Faults select it by name, with the instance as the caller.
func (g *Gateway) Local(name, instanceID string, service wire.Service) Endpoint {
	return func(ctx context.Context, r *wire.Request) (wire.Response, error) {
		r.Caller = instanceID
		return g.exchange(ctx, route{name: name, service: service, local: true}, r)
	}
}

func (e Endpoint) send(r *http.Request) (wire.Response, error) {
	request := &wire.Request{HTTP: r}
	if r.Body != nil {
		body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBody))
		if closeErr := r.Body.Close(); err == nil {
			err = closeErr
		}
		if err != nil {
			return wire.Response{}, fmt.Errorf("read request: %w", err)
		}
		request.Body = body
	}
	if err := r.Context().Err(); err != nil {
		return wire.Response{}, err
	}
	return e(r.Context(), request)
}

// ServeHTTP implements http.Handler.
func (e Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response, err := e.send(r)
	if err != nil {
		panic(http.ErrAbortHandler) // how a handler hangs up
	}
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.Status)
	_, _ = w.Write(response.Body) // the caller may have gone
}

// RoundTrip implements http.RoundTripper.
func (e Endpoint) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := e.send(r)
	if ctxErr := r.Context().Err(); ctxErr != nil {
		return nil, ctxErr
	}
	if err != nil {
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: err}
	}
	if response.Header == nil {
		response.Header = http.Header{}
	}
	response.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat)) // as net/http's server does
	return &http.Response{
		Status:        strconv.Itoa(response.Status) + " " + http.StatusText(response.Status),
		StatusCode:    response.Status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        response.Header,
		Body:          io.NopCloser(bytes.NewReader(response.Body)),
		ContentLength: int64(len(response.Body)),
		Request:       r,
	}, nil
}
