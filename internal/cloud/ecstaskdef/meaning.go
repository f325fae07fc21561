package ecstaskdef

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"rollcall/internal/cloud"
)

// The members that ECS fills in when they are left out, with the values that it gives them.
var (
	containerDefaults = map[string]string{"cpu": "0", "essential": "true", "versionConsistency": `"enabled"`}
	portDefaults      = map[string]string{"protocol": `"tcp"`, "hostPort": "0"}
)

// meaning returns a definition without what ECS changes when it registers one: the
// defaults that it fills in, and the order of lists whose order has no effect.
func meaning(input cloud.Document) cloud.Document {
	d := maps.Clone(input)
	ownPorts := string(d["networkMode"]) == `"awsvpc"` || string(d["networkMode"]) == `"host"`
	rewrite(d, "containerDefinitions", func(container cloud.Document) {
		dropDefaults(container, containerDefaults)
		rewrite(container, "portMappings", func(port cloud.Document) {
			if ownPorts && bytes.Equal(port["hostPort"], port["containerPort"]) {
				delete(port, "hostPort")
			}
			dropDefaults(port, portDefaults)
		})
		sortBy(container, "environment", "name")
		sortBy(container, "secrets", "name")
	})
	sortBy(d, "placementConstraints", "expression")
	var compatibilities []string
	if d.Get("requiresCompatibilities", &compatibilities) == nil {
		slices.Sort(compatibilities)
		d["requiresCompatibilities"], _ = json.Marshal(compatibilities) // strings always encode
	}
	return d
}

func dropDefaults(d cloud.Document, defaults map[string]string) {
	maps.DeleteFunc(d, func(name string, value json.RawMessage) bool { return string(value) == defaults[name] })
}

func rewrite(d cloud.Document, list string, change func(cloud.Document)) {
	rearrange(d, list, func(items []cloud.Document) {
		for _, item := range items {
			change(item)
		}
	})
}

// sortBy is stable, since of two variables with one name the last wins.
func sortBy(d cloud.Document, list, member string) {
	rearrange(d, list, func(items []cloud.Document) {
		slices.SortStableFunc(items, func(a, b cloud.Document) int { return bytes.Compare(a[member], b[member]) })
	})
}

// rearrange leaves a member that is no list of objects as it is, to be compared exactly.
func rearrange(d cloud.Document, list string, change func([]cloud.Document)) {
	var items []cloud.Document
	if d.Get(list, &items) == nil && len(items) > 0 {
		change(items)
		_ = d.Set(list, items) // what was decoded encodes
	}
}
