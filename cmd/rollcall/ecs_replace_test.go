package main

import "testing"

// This shell has no region, so a flag that was checked only after connecting
// would give that error instead.
func TestReplaceChecksItsFlagsBeforeAWS(t *testing.T) {
	for flags, says := range map[string]string{
		"--service api": "rollcall: --cluster is required",
		"--cluster prod --service api --timeout 0s":  "above zero",
		"--cluster prod --service api --image API:2": "malformed image reference",
	} {
		shell{T: t}.expect(exitUsage, "ecs replace "+flags, says)
	}
}
