package simulation

import (
	"testing"

	"rollcall/internal/tests/seeded"
)

func TestSeeds(t *testing.T) {
	seeded.Run(t, 200, func(t *testing.T, seed uint64) ([]string, func() string) {
		r := newRun(seed)
		t.Cleanup(r.close)
		return r.play(), r.timeline
	})
}
