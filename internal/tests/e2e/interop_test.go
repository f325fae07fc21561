//go:build interop

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"rollcall/internal/tests/interop"
)

func TestInteropPromtoolAcceptsAScrape(t *testing.T) {
	check := exec.Command(interop.Tool(t, "promtool"), "check", "metrics")
	h := serving(t)
	_, scrape := h.get("/metrics")
	h.wantWords("the scrape", scrape, "rollcall_node_state")
	check.Stdin = strings.NewReader(scrape)
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}
