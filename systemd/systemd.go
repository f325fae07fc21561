// Package systemd holds the daemon's unit, and keeps systemd told of its health.
package systemd

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/hashicorp/go-hclog"
)

//go:embed rollcalld.service
var unit string

// AccountScript is a shell script that makes the unit's user and folders.
//
//go:embed account.sh
var AccountScript string

// Unit returns the packages' unit, for a daemon at the given absolute path.
func Unit(program string) (string, error) {
	if strings.ContainsAny(program, `"'\`) || strings.Contains(program, "{{") || strings.ContainsFunc(program, unicode.IsControl) {
		return "", fmt.Errorf("a service cannot run from %q: move it to a path with no quote, backslash, {{ or control character", program)
	}
	if strings.HasPrefix(program, "/tmp/") || strings.HasPrefix(program, "/var/tmp/") {
		return "", fmt.Errorf("the service has temporary folders of its own, so it would not see %q: move it to /usr/local/bin", program)
	}
	// systemd expands % in a program's path, but not $.
	quoted := `"` + strings.ReplaceAll(program, "%", "%%") + `"`
	return strings.Replace(unit, "ExecStart=/usr/bin/rollcalld", "ExecStart="+quoted, 1), nil
}

// Notify says that the daemon has started, then feeds the watchdog until ctx ends,
// but only while stuck returns nil. Outside systemd it does nothing.
func Notify(ctx context.Context, stuck func() error, log hclog.Logger) {
	tell := func(state string) {
		if _, err := daemon.SdNotify(false, state); err != nil {
			log.Warn("cannot reach systemd", "problem", err)
		}
	}
	tell(daemon.SdNotifyReady)
	limit, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		log.Warn("cannot read the watchdog's settings", "problem", err)
	}
	if limit > 0 {
		feed(ctx, limit, stuck, func() { tell(daemon.SdNotifyWatchdog) }, log)
	}
}

func feed(ctx context.Context, limit time.Duration, stuck func() error, ping func(), log hclog.Logger) {
	ticker := time.NewTicker(limit / 4)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := stuck(); err != nil {
			log.Error("not feeding the watchdog, so systemd will restart the daemon", "problem", err)
			continue
		}
		ping()
	}
}
