// Package layout holds only tests, which keep the source to the layout in docs/contributing/architecture.md.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "rollcall/"

// mayImport gives, for each folder, the folders that its packages may import, leaving
// out their tests. The longest match decides. "." is the folder itself and all below it.
var mayImport = map[string][]string{
	"cmd/rollcalld": {"agent", "internal/cloud", "systemd"},
	"cmd/rollcall": {
		"agent/config", "internal/cloud", "internal/demo", "internal/fleet", "internal/inspect", "internal/policy",
		"internal/notify", "internal/rollout", "internal/sandbox/world", "packaging",
	},
	"cmd/terraform-provider-rollcall": {"internal/provider"},
	"internal/provider":               {"internal/cloud", "internal/fleet", "internal/inspect", "internal/notify", "internal/rollout"},
	"agent":                           {".", "internal/cloud", "internal/fleet"},
	"internal/demo":                   {".", "agent", "internal/cloud", "internal/fleet", "internal/inspect", "internal/rollout", "internal/sandbox"},
	"internal/inspect":                {".", "internal/cloud", "internal/fleet"},
	"internal/notify":                 {"internal/rollout/journal"},
	"internal/policy":                 {"internal/fleet"},
	"internal/fleet":                  {".", "internal/cloud"},
	"internal/cloud":                  {"."},
	"internal/tests":                  {"agent", "internal"},

	"internal/rollout":                   {"internal/cloud", "internal/fleet", "internal/rollout/journal", "internal/rollout/record"},
	"internal/rollout/journal":           {"internal/cloud", "internal/fleet", "internal/rollout/record"},
	"internal/rollout/record":            {"internal/cloud", "internal/fleet"},
	"internal/rollout/kinds":             {"internal/cloud", "internal/policy", "internal/rollout"},
	"internal/rollout/ecssteps":          kind(),
	"internal/rollout/hostpool":          kind(),
	"internal/rollout/hostsreplace":      kind("internal/rollout/hostpool", "internal/fleet/roster"),
	"internal/rollout/ecsreplace":        kind("internal/rollout/ecssteps", "internal/rollout/hostpool"),
	"internal/rollout/ecsdeploy":         kind("internal/rollout/ecssteps"),
	"internal/rollout/batchreplace":      kind(),
	"internal/rollout/lambdarelease":     kind(),
	"internal/rollout/codedeployrelease": kind("internal/fleet/roster"),

	"internal/sandbox": {"."},
	"docs":             nil, "packaging": nil, "systemd": nil,
}

// leaves are the small packages that import none of the others, and that all but the sandbox may import.
var leaves = []string{"internal/buildinfo", "internal/pace", "internal/shell", "internal/text", "internal/usage"}

// kind may import the engine, but no other kind.
func kind(more ...string) []string {
	return append(more, ".", "internal/cloud", "=internal/rollout", "internal/rollout/journal", "internal/rollout/record")
}

// within takes a root that starts with "=" for that one package.
func within(path, root string) bool {
	return path == strings.TrimPrefix(root, "=") || strings.HasPrefix(path, root+"/")
}

func allowed(importer, imported string) (ok, known bool) {
	home := ""
	for folder := range mayImport {
		if within(importer, folder) && len(folder) > len(home) {
			home = folder
		}
	}
	if home == "" {
		return false, slices.Contains(leaves, importer)
	}
	roots := mayImport[home]
	if home != "internal/sandbox" {
		roots = slices.Concat(roots, leaves)
	}
	return slices.ContainsFunc(roots, func(root string) bool {
		return within(imported, root) || root == "." && within(imported, home)
	}), true
}

// list maps each package that the pattern names to a field of `go list`.
func list(t *testing.T, field, pattern string) map[string][]string {
	t.Helper()
	var problem strings.Builder
	cmd := exec.Command("go", "list", "-tags", "interop", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, pattern)
	cmd.Stderr = &problem
	out, err := cmd.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("list %s: %v\n%s", pattern, err, &problem)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		all[strings.TrimPrefix(paths[0], module)] = paths[1:]
	}
	return all
}

func TestImportsFollowTheLayout(t *testing.T) {
	for importer, imports := range list(t, "Imports", module+"...") {
		if _, known := allowed(importer, ""); !known {
			t.Errorf("%s has no place in the layout", importer)
		}
		for _, path := range imports {
			imported, ours := strings.CutPrefix(path, module)
			if ok, _ := allowed(importer, imported); ours && !ok {
				t.Errorf("%s must not import %s", importer, imported)
			}
		}
	}
}

func TestTheRulesRefuseWhatTheyShould(t *testing.T) {
	for _, c := range [][2]string{
		{"internal/rollout/ecsdeploy", "internal/rollout/ecsreplace"},
		{"internal/rollout", "internal/rollout/kinds"},
		{"internal/rollout/journal", "internal/rollout"},
		{"internal/rollout/record", "internal/rollout"},
		{"internal/sandbox/ecs", "internal/text"},
		{"internal/cloud/asg", "internal/fleet/store"},
		{"internal/pace", "internal/text"},
		{"agent/drain", "internal/rollout"},
	} {
		if ok, _ := allowed(c[0], c[1]); ok {
			t.Errorf("%s may import %s", c[0], c[1])
		}
	}
}

func TestTheDaemonLinksNothingHeavy(t *testing.T) {
	linked := list(t, "Deps", module+"cmd/rollcalld")["cmd/rollcalld"]
	if !slices.Contains(linked, module+"agent") {
		t.Fatalf("these are not the daemon's imports: %v", linked)
	}
	for _, banned := range []string{
		"github.com/aws/amazon-ec2-instance-selector", "github.com/aws/aws-sdk-go",
		module + "internal/sandbox", module + "internal/rollout", module + "internal/provider",
	} {
		if i := slices.IndexFunc(linked, func(path string) bool { return within(path, banned) }); i >= 0 {
			t.Errorf("rollcalld links %s", linked[i])
		}
	}
}
