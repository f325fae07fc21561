// Package seeded runs a simulation over seeds, and proves with planted bugs that it can fail.
package seeded

import (
	"cmp"
	"flag"
	"fmt"
	"testing"
	"testing/synctest"

	"rollcall/internal/tests/testmode"
)

var (
	seeds     = flag.Uint64("seeds", 0, "how many seeds to run")
	firstSeed = flag.Uint64("first", 1, "the first of them")
	oneSeed   = flag.Uint64("seed", 0, "run only this seed, and print its timeline")
)

// Run plays each seed in virtual time: as many as usual, unless the flags say otherwise.
func Run(t *testing.T, usual uint64, play func(t *testing.T, seed uint64) (violations []string, timeline func() string)) {
	var chosen []uint64
	for i := range cmp.Or(*seeds, usual) {
		if testmode.Sample(int(i), 30) {
			chosen = append(chosen, *firstSeed+i)
		}
	}
	if *oneSeed != 0 {
		chosen = []uint64{*oneSeed}
	}
	for _, seed := range chosen {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if flag.Lookup("test.failfast").Value.String() != "true" {
				t.Parallel() // which would have every seed started before the first could fail
			}
			synctest.Test(t, func(t *testing.T) {
				violations, timeline := play(t, seed)
				for _, v := range violations {
					t.Errorf("VIOLATION with seed %d: %s", seed, v)
				}
				if len(violations) > 0 || *oneSeed != 0 {
					t.Log(timeline())
				}
			})
		})
	}
}
