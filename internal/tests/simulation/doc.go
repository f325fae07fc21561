// Package simulation holds only tests. It runs the daemon's real code and the
// real SDK against the sandbox in virtual time, under faults that a seed chooses,
// and judges the outcome from the sandbox's own record.
//
// A seed fixes the fleet, the switches and the schedule of faults. It does not fix
// the order of goroutines or the daemons' jitter, so a failing seed may need a
// few runs to fail again: go test ./internal/tests/simulation -seed N -count 50.
package simulation
