package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// tune fits Go's runtime to a process that mostly waits, on a host that is there
// for something else. Go's own variables still override these.
func tune() {
	// The live heap is about 2 MB, and by default it is left to reach 4.
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(50)
	}
	// Each further processor has caches and a collector of its own, and is woken for nothing.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
}
