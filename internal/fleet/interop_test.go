//go:build interop

package fleet_test

import (
	"testing"

	"rollcall/internal/tests/interop"
)

func TestInteropContract(t *testing.T) {
	cfg := interop.Moto(t)
	for name, test := range contract {
		t.Run(name, func(t *testing.T) { test(newRig(t, cfg, name)) })
	}
}
