package main

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"rollcall/agent/config"
)

var settingsInScript = regexp.MustCompile(`(?m)^settings='(.*)'$`)

func TestUserDataGivesTheDaemonItsSettingsAsWritten(t *testing.T) {
	const check = "test \"$(cat /run/state)\" = '${up}' &&\n\tcurl -w '%{http_code}\\n' `hostname`/é <&-\n"
	line := "user-data --package s3://b/a.rpm --sha256 " + strings.Repeat("0", 64) + " --codedeploy-application shop --codedeploy-group web " +
		"--codedeploy-parallel=false --codedeploy-ignore-alarms --ready-timeout 5m --launch-hook hello"
	out, status := shell{T: t}.exec(append(strings.Fields(line), "--ready-check", check))
	found := settingsInScript.FindStringSubmatch(out.stdout)
	if status != exitDone || found == nil || strings.Contains(out.stdout, "/run/state") {
		t.Fatalf("status %d:\n%s", status, out.both)
	}
	settings, err := base64.StdEncoding.DecodeString(found[1])
	must(t, err)
	file := filepath.Join(t.TempDir(), "rollcalld.hcl")
	must(t, os.WriteFile(file, settings, 0o600))

	flags := pflag.NewFlagSet("rollcalld", pflag.ContinueOnError)
	config.Register(flags)
	must(t, flags.Set("config", file))
	got, err := config.Load(flags, nil)
	must(t, err)
	if want := (config.Launch{ReadyCheck: check, ReadyTimeout: 5 * time.Minute, Hook: "hello"}); got.Launch != want {
		t.Errorf("got %+v, want %+v", got.Launch, want)
	}
	if c := got.CodeDeploy; c.Parallel || !c.StopStalled || !c.IgnoreAlarms {
		t.Errorf("got %+v", c)
	}
}
