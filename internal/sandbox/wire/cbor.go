package wire

import (
	"encoding/json"
	"math"
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// CBOR is a JSON service that also speaks Smithy's RPC v2, as CloudWatch does to the Go SDK.
type CBOR struct{ JSON }

const rpcV2 = "rpc-v2-cbor"

func speaksCBOR(r *Request) bool { return r.HTTP.Header.Get("Smithy-Protocol") == rpcV2 }

// Operation implements Service.
func (s CBOR) Operation(r *Request) string {
	if speaksCBOR(r) {
		return path.Base(r.HTTP.URL.Path)
	}
	return s.JSON.Operation(r)
}

// Serve implements Service. It has the JSON service do the work.
func (s CBOR) Serve(r *Request) (Response, error) {
	asJSON := *r
	if speaksCBOR(r) {
		var in map[string]any
		decoder, err := cbor.DecOptions{DefaultMapType: reflect.TypeOf(in)}.DecMode()
		if err == nil {
			err = decoder.Unmarshal(r.Body, &in)
		}
		for name, value := range in {
			if at, isTime := value.(time.Time); isTime {
				in[name] = Epoch{at}
			}
		}
		if err == nil {
			asJSON.Body, err = json.Marshal(in)
		}
		if err != nil {
			return Response{}, Errorf("SerializationException", "%v", err)
		}
		asJSON.HTTP = r.HTTP.Clone(r.HTTP.Context())
		asJSON.HTTP.Header.Set("X-Amz-Target", s.Operation(r))
	}
	response, err := s.JSON.Serve(&asJSON)
	switch {
	case !speaksCBOR(r) && err != nil:
		return s.JSON.Refuse(AsError(err)), nil
	case !speaksCBOR(r) || err != nil:
		return response, err
	}
	return inCBOR(response), nil
}

// Refuse implements Service, for the SDK. Serve itself refuses a caller that speaks JSON.
func (s CBOR) Refuse(e *Error) Response { return inCBOR(s.JSON.Refuse(e)) }

func inCBOR(response Response) Response {
	var members map[string]any
	_ = json.Unmarshal(response.Body, &members)         // it has just been made
	response.Body, _ = cbor.Marshal(typed("", members)) // and holds only what JSON can
	response = reply(response.Status, "application/cbor", response.Body)
	response.Header.Set("Smithy-Protocol", rpcV2)
	return response
}

// typed tells apart the times and the whole numbers, which JSON does not and CBOR does.
func typed(name string, value any) any {
	const epochTime = 1
	switch v := value.(type) {
	case map[string]any:
		for name := range v {
			v[name] = typed(name, v[name])
		}
	case []any:
		for i := range v {
			v[i] = typed(name, v[i])
		}
	case float64:
		if strings.HasSuffix(name, "Timestamp") {
			return cbor.Tag{Number: epochTime, Content: v}
		}
		if v == math.Trunc(v) {
			return int64(v)
		}
	}
	return value
}
