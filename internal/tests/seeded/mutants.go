package seeded

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var runMutants = flag.Bool("mutants", false, "plant each bug and run the simulation on it")

// Mutant is a bug: one replacement in one file, and the violation that it must cause.
type Mutant struct {
	Name, File, Old, New, Violation string
	// From is a seed that has shown it. The search begins there.
	From int
}

// plant returns the path of the mutant's file, and that file's text with the bug in it.
func (m Mutant) plant(t *testing.T) (path, planted string) {
	t.Helper()
	path, unknown := filepath.Abs(filepath.Join("../../..", m.File))
	source, unread := os.ReadFile(path)
	if n := strings.Count(string(source), m.Old); n != 1 {
		t.Fatalf("%s has %q %d times, want once (%v)", m.File, m.Old, n, errors.Join(unknown, unread))
	}
	return path, strings.Replace(string(source), m.Old, m.New, 1)
}

// Mutants checks that each bug can still be planted. With the flag that `make mutants` gives, it also requires the calling
// package's TestSeeds to catch each. A bug goes into a copy of its file, which the compiler reads in place of the real one.
func Mutants(t *testing.T, mutants []Mutant) {
	for _, m := range mutants {
		t.Run(m.Name, func(t *testing.T) {
			path, source := m.plant(t)
			if m.From == 0 {
				t.Error("it has no seed to begin at")
			}
			if !*runMutants {
				return
			}
			t.Parallel()
			dir := t.TempDir()
			planted, overlay := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {path: planted}})
			if err := errors.Join(err, os.WriteFile(overlay, replace, 0o600), os.WriteFile(planted, []byte(source), 0o600)); err != nil {
				t.Fatal(err)
			}
			t.Logf("caught: %.200s", m.catch(t, overlay))
		})
	}
}

var failedSeed = regexp.MustCompile(`VIOLATION with seed (\d+)`)

// catch runs seeds until one shows the mutant's violation. A bug may break another promise first, and the run then goes on from that seed.
func (m Mutant) catch(t *testing.T, overlay string) (violation []byte) {
	t.Helper()
	var out []byte
	first := max(m.From, 1)
	for range 10 {
		out, _ = exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-failfast",
			"-timeout=0", ".", "-run", "TestSeeds", "-seeds", "2000", "-first", strconv.Itoa(first)).CombinedOutput() // it is meant to fail
		if violation = regexp.MustCompile(`VIOLATION .*` + m.Violation + `.*`).Find(out); violation != nil {
			return violation
		}
		other := failedSeed.FindSubmatch(out)
		if other == nil {
			break
		}
		seed, _ := strconv.Atoi(string(other[1])) // the pattern takes only digits
		first = seed + 1
	}
	t.Fatalf("it was not caught as %q:\n%.2000s", m.Violation, out)
	return nil
}
