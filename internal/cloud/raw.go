package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"reflect"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Document is a JSON object as AWS sent it. A copy made through the SDK's types
// would silently lose every member that is newer than the SDK.
type Document map[string]json.RawMessage

// Get decodes a member. An absent one leaves into as it is.
func (d Document) Get(name string, into any) error {
	if d[name] == nil {
		return nil
	}
	return json.Unmarshal(d[name], into)
}

// Set encodes a member.
func (d Document) Set(name string, value any) (err error) {
	d[name], err = json.Marshal(value)
	return err
}

// Equal compares two documents, ignoring the order of members and any that are
// null or empty, which AWS adds and drops freely.
func (d Document) Equal(other Document) bool { return reflect.DeepEqual(d.plain(), other.plain()) }

// Canonical is the same text for documents that are Equal.
func (d Document) Canonical() string {
	encoded, _ := json.Marshal(d.plain()) // what was decoded encodes
	return string(encoded)
}

// Flatten puts each member that is not empty into a map, under a prefix and its name.
func (d Document) Flatten(prefix string, into map[string]string) {
	for name, value := range d {
		if member := (Document{name: value}); member.plain() != nil {
			into[prefix+name] = member.Canonical()
		}
	}
}

func (d Document) plain() any {
	var v any
	if encoded, err := json.Marshal(d); err != nil || json.Unmarshal(encoded, &v) != nil {
		return errors.New("not JSON") // which equals nothing that is
	}
	return prune(v)
}

func prune(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for name, member := range v {
			if v[name] = prune(member); v[name] == nil {
				delete(v, name)
			}
		}
		if len(v) == 0 {
			return nil
		}
	case []any:
		for i := range v {
			v[i] = prune(v[i])
		}
		if len(v) == 0 {
			return nil
		}
	}
	return v
}

// KeepReply is an API option that also decodes a successful reply into a Document.
func KeepReply(into *Document) func(*middleware.Stack) error {
	keep := middleware.DeserializeMiddlewareFunc("rollcall.keep", func(
		ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		out, meta, err := next.HandleDeserialize(ctx, in)
		reply, ok := out.RawResponse.(*smithyhttp.Response)
		if err != nil || !ok || reply.StatusCode >= 300 {
			return out, meta, err
		}
		body, err := io.ReadAll(reply.Body)
		if err = errors.Join(err, reply.Body.Close()); err == nil {
			err = json.Unmarshal(body, into)
		}
		reply.Body = io.NopCloser(bytes.NewReader(body))
		return out, meta, err
	})
	return func(stack *middleware.Stack) error { return stack.Deserialize.Add(keep, middleware.After) }
}

// SendInstead is an API option that replaces the request's body with a Document.
func SendInstead(body Document) func(*middleware.Stack) error {
	swap := middleware.SerializeMiddlewareFunc("rollcall.swap", func(
		ctx context.Context, in middleware.SerializeInput, next middleware.SerializeHandler,
	) (middleware.SerializeOutput, middleware.Metadata, error) {
		encoded, err := json.Marshal(body)
		if err == nil {
			var request *smithyhttp.Request
			if request, err = in.Request.(*smithyhttp.Request).SetStream(bytes.NewReader(encoded)); err == nil {
				request.ContentLength = int64(len(encoded))
				in.Request = request
				return next.HandleSerialize(ctx, in)
			}
		}
		return middleware.SerializeOutput{}, middleware.Metadata{}, err
	})
	return func(stack *middleware.Stack) error { return stack.Serialize.Add(swap, middleware.After) }
}
