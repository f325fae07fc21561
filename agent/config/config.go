// Package config is the daemon's settings: what they are, where they come from,
// and what makes one wrong.
package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
)

// Config is every setting of the daemon.
type Config struct {
	Table      string
	Listen     string
	StateDir   string
	Log        Log
	LeaseTTL   time.Duration
	CodeDeploy CodeDeploy
	Launch     Launch
	Drain      Drain
}

// Log says what the daemon logs, and how.
type Log struct {
	Level hclog.Level
	JSON  bool
}

// CodeDeploy is the roll call's settings. With no Application there is no roll call.
type CodeDeploy struct {
	Application string
	Group       string
	// Then are further deployment groups, each installed after the one before.
	Then []roster.Fleet
	// AgentCheck is a shell command. If it is empty, the agent's process is looked for.
	AgentCheck string
	MaxWait    time.Duration
	// Parallel installs on all new hosts at once, when no outdated instance is serving.
	Parallel bool
	// StopStalled stops a catch-up of rollcall's that waits only for instances that will not answer.
	StopStalled bool
	// IgnoreAlarms overrides the group's alarms for a catch-up, when no outdated instance is serving.
	IgnoreAlarms bool
}

// Launch is the settings for bringing a new host into service.
type Launch struct {
	// ReadyCheck is a shell command, or "".
	ReadyCheck   string
	ReadyTimeout time.Duration
	Hook         string
}

// Drain is the settings for emptying a host.
type Drain struct {
	// Handler is the path of a program, or "".
	Handler         string
	ECSAgentURL     string
	Hook            string
	Timeout         time.Duration
	Standalone      Standalone
	MaintenanceLead time.Duration
	OnMaintenance   bool
	OnRebalance     bool
}

// Standalone is what a drain does about tasks that belong to no service.
type Standalone string

// The choices.
const (
	AwaitStandalone Standalone = "wait"
	StopStandalone  Standalone = "stop"
)

// setting is one row of the table below. Its key in the file gives its flag and
// its variable. A word in backquotes in its help names the flag's argument.
type setting struct {
	key      string
	fallback string
	set      func(text string) error
	help     string
}

const (
	applicationKey = "codedeploy.application"
	groupKey       = "codedeploy.group"
	// thenKey is the one setting that is a list. Its text has an entry on each line.
	thenKey = "codedeploy.then"
)

func (c *Config) settings() []setting {
	return []setting{
		{"table", store.DefaultName, text(&c.Table, CheckTable), "`name` of the DynamoDB table"},
		{"listen", "127.0.0.1:19470", text(&c.Listen, checkAddress), "`address` of /metrics, /healthz, /readyz and /status"},
		{"state_dir", "/var/lib/rollcall", text(&c.StateDir, checkFolder), "`folder` for what must outlast a restart"},
		{"log.level", "info", choice(&c.Log.Level, hclog.LevelFromString, "trace", "debug", "info", "warn", "error"),
			"least `level` to log: trace, debug, info, warn or error"},
		{"log.format", "text", choice(&c.Log.JSON, func(s string) bool { return s == "json" }, "text", "json"), "log `format`: text or json"},
		{"lease.ttl", "15s", duration(&c.LeaseTTL, time.Second, 10*time.Minute), "`duration` after which a silent leader is replaced"},
		{applicationKey, "", text(&c.CodeDeploy.Application, checkCodeDeployName), "`name` of the CodeDeploy application (unset: no roll call)"},
		{groupKey, "", text(&c.CodeDeploy.Group, checkCodeDeployName), "`name` of its deployment group"},
		{thenKey, "", groups(&c.CodeDeploy.Then), "a further `APP/GROUP`, installed after the one before; may be repeated"},
		{"codedeploy.agent_check", "", text(&c.CodeDeploy.AgentCheck, checkCommand),
			"shell `command` that exits 0 once the CodeDeploy agent runs (unset: look for its process)"},
		{"codedeploy.max_wait", "3m", duration(&c.CodeDeploy.MaxWait, time.Second, time.Hour),
			"`duration` for which a round waits for the absent"},
		{"codedeploy.parallel", on, onOff(&c.CodeDeploy.Parallel), "install on all new hosts at once, whenever no outdated instance is serving"},
		{"codedeploy.stop_stalled", on, onOff(&c.CodeDeploy.StopStalled),
			"stop rollcall's own catch-up when it waits only for instances that are stopped, terminated or silent"},
		{"codedeploy.ignore_alarms", off, onOff(&c.CodeDeploy.IgnoreAlarms),
			"override the deployment group's alarms for a catch-up, whenever no outdated instance is serving"},
		{"ready.check", "", text(&c.Launch.ReadyCheck, checkCommand),
			"shell `command` that must exit 0, after any installs, before the node is ready"},
		{"ready.timeout", "30m", duration(&c.Launch.ReadyTimeout, time.Second, 48*time.Hour),
			"`duration` that the ready check may take to pass, before the node is failed"},
		{"launch.hook", "rollcall-launch", text(&c.Launch.Hook, checkHookName),
			"`name` of the launch hook that this daemon completes once the node is ready"},
		{"drain.ecs_agent_url", "http://127.0.0.1:51678", text(&c.Drain.ECSAgentURL, checkURL), "`URL` of the ECS agent's local endpoint"},
		{"drain.handler", "", text(&c.Drain.Handler, checkProgram), "`path` of a program to run on each notice"},
		{"drain.hook", "rollcall-drain", text(&c.Drain.Hook, checkHookName), "`name` of the terminate hook that this daemon completes"},
		{"drain.timeout", "30m", duration(&c.Drain.Timeout, time.Second, 48*time.Hour),
			"`duration` after which a draining host is released, empty or not"},
		{"drain.standalone", "wait", choice(&c.Drain.Standalone, func(s string) Standalone { return Standalone(s) }, "wait", "stop"),
			"`policy` for tasks that belong to no service: wait or stop"},
		{"drain.maintenance_lead", "1h", duration(&c.Drain.MaintenanceLead, 0, 14*24*time.Hour),
			"`duration` ahead of scheduled maintenance at which to drain, if it is this host's turn"},
		{"drain.on_maintenance", on, onOff(&c.Drain.OnMaintenance), "drain for scheduled maintenance"},
		{"drain.on_rebalance", off, onOff(&c.Drain.OnRebalance), "drain on a Spot rebalance recommendation"},
	}
}

// Default is the configuration when nothing is set.
func Default() Config {
	var c Config
	for _, s := range c.settings() {
		if err := s.set(s.fallback); err != nil {
			panic(fmt.Sprintf("the default of %s: %v", s.key, err)) // no input can cause this
		}
	}
	return c
}

func text(field *string, check func(string) error) func(string) error {
	return func(s string) error {
		*field = s
		return check(s)
	}
}

func choice[T any](field *T, meaning func(string) T, words ...string) func(string) error {
	return func(s string) error {
		if s = strings.ToLower(s); !slices.Contains(words, s) {
			return fmt.Errorf("must be one of %s", strings.Join(words, ", "))
		}
		*field = meaning(s)
		return nil
	}
}

// The values of a setting that is true or false. Its flag needs no value to turn it on.
const on, off = "true", "false"

func onOff(field *bool) func(string) error {
	return choice(field, func(s string) bool { return s == on }, on, off)
}

func duration(field *time.Duration, least, most time.Duration) func(string) error {
	return func(s string) error {
		d, err := time.ParseDuration(s)
		if err != nil {
			return errors.New(`must be a duration with its unit, such as "30s" or "2m"`)
		}
		if d < least || d > most {
			return fmt.Errorf("must be from %s to %s", least, most)
		}
		*field = d
		return nil
	}
}

var (
	tableName      = regexp.MustCompile(`^[a-zA-Z0-9_.-]+$`)
	hookName       = regexp.MustCompile(`^[A-Za-z0-9_/-]+$`)
	codeDeployName = regexp.MustCompile(`^[^/\pC\s]([^/\pC]*[^/\pC\s])?$`)
)

// CheckTable says what, if anything, DynamoDB would find wrong with a table's name.
func CheckTable(name string) error {
	if len(name) < 3 || len(name) > 255 || !tableName.MatchString(name) {
		return errors.New("must be 3 to 255 letters, digits, dots, dashes and underscores")
	}
	return nil
}

func checkCodeDeployName(name string) error {
	if name != "" && (len(name) > 100 || !codeDeployName.MatchString(name)) {
		return errors.New("must be at most 100 characters, with no slash, control character or space at either end")
	}
	return nil
}

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return errors.New(`must be a host and a port from 0 to 65535, such as "127.0.0.1:19470"`)
	}
	return nil
}

func checkURL(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" {
		return errors.New(`must be a URL such as "http://127.0.0.1:51678"`)
	}
	return nil
}

func checkHookName(name string) error {
	if len(name) > 255 || !hookName.MatchString(name) {
		return errors.New("must be 1 to 255 letters, digits, dashes, underscores and slashes")
	}
	return nil
}

func checkFolder(path string) error {
	if strings.TrimSpace(path) == "" || strings.ContainsAny(path, "\x00\r\n") {
		return errors.New("must be the path of a folder")
	}
	return nil
}

func checkProgram(path string) error {
	if path != "" && checkFolder(path) != nil {
		return errors.New("must be the path of a program, or empty")
	}
	return nil
}

// A blank command exits 0, and so would pass whatever the state of the host.
func checkCommand(command string) error {
	if command != "" && strings.TrimSpace(command) == "" || strings.ContainsRune(command, 0) {
		return errors.New("must be a shell command, or empty")
	}
	return nil
}
