// Package buildinfo says which build of rollcall is running.
package buildinfo

import "runtime/debug"

// version is stamped by the Makefile.
var version string

// Version is the stamped version, or else the one that Go recorded, or else "dev".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
