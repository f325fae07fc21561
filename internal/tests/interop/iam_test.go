//go:build interop

package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/policy"
	"rollcall/internal/rollout/kinds"
)

// authorization is an action in AWS's service authorization reference.
type authorization struct {
	Name          string
	ConditionKeys []string
	ResourceTypes []struct {
		Name          string
		Required      bool
		ConditionKeys []string
	}
}

type resourceType struct {
	ARN           string
	ConditionKeys []string
}

// reference reads one service's part of the data, by lower-case name.
func reference[T any](t *testing.T, part, service string) (all map[string]T) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(os.Getenv("TOOLS"), "iam-data", "data", part, service+".json"))
	if err != nil {
		t.Fatalf("%v: `make ci` installs it where `make interop` finds it", err)
	}
	check(t, json.Unmarshal(content, &all))
	return all
}

var placeholder = regexp.MustCompile(`\\\$\\\{\w+\\\}`)

// fits reports whether a policy's resource has the form of a type's ARNs.
func (r resourceType) fits(resource string) bool {
	return resource == "*" || regexp.MustCompile("^"+placeholder.ReplaceAllString(regexp.QuoteMeta(r.ARN), ".*")+"$").MatchString(resource)
}

// faults holds a statement to the reference. It returns the resources that the action has use for.
func faults(t *testing.T, s policy.Statement, action string) (found, used []string) {
	service, operation, _ := strings.Cut(action, ":")
	a := reference[authorization](t, "actions", service)[strings.ToLower(operation)]
	if a.Name != operation {
		return []string{"there is no such action"}, nil
	}
	keys := a.ConditionKeys
	for _, taken := range a.ResourceTypes {
		kind := reference[resourceType](t, "resourceTypes", service)[strings.ToLower(taken.Name)]
		matching := slices.DeleteFunc(slices.Clone(s.Resource), func(r string) bool { return !kind.fits(r) })
		if len(matching) == 0 && taken.Required {
			found = append(found, "it needs a resource of the type "+taken.Name)
		}
		used, keys = append(used, matching...), slices.Concat(keys, taken.ConditionKeys)
	}
	if len(used) == 0 && !slices.Contains(s.Resource, "*") {
		found = append(found, "it takes none of the resources")
	}
	for _, key := range conditionKeys(s) {
		if !slices.Contains(keys, key) && !isGlobal(t, key) {
			found = append(found, "it has no condition key "+key)
		}
	}
	return found, append(used, "*")
}

var policyVariable = regexp.MustCompile(`\$\{([^}]+)\}`)

// conditionKeys lists the keys that a statement tests or uses as variables, as the reference writes them.
func conditionKeys(s policy.Statement) (keys []string) {
	for _, condition := range s.Condition {
		for key, values := range condition {
			if strings.HasPrefix(key, "aws:RequestTag/") {
				key = "aws:RequestTag/${TagKey}"
			}
			keys = append(keys, key)
			for _, variable := range policyVariable.FindAllStringSubmatch(strings.Join(values, " "), -1) {
				keys = append(keys, variable[1])
			}
		}
	}
	return keys
}

// isGlobal reports whether a key describes the caller's session. Any request can carry those, so no action lists them.
func isGlobal(t *testing.T, key string) bool {
	list, err := os.ReadFile(filepath.Join(os.Getenv("TOOLS"), "iam-data", "dist", "esm", "globalConditionKeys.js"))
	check(t, err)
	return regexp.MustCompile(`(?i)key: '` + regexp.QuoteMeta(key) + `',\s+category: 'session'`).Match(list)
}

// disputed reports whether it is the one grant on which AWS's sources disagree. The CodeDeploy guide gives StopDeployment
// a deployment group's ARN, and the reference gives it no resource type. So that grant either works or allows nothing.
func disputed(t *testing.T, p policy.Policy, s policy.Statement) bool {
	group := reference[resourceType](t, "resourceTypes", "codedeploy")["deploymentgroup"]
	notAGroup := func(resource string) bool { return resource == "*" || !group.fits(resource) }
	onlyStops := slices.Equal(s.Action, []string{"codedeploy:StopDeployment"}) && len(s.Condition) == 0
	return p.Name == policy.Host.Name && onlyStops && !slices.ContainsFunc(s.Resource, notAGroup)
}

func TestInteropPoliciesAgreeWithTheServiceAuthorizationReference(t *testing.T) {
	named := policy.Scope{
		Strict: true, Region: "us-east-1", Account: "123456789012", Table: "rollcall", Fleet: roster.Fleet{Application: "shop", Group: "web"},
		ScalingGroup: "web", Cluster: "prod", Service: "api", Parameter: "/a/b", AMIParameter: "/ami", Function: "f", Bucket: "b", Key: "k",
		Environment: "crunch", Canary: "work", Queues: []string{"jobs"}, Alarms: []string{"errors"}, Roles: []string{"task"},
		Consumables:    []string{"seats"},
		StopStandalone: true, IgnoreAlarms: true, Then: []roster.Fleet{{Application: "shop", Group: "api"}},
	}
	unnamed := policy.Scope{StopStalled: policy.InTheAccount}
	for _, p := range kinds.Policies() {
		for _, note := range p.Notes(named) {
			if strings.HasPrefix(note, "not granted") {
				t.Errorf("%s is not checked whole: %s", p.Name, note)
			}
		}
		for _, s := range slices.Concat(p.Document(named).Statement, p.Document(policy.Scope{}).Statement, p.Document(unnamed).Statement) {
			if disputed(t, p, s) {
				continue
			}
			unused := slices.Clone(s.Resource)
			for _, action := range s.Action {
				found, used := faults(t, s, action)
				for _, fault := range found {
					t.Errorf("%s, %s, %s on %v: %s", p.Name, s.Sid, action, s.Resource, fault)
				}
				unused = slices.DeleteFunc(unused, func(r string) bool { return slices.Contains(used, r) })
			}
			if len(unused) > 0 {
				t.Errorf("%s, %s: no action takes %v", p.Name, s.Sid, unused)
			}
		}
	}
}

func TestInteropTheReferenceCheckCanFail(t *testing.T) {
	for want, s := range map[string]policy.Statement{
		"no such action":   {Action: []string{"ecs:UpdateServices"}, Resource: []string{"*"}},
		"takes none":       {Action: []string{"codedeploy:StopDeployment"}, Resource: []string{"arn:aws:codedeploy:*:*:deploymentgroup:a/b"}},
		"needs a resource": {Action: []string{"ecs:UpdateService"}, Resource: []string{"arn:aws:ecs:*:*:cluster/prod"}},
		"no condition key": {Action: []string{"ssm:PutParameter"}, Resource: []string{"*"}, Condition: map[string]map[string][]string{"ArnLike": {"ecs:cluster": nil}}},
		"no condition key ec2:InstanceName": {
			Action: []string{"ec2:CreateTags"}, Resource: []string{"*"},
			Condition: map[string]map[string][]string{"ArnLike": {"ec2:SourceInstanceARN": {"${ec2:InstanceName}"}}},
		},
	} {
		if found, _ := faults(t, s, s.Action[0]); !strings.Contains(strings.Join(found, "; "), want) {
			t.Errorf("want %q, got %q", want, found)
		}
	}
}
