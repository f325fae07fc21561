package main

import (
	"os"
	"testing"

	"rollcall/internal/sandbox"
)

func TestBadUsage(t *testing.T) {
	for line, says := range map[string]string{
		"":                         "name a command",
		"statsu":                   "did you mean status?",
		"completion ksh":           "unknown command",
		"help nothing":             "unknown command",
		"status web":               `unexpected argument "web"`,
		"status --wach":            "unknown flag",
		"status --poll 0s":         "--poll",
		"status --table a":         "3 to 255",
		"status":                   "no AWS region",
		"wait":                     "--asg",
		"wait --asg a --timeout 5": "--timeout",
		"demo nothing":             "scaleout",
		"sandbox --listen 80":      "a host and a port",

		"wait --asg a --codedeploy-group web": "--codedeploy-application",
	} {
		if out := (shell{T: t}).expect(exitUsage, line, says); out.stdout != "" {
			t.Errorf("rollcall %s wrote to stdout: %s", line, out.stdout)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range (&app{environment: environment{getenv: os.Getenv}}).rootCommand().Commands() {
		if name := cmd.Name(); name != "help" && name != "completion" {
			shell{T: t}.expect(exitDone, name+" --help", "Examples:\n  rollcall "+name)
		}
	}
	shell{T: t}.expect(exitDone, "--version", "rollcall version ")
}

func TestInit(t *testing.T) {
	inEmpty(t, func(s shell, _ *sandbox.Sandbox) {
		s.vars = map[string]string{"ROLLCALL_TABLE": "other"}
		s.expect(exitFailed, "status", `"other" does not exist`, "rollcall init")
		s.expect(exitDone, "init", "Created table other")
		s.expect(exitDone, "init --json --table rollcall", `{"table":"rollcall","region":"us-east-1","created":false}`)
		s.expect(exitDone, "status --json", `{"fleets":[]}`)
	})
}
