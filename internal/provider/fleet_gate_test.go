package provider_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/sandbox/autoscaling"
)

func TestAFailedGateShowsTheReadyChecksOutput(t *testing.T) {
	hook := []autoscaling.Hook{{Name: "rollcall-launch", Transition: autoscaling.Launching}}
	for name, story := range map[string]struct {
		hooks        []autoscaling.Hook
		timeout, why string
	}{
		"at its time-out": {nil, "30s", "not ready after 30s"},
		"failed":          {nil, "15m", "did not pass in time"},
		"abandoned":       {hook, "15m", "keeps abandoning new hosts"},
	} {
		t.Run(name, func(t *testing.T) {
			inSandbox(t, func(c core) {
				c.Do(func() {
					c.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 2, Max: 2, Hooks: story.hooks})
				})
				settings := config.Default()
				settings.Launch.ReadyCheck, settings.Launch.ReadyTimeout = "check", time.Minute
				var mended atomic.Bool
				defer daemons.Start(c.Sandbox, daemons.Options{Config: settings, ReadyCheck: func(context.Context, string) (string, error) {
					if mended.Load() {
						return "", nil
					}
					return "curl --timeout 5\r\n\x1b[2Jrefused\n", errors.New("exit status 7")
				}}).Close()

				gate := c.tf.Resource("fleet_gate", block{"scaling_group": "web", "timeout": story.timeout})
				said := gate.Apply()
				c.expect(said, "ERROR", story.why, "\n  | curl --timeout 5\n  | \\x1b[2Jrefused\n")
				if strings.ContainsAny(said.String(), "\x1b\r") {
					c.Errorf("control characters reached the terminal: %q", said)
				}
				mended.Store(true)
				time.Sleep(2 * time.Minute)
				gate.Converges()
			})
		})
	}
}
