package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var runMutants = flag.Bool("mutants", false, "plant each bug and run the simulation on it")

// mutant is a bug: one replacement in one file, and the violation that it must cause.
type mutant struct{ name, file, old, new, violation string }

var mutants = []mutant{
	{"no attempt token", "agent/scaleout/act.go",
		"if err = t.save(); err == nil {", "if err == nil {", "was not in the table"},
	{"SDK retries on for CreateDeployment", "internal/cloud/awscodedeploy/send.go",
		", codedeploy.WithAPIOptions(cloud.SendOnce)", "", "was sent twice"},
	{"takeover without waiting", "internal/fleet/lease/contender.go",
		"c.unchanged >= c.seen.TTL", "c.unchanged >= 0", "two leaders"},
	{"trusting task counts", "internal/cloud/ecscluster/hosttasks.go",
		"task.Stopped() || c.daemon", "task.Stopping || c.daemon", "while task"},
	{"no search for an unanswered attempt", "agent/scaleout/act.go",
		"searchFor = 35 * time.Second", "searchFor = 0", "a second deployment"},
	{"a deployment to the whole fleet", "internal/cloud/awscodedeploy/send.go",
		"UpdateOutdatedInstancesOnly:   true", "UpdateOutdatedInstancesOnly: false", "not outdated-only"},
	{"ready on the overall result", "agent/scaleout/judge.go",
		"if c.evidence.Current {", "if c.evidence.Current || in.finished != nil && in.finished.Succeeded() {", "ready without its revision"},
	{"redundant deployments go uncounted", "agent/scaleout/act.go",
		"t.ledger.Redundant++", "", "have been counted"},
	{"all at once beside a serving host that is outdated", "internal/cloud/awscodedeploy/serving.go",
		"succeeded && newest.Succeeded() && newest.Revision.Is(g.Revision)", "succeeded", "at another pace"},
	{"a stop that does not ask who is gone", "internal/cloud/awscodedeploy/stall.go",
		` || !found[id].Gone()`, "", "cut the install"},
	{"an alarm uses attempts", "agent/scaleout/judge.go",
		"case c.evidence.Failure != nil && c.evidence.Deployment == d.ID:",
		"case c.evidence.Failure != nil && c.evidence.Deployment == d.ID, d.Interrupted():", "not its own"},
}

// plant returns the path of the mutant's file, and that file's text with the bug in it.
func (m mutant) plant(t *testing.T) (path, planted string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../..", m.file))
	must(t, err)
	source, err := os.ReadFile(path)
	must(t, err)
	if n := strings.Count(string(source), m.old); n != 1 {
		t.Fatalf("%s has %q %d times, want once", m.file, m.old, n)
	}
	return path, strings.Replace(string(source), m.old, m.new, 1)
}

func TestEachBugCanStillBePlanted(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) { m.plant(t) })
	}
}

// TestMutants shows that the simulation can fail. Each bug goes into a temporary
// copy of its file, which the compiler is told to read in place of the real one.
func TestMutants(t *testing.T) {
	if !*runMutants {
		t.Skip("it compiles the simulation once for each bug: `make mutants` runs it")
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			path, source := m.plant(t)
			dir := t.TempDir()
			planted, overlay := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {path: planted}})
			must(t, err)
			must(t, os.WriteFile(overlay, replace, 0o600))
			must(t, os.WriteFile(planted, []byte(source), 0o600))

			out, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-failfast",
				".", "-run", "TestSeeds", "-seeds", "2000").CombinedOutput() // it is meant to fail
			caught := regexp.MustCompile(`VIOLATION .*` + m.violation + `.*`).Find(out)
			if caught == nil {
				t.Fatalf("it was not caught as %q:\n%.2000s", m.violation, out)
			}
			t.Logf("caught: %.200s", caught)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
