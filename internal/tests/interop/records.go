//go:build interop

package interop

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rollcall/internal/sandbox/autoscaling"
)

type object = map[string]any

// CodeDeployRecords gives applications and deployment groups back as they were sent. moto can neither read them for the provider
// nor delete them. A record's key is APPLICATION or APPLICATION/GROUP, with which its ARN ends.
type CodeDeployRecords struct {
	mu      sync.Mutex
	records map[string]object
}

// NewCodeDeployRecords returns one that has none.
func NewCodeDeployRecords() *CodeDeployRecords {
	return &CodeDeployRecords{records: map[string]object{}}
}

// Len counts the applications and deployment groups.
func (d *CodeDeployRecords) Len() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.records)
}

func (d *CodeDeployRecords) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	in, out := object{}, object{"applicationId": "a", "deploymentGroupId": "g"}
	_ = json.NewDecoder(r.Body).Decode(&in) // the SDK sends nothing else
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	field := func(name string) string { value, _ := in[name].(string); return value }
	key := strings.TrimSuffix(field("applicationName")+"/"+field("deploymentGroupName")+field("currentDeploymentGroupName"), "/")
	switch operation {
	case "CreateApplication", "CreateDeploymentGroup":
		d.records[key] = maps.Clone(out)
		fallthrough
	case "UpdateDeploymentGroup":
		names, _ := in["autoScalingGroups"].([]any)
		for i, name := range names {
			names[i] = object{"name": name} // they are sent as names, and read as objects
		}
		maps.Copy(d.records[key], in)
	case "GetApplication":
		out["application"] = d.records[key]
	case "GetDeploymentGroup":
		out["deploymentGroupInfo"] = d.records[key]
	case "ListApplications":
		isGroup := func(key string) bool { return strings.Contains(key, "/") }
		out["applications"] = slices.DeleteFunc(slices.Sorted(maps.Keys(d.records)), isGroup)
	case "ListTagsForResource":
		arn := field("ResourceArn")
		out["Tags"] = d.records[arn[strings.LastIndex(arn, ":")+1:]]["tags"]
	case "DeleteDeploymentGroup", "DeleteApplication":
		maps.DeleteFunc(d.records, func(other string, _ object) bool { return other == key || strings.HasPrefix(other, key+"/") })
	default:
		w.WriteHeader(http.StatusBadRequest)
		out = object{"__type": "NotModelled", "message": operation}
	}
	_ = json.NewEncoder(w).Encode(out) // the caller reports a broken reply
}

// HookOf reads a PutLifecycleHook call.
func HookOf(t *testing.T, form url.Values) autoscaling.Hook {
	timeout, err := time.ParseDuration(form.Get("HeartbeatTimeout") + "s")
	if err != nil {
		t.Error(err)
	}
	return autoscaling.Hook{
		Name: form.Get("LifecycleHookName"), Transition: autoscaling.Transition(form.Get("LifecycleTransition")),
		Timeout: timeout, Default: autoscaling.Result(form.Get("DefaultResult")),
	}
}
