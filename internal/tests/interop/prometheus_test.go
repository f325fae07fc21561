//go:build interop

package interop

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestInteropPromtoolAcceptsTheScrapeJobAndTheAlerts(t *testing.T) {
	for _, args := range [][]string{{"check", "config", "prometheus.yml"}, {"test", "rules", "alerts_test.yml"}} {
		cmd := exec.Command(Tool(t, "promtool"), args...)
		cmd.Dir = filepath.Join(Root(t), "packaging/prometheus")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}
