package wire

import (
	"bytes"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
)

// Query is a service on the Query protocol: form requests and XML replies.
type Query struct {
	// EC2 selects EC2's flavour, which wraps lists, replies and errors differently.
	EC2        bool
	Operations map[string]QueryOperation
}

// QueryOperation decodes a form, acts, and returns the value to encode.
type QueryOperation func(*form) (any, error)

// Action adapts a typed operation. In's fields are named as the parameters
// are, and a parameter that In lacks is refused.
func Action[In, Out any](fn func(In) (Out, error)) QueryOperation {
	return func(f *form) (any, error) {
		var in In
		if err := f.decode("", reflect.ValueOf(&in).Elem()); err != nil {
			return nil, err
		}
		if len(f.values) > 0 {
			return nil, NotModelled("the parameter %q", slices.Min(slices.Collect(maps.Keys(f.values))))
		}
		return fn(in)
	}
}

// Operation implements Service.
func (Query) Operation(r *Request) string {
	values, _ := url.ParseQuery(string(r.Body)) // Serve reports a bad form
	return values.Get("Action")
}

// Serve implements Service.
func (s Query) Serve(r *Request) (Response, error) {
	values, err := url.ParseQuery(string(r.Body))
	if err != nil {
		return Response{}, Errorf("MalformedQueryString", "%v", err)
	}
	action := values.Get("Action")
	operation, ok := s.Operations[action]
	if !ok {
		return Response{}, NotModelled("the operation %q", action)
	}
	values.Del("Action")
	values.Del("Version")
	out, err := operation(&form{values: values, flatLists: s.EC2})
	if err != nil {
		return Response{}, err
	}
	before, element, after := "<"+action+"Response>", action+"Result", "</"+action+"Response>"
	if s.EC2 {
		before, element, after = "", action+"Response", ""
	}
	body := bytes.NewBufferString(before)
	err = xml.NewEncoder(body).EncodeElement(out, xml.StartElement{Name: xml.Name{Local: element}})
	body.WriteString(after)
	return reply(http.StatusOK, "text/xml", body.Bytes()), err
}

// Refuse implements Service.
func (s Query) Refuse(e *Error) Response {
	detail := "<Error><Code>" + escape(e.Code) + "</Code><Message>" + escape(e.Message) + "</Message></Error>"
	if s.EC2 {
		return reply(e.Status, "text/xml", []byte("<Response><Errors>"+detail+"</Errors></Response>"))
	}
	return reply(e.Status, "text/xml", []byte("<ErrorResponse>"+detail+"</ErrorResponse>"))
}

// Throttled implements Service.
func (s Query) Throttled() *Error {
	if s.EC2 {
		return &Error{Status: http.StatusServiceUnavailable, Code: "RequestLimitExceeded", Message: "Request limit exceeded."}
	}
	return Errorf("Throttling", "Rate exceeded")
}

func escape(text string) string {
	var escaped bytes.Buffer
	_ = xml.EscapeText(&escaped, []byte(text)) // a buffer takes every write
	return escaped.String()
}
