package e2e

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Alerts and dashboards depend on these names, so a change must show in review.
func TestMetricsMatchTheGoldenListAndTheManual(t *testing.T) {
	h := serving(t)
	_, scrape := h.get("/metrics")
	h.wantWords("the scrape", scrape, `rollcall_node_state{state="ready"} 1`, `rollcall_rounds_total{outcome="succeeded"} 1`,
		`rollcall_aws_calls_total{operation="codedeploy:CreateDeployment",outcome="ok"} 1`, "go_goroutines", "process_cpu_seconds_total")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scrape))
	h.must(err)
	manual, err := os.ReadFile("../../../docs/monitoring.md")
	h.must(err)

	var lines []string
	for name, family := range families {
		if !strings.HasPrefix(name, "rollcall_") {
			continue
		}
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		lines = append(lines, fmt.Sprintf("%s{%s} %s: %s\n", name, strings.Join(labels, ","), family.GetType(), family.GetHelp()))
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/monitoring.md lacks %s", name)
		}
	}
	slices.Sort(lines)
	got := strings.Join(lines, "")
	const golden = "testdata/metrics.txt"
	if *update {
		h.must(os.WriteFile(golden, []byte(got), 0o644))
	}
	want, err := os.ReadFile(golden)
	h.must(err)
	if got != string(want) {
		t.Errorf("the metrics differ from %s (-update rewrites it):\n%s", golden, got)
	}
}
