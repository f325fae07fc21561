// Package testmode lets the long sweeps of tests suit the build that runs them.
package testmode

import (
	"flag"
	"hash/crc32"
	"testing"
)

// Sample reports whether to run a sweep's i-th case. The race detector makes a
// case many times slower, so under it only one in n runs. `make sweeps` runs
// them whole, without it.
func Sample(i, n int) bool { return !Sampling || i%n == 0 }

// SampleByName skips the test unless it is in such a sample. Its name decides,
// which keeps the sample the same from run to run.
func SampleByName(t *testing.T, n int) {
	t.Helper()
	if !Sample(int(crc32.ChecksumIEEE([]byte(t.Name()))), n) {
		t.Skip("it runs without the race detector")
	}
}

// Measurement skips a test that only measures, unless benchmarks are being run.
func Measurement(t *testing.T) {
	t.Helper()
	if flag.Lookup("test.bench").Value.String() == "" {
		t.Skip("a measurement: run it with make bench")
	}
}
