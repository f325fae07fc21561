// Package buildinfo says which build of rollcall is running.
package buildinfo

import (
	"runtime/debug"
	"sync"
)

// version is stamped by the Makefile.
var version string

// Version is the stamped version, or else the one that Go recorded, or else "dev".
func Version() string { return found() }

// found is computed once, because reading the build info parses it anew each time.
var found = sync.OnceValue(func() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
})
