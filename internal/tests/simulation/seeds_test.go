package simulation

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"rollcall/internal/tests/testmode"
)

var (
	seeds     = flag.Uint64("seeds", 200, "how many seeds to run")
	firstSeed = flag.Uint64("first", 1, "the first of them")
	oneSeed   = flag.Uint64("seed", 0, "run only this seed, and print its timeline")
)

// regressions are the seeds that have found a bug. A change to what a seed draws voids them.
var regressions []uint64

func TestSeeds(t *testing.T) {
	chosen := slices.Clone(regressions)
	for seed := range *seeds {
		chosen = append(chosen, *firstSeed+seed)
	}
	chosen = slices.DeleteFunc(chosen, func(seed uint64) bool { return !testmode.Sample(int(seed), 40) })
	if *oneSeed != 0 {
		chosen = []uint64{*oneSeed}
	}
	for _, seed := range chosen {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if flag.Lookup("test.failfast").Value.String() != "true" {
				t.Parallel() // which would have every seed started before the first could fail
			}
			synctest.Test(t, func(t *testing.T) {
				r := newRun(seed)
				defer r.close()
				violations := r.play()
				for _, v := range violations {
					t.Errorf("VIOLATION with seed %d: %s", seed, v)
				}
				if len(violations) > 0 || *oneSeed != 0 {
					t.Log(r.timeline())
				}
			})
		})
	}
}
