package main

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestTuningYieldsToTheUser(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for set, want := range map[string][2]int{"nothing": {50, 1}, "GOGC": {100, 1}, "GOMEMLIMIT": {100, 1}, "GOMAXPROCS": {50, 8}} {
		for _, name := range []string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS"} {
			t.Setenv(name, "")
			if name == set {
				t.Setenv(name, "8")
			}
		}
		runtime.GOMAXPROCS(8)
		tune()
		if got := [2]int{debug.SetGCPercent(100), runtime.GOMAXPROCS(0)}; got != want {
			t.Errorf("with %s set: the GC percentage and processors are %v, want %v", set, got, want)
		}
	}
}
