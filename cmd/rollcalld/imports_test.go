package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const sandbox = "rollcall/internal/sandbox"

func within(path, root string) bool { return path == root || strings.HasPrefix(path, root+"/") }

// dependencies maps each package that the pattern names to all that it links,
// leaving out its tests.
func dependencies(t *testing.T, pattern string) map[string][]string {
	t.Helper()
	var problem strings.Builder
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, pattern)
	list.Stderr = &problem
	out, err := list.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("list %s: %v\n%s", pattern, err, &problem)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		all[paths[0]] = paths[1:]
	}
	return all
}

func TestTheDaemonLinksNothingHeavy(t *testing.T) {
	linked := dependencies(t, ".")["rollcall/cmd/rollcalld"]
	if !slices.Contains(linked, "rollcall/agent") {
		t.Fatalf("these are not the daemon's imports: %v", linked)
	}
	for _, path := range linked {
		for _, banned := range []string{"github.com/aws/amazon-ec2-instance-selector", "github.com/aws/aws-sdk-go", sandbox} {
			if within(path, banned) {
				t.Errorf("rollcalld links %s", path)
			}
		}
	}
}

func TestOnlyTheDemoAndTestsUseTheSandbox(t *testing.T) {
	allowed := []string{
		sandbox, "rollcall/cmd/rollcall", "rollcall/internal/demo",
		// These serve only tests.
		"rollcall/internal/tests/policytest", "rollcall/internal/tests/rollouttest",
	}
	for path, linked := range dependencies(t, "../../...") {
		uses := slices.ContainsFunc(linked, func(dependency string) bool { return within(dependency, sandbox) })
		if uses && !slices.ContainsFunc(allowed, func(root string) bool { return within(path, root) }) {
			t.Errorf("%s depends on the sandbox", path)
		}
	}
}
