// Package testmode lets the long sweeps of tests suit the build that runs them.
package testmode

import (
	"flag"
	"hash/crc32"
	"strings"
	"sync"
	"testing"
)

// Sampling reports whether sweeps run only in part: with -short, and under the race detector,
// which makes a case many times slower. `make sweeps` runs them whole.
func Sampling() bool { return race || testing.Short() }

// Sample reports whether to run a sweep's i-th case, counting from 0. The first always runs.
func Sample(i, n int) bool { return !Sampling() || i%n == 0 }

// firstCases holds, for each top-level test, the name of the first of its cases that asked.
var firstCases sync.Map

// SampleByName skips the test unless it is in a sample of one in n. Its name decides, which keeps the sample
// the same from run to run. A test's first case always runs, since one whose cases were all skipped would pass.
func SampleByName(t *testing.T, n int) {
	t.Helper()
	if !chosen(t.Name(), n) && Sampling() {
		t.Skip("it runs under make sweeps")
	}
}

func chosen(name string, n int) bool {
	if parent, _, isCase := strings.Cut(name, "/"); isCase {
		if first, _ := firstCases.LoadOrStore(parent, name); first == name {
			return true
		}
	}
	return crc32.ChecksumIEEE([]byte(name))%uint32(n) == 0
}

// Long leaves a test that takes seconds of CPU time to `make race` and `make sweeps`.
func Long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it runs under make sweeps")
	}
}

// Measurement skips a test that only measures, unless benchmarks are being run.
func Measurement(t *testing.T) {
	t.Helper()
	if flag.Lookup("test.bench").Value.String() == "" {
		t.Skip("a measurement: run it with make bench")
	}
}
