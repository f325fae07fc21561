// Package wire speaks AWS's protocols on behalf of the sandbox's services, so
// that a service is a table of typed operations.
package wire

import (
	"errors"
	"fmt"
	"net/http"
)

// Request is one API call, already read.
type Request struct {
	HTTP *http.Request
	Body []byte
	// Caller is the access key id that signed the call. An instance's is its id.
	Caller string
	// Region is the region that the call was signed for.
	Region string
}

// Response is one reply, not yet sent.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Service is one AWS API.
type Service interface {
	// Operation names the call, as IAM does. It must not touch the service's state.
	Operation(*Request) string
	// Serve carries the call out. The world is held.
	Serve(*Request) (Response, error)
	// Refuse renders an error in the service's protocol.
	Refuse(*Error) Response
	// Throttled is the error that this service gives for too many calls.
	Throttled() *Error
}

// Error is a refusal as AWS would word it.
type Error struct {
	Status  int
	Code    string
	Message string
	// Members are further members of a JSON error body.
	Members map[string]any
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Errorf returns an HTTP 400 error.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Refusal is for an error whose HTTP status is not Errorf's 400.
func Refusal(status int, code, message string) *Error {
	return &Error{Status: status, Code: code, Message: message}
}

// NotModelled refuses what the sandbox would otherwise have to pretend to do.
func NotModelled(format string, args ...any) *Error {
	return Errorf("NotModelled", "the sandbox does not model "+format, args...)
}

// AsError gives any error a wire form. One that is not an *Error is the
// sandbox's own fault.
func AsError(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	return &Error{Status: http.StatusInternalServerError, Code: "InternalFailure", Message: err.Error()}
}

func reply(status int, contentType string, body []byte) Response {
	return Response{Status: status, Header: http.Header{"Content-Type": {contentType}}, Body: body}
}
