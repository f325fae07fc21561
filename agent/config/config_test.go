package config_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"

	"rollcall/agent/config"
	"rollcall/internal/fleet/roster"
)

func newFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("rollcalld", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	config.Register(flags)
	return flags
}

func load(t *testing.T, file string, environ []string, args ...string) (config.Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "r.hcl")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := newFlags()
	if err := flags.Parse(args); err != nil {
		return config.Config{}, config.FlagError(flags, err)
	}
	return config.Load(flags, append(environ, "ROLLCALL_CONFIG="+path))
}

func TestDefaults(t *testing.T) {
	want := config.Config{
		Table: "rollcall", Listen: "127.0.0.1:19470", StateDir: "/var/lib/rollcall", Log: config.Log{Level: hclog.Info},
		LeaseTTL: 15 * time.Second, CodeDeploy: config.CodeDeploy{MaxWait: 3 * time.Minute, Parallel: true, StopStalled: true},
		Launch: config.Launch{ReadyTimeout: 30 * time.Minute, Hook: "rollcall-launch"},
		Drain: config.Drain{
			ECSAgentURL: "http://127.0.0.1:51678", Hook: "rollcall-drain", Timeout: 30 * time.Minute, Standalone: "wait", MaintenanceLead: time.Hour, OnMaintenance: true,
		},
	}
	if got, err := load(t, "", nil); err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(config.Default(), want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFlagThenEnvironmentThenFile(t *testing.T) {
	got, err := load(t, "table = \"file\"\nstate_dir = \"file\"\nlease { ttl = \"20s\" }",
		[]string{"ROLLCALL_TABLE=env", "ROLLCALL_STATE_DIR=env\r", "ROLLCALL_LEASE_TTL=", "ROLLCALL_OF_ANOTHER_PROGRAM=1"},
		"--table=rollcall")
	if err != nil || got.Table != "rollcall" || got.StateDir != "env" || got.LeaseTTL != 20*time.Second {
		t.Errorf("got %+v, %v", got, err)
	}
}

func inUTF16(order binary.AppendByteOrder, s string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestFilesReadTheSameHoweverSaved(t *testing.T) {
	want := config.Config{
		Table: "fleet", Listen: ":9000", StateDir: "/srv/état", Log: config.Log{Level: hclog.Debug, JSON: true}, LeaseTTL: 30 * time.Second,
		CodeDeploy: config.CodeDeploy{Application: "shop", Group: "web", AgentCheck: "test -e \"${PID_FILE}\"\n", MaxWait: 5 * time.Minute, IgnoreAlarms: true},
		Launch:     config.Launch{ReadyCheck: "curl -f localhost", ReadyTimeout: 10 * time.Minute, Hook: "hello"},
		Drain: config.Drain{
			ECSAgentURL: "http://127.0.0.1:9001", Hook: "bye", Timeout: time.Hour,
			Standalone: "stop", MaintenanceLead: 2 * time.Hour, OnRebalance: true,
		},
	}
	for _, name := range []string{"full.hcl", "full.json"} {
		content, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		clean := string(content)
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		for form, file := range map[string]string{
			"clean": clean, "CRLF": crlf, "BOM": "\ufeff" + clean, "no final newline": strings.TrimSpace(clean),
			"UTF-16LE": inUTF16(binary.LittleEndian, "\ufeff"+crlf),
			"UTF-16BE": inUTF16(binary.BigEndian, "\ufeff"+clean),
		} {
			if got, err := load(t, file, nil); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s, %s: got %+v, %v", name, form, got, err)
			}
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct{ file, variable, flag, want string }{
		{
			file: "\ncodedeploy {\n  max_wiat = \"1m\"\n}",
			want: `r.hcl:3: unknown key "codedeploy.max_wiat"; the nearest valid key is "max_wait" in the block "codedeploy"`,
		},
		{file: "{\n\"log\": {\n\"lovel\": \"info\"}}", want: `r.hcl:3: unknown key "log.lovel"; the nearest valid key is "level"`},
		{file: `ttl = "5s"`, want: `"ttl" in the block "lease"`},
		{file: `lease_ttl = "5s"`, want: `"ttl" in the block "lease"`},
		{file: "code_deploy {}", want: `r.hcl:1: unknown block "code_deploy"; the nearest valid one is "codedeploy"`},
		{file: `{"leese": {}}`, want: `the nearest valid one is "lease"`},
		{file: `log "x" {}`, want: "takes no label"},
		{file: "table {}", want: "table is no block"},
		{file: "log { level = \"info\" }\nlog { level = \"warn\" }", want: "r.hcl:2: log.level is set twice"},
		{file: `{"table": "one", "table": "two"}`, want: "table is set twice"},
		{file: "lease { ttl = 15 }", want: "r.hcl:1: lease.ttl must be text in quotes"},
		{file: `{"table": null}`, want: "table must be text in quotes"},
		{file: `table = "${HOME}"`, want: "write $${"},
		{file: "\nlog {", want: "r.hcl:2"},
		{file: "{\n\"table\": }", want: "r.hcl:2"},
		{file: "\n# caf\xe9\n", want: "r.hcl:2: this is not UTF-8"},
		{file: inUTF16(binary.LittleEndian, `table = "fleet"`), want: "r.hcl:1: this is not UTF-8 text; save the file as UTF-8"},
		{file: "\ntable = " + strings.Repeat("[", 30_000), want: "r.hcl:2: brackets are nested more than 8 deep"},
		{file: "{\n\"table\": " + strings.Repeat("[", 30_000), want: "r.hcl:2: brackets are nested more than 8 deep"},
		{file: strings.Repeat("a {\n", 10_000), want: "r.hcl:9: brackets are nested more than 8 deep"},
		{file: "\ntable = " + strings.Repeat("(", 30_000), want: "r.hcl:2: a value must be plain text"},
		{file: "\ntable = " + strings.Repeat("!", 30_000), want: "r.hcl:2: a value must be plain text"},
		{
			file: "\ntable = \"" + strings.Repeat("%{for a in [1,2,3,4,5,6,7,8,9]}", 12) + strings.Repeat("%{endfor}", 12) + `"`,
			want: "r.hcl:2: a value must be plain text",
		},
		{file: "\ntable = [for a in [1]: a]", want: "r.hcl:2: a value must be plain text"},
		{file: "\ntable = 1e999999999", want: "r.hcl:2: a value must be plain text"},
		{file: strings.Repeat("#", config.MaxFileSize+1), want: "at most 64 KiB"},
		{file: `lease { ttl = "11m" }`, flag: "--lease-ttl=5s", want: `r.hcl:1: lease.ttl: "11m" must be from 1s to 10m`},
		{file: `codedeploy { group = "web" }`, want: "r.hcl:1: codedeploy.group: needs codedeploy.application too"},
		{variable: "ROLLCALL_LEASE_TTL=15", want: `ROLLCALL_LEASE_TTL: "15" must be a duration with its unit`},
		{variable: "ROLLCALL_TABEL=fleet", want: "the nearest valid one is ROLLCALL_TABLE"},
		{flag: "--lease-tll=5s", want: "the nearest valid flag is --lease-ttl"},
		{flag: "-table=fleet", want: "the nearest valid flag is --table"},
		{flag: "--lease-ttl=999ms", want: "--lease-ttl: \"999ms\" must be from 1s"},
		{flag: "--table=a\x1b[2J", want: `--table: "a\x1b[2J" must be 3 to 255`},
		{flag: "--listen=19470", want: "must be a host and a port"},
		{flag: "--listen=:70000", want: "must be a host and a port"},
		{flag: "--state-dir=", want: "must be the path of a folder"},
		{flag: "--log-level=loud", want: "must be one of trace, debug"},
		{flag: "--codedeploy-application=shop", want: "--codedeploy-application: needs codedeploy.group too"},
		{flag: "--codedeploy-group=a/b", want: "no slash"},
		{flag: "--codedeploy-agent-check= ", want: "must be a shell command"},
		{flag: "--ready-check= ", want: "must be a shell command"},
		{flag: "--ready-timeout=0s", want: "must be from 1s"},
		{flag: "--launch-hook=a b", want: "must be 1 to 255 letters"},
		{flag: "--config=testdata/absent.hcl", want: "testdata/absent.hcl: no such file"},
	} {
		if _, err := load(t, c.file, []string{c.variable}, c.flag); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestEveryFlagIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	_, settings, _ := strings.Cut(string(manual), "\n## Daemon settings\n")
	newFlags().VisitAll(func(f *pflag.Flag) {
		_, row, found := strings.Cut(settings, "\n| `--"+f.Name+"` ")
		row, _, _ = strings.Cut(row, "\n")
		if !found || strings.Trim(f.DefValue, "[]") != "" && !strings.Contains(row, "| `"+f.DefValue+"` |") {
			t.Errorf("docs/reference.md has no row for --%s with the default %q", f.Name, strings.Trim(f.DefValue, "[]"))
		}
	})
}

func TestFurtherGroups(t *testing.T) {
	const first = "codedeploy {\napplication = \"shop\"\ngroup = \"web\"\n"
	want := []roster.Fleet{{Application: "a,b", Group: "c"}, {Application: "d", Group: "e"}}
	flags := newFlags()
	if err := flags.Parse(strings.Fields("--codedeploy-application shop --codedeploy-group web --codedeploy-then a,b/c --codedeploy-then d/e")); err != nil {
		t.Fatal(err)
	}
	exported, _ := config.Export(flags)
	for _, c := range []struct{ file, variable, flags, problem string }{
		{file: first + `then = ["a,b/c", "d/e",]` + "\n}"},
		{file: string(exported)},
		{file: first + "}", variable: "a,b/c d/e"},
		{file: first + `then = ["x/y"]` + "\n}", flags: "--codedeploy-then a,b/c --codedeploy-then d/e"},
		{file: first + `then = "a/b"` + "\n}", problem: "must be a list"},
		{file: first + "}", flags: "--codedeploy-then a/b --codedeploy-then a/b", problem: "names a/b twice"},
		{file: first + "}", flags: "--codedeploy-then shop/web", problem: "first deployment group already"},
		{file: first + "}", flags: "--codedeploy-then a/b/c", problem: "APP/GROUP"},
		{file: first + "}", flags: "--codedeploy-then api", problem: "APP/GROUP"},
		{file: first + "}", flags: "--codedeploy-then " + strings.Repeat("a", 59) + "/" + strings.Repeat("b", 60), problem: "limit of 128 characters"},
		{flags: "--codedeploy-then a/b", problem: "needs codedeploy.group"},
	} {
		got, err := load(t, c.file, []string{"ROLLCALL_CODEDEPLOY_THEN=" + c.variable}, strings.Fields(c.flags)...)
		if c.problem == "" && !slices.Equal(got.CodeDeploy.Then, want) || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%+v: got %v, %v", c, got.CodeDeploy.Then, err)
		}
	}
}
