package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// JSON is a service on the JSON 1.0 or 1.1 protocol.
type JSON struct {
	Version    string // "1.0" or "1.1"
	Operations map[string]JSONOperation
}

// JSONOperation decodes a request, acts, and returns the value to encode.
type JSONOperation func(*Request) (any, error)

// Op adapts a typed operation. A request member that In lacks is refused, so
// no caller comes to rely on a setting that the sandbox ignores.
func Op[In, Out any](fn func(In) (Out, error)) JSONOperation {
	return OpWithRequest(func(_ *Request, in In) (Out, error) { return fn(in) })
}

// OpWithRequest is Op for operations that depend on who calls, or from where.
func OpWithRequest[In, Out any](fn func(*Request, In) (Out, error)) JSONOperation {
	return func(r *Request) (any, error) {
		var in In
		if len(r.Body) > 0 {
			decoder := json.NewDecoder(bytes.NewReader(r.Body))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&in); err != nil {
				if member, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
					return nil, NotModelled("the request member %s", member)
				}
				return nil, Errorf("SerializationException", "%v", err)
			}
		}
		return fn(r, in)
	}
}

// Operation implements Service.
func (JSON) Operation(r *Request) string {
	target := r.HTTP.Header.Get("X-Amz-Target")
	return target[strings.LastIndexByte(target, '.')+1:]
}

// Serve implements Service.
func (s JSON) Serve(r *Request) (Response, error) {
	operation, ok := s.Operations[s.Operation(r)]
	if !ok {
		return Response{}, NotModelled("the operation %q", s.Operation(r))
	}
	out, err := operation(r)
	if err != nil {
		return Response{}, err
	}
	body, err := json.Marshal(out)
	return reply(http.StatusOK, "application/x-amz-json-"+s.Version, body), err
}

// Refuse implements Service.
func (s JSON) Refuse(e *Error) Response {
	members := map[string]any{"__type": e.Code, "message": e.Message}
	maps.Copy(members, e.Members)
	body, err := json.Marshal(members)
	if err != nil {
		return s.Refuse(AsError(err))
	}
	return reply(e.Status, "application/x-amz-json-"+s.Version, body)
}

// Throttled implements Service.
func (JSON) Throttled() *Error { return Errorf("ThrottlingException", "Rate exceeded") }

// Epoch is a time as the JSON protocols carry it: seconds, to the millisecond.
// Tag optional members omitzero.
type Epoch struct{ time.Time }

// MarshalJSON implements json.Marshaler.
func (e Epoch) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(e.UnixMilli())/1000, 'f', 3, 64), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (e *Epoch) UnmarshalJSON(text []byte) error {
	seconds, err := strconv.ParseFloat(string(text), 64)
	e.Time = time.UnixMilli(int64(math.Round(seconds * 1000)))
	return err
}
