//go:build interop

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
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

func TestInteropTheDashboardCountsAFirstFailedCall(t *testing.T) {
	dashboard, err := os.ReadFile(filepath.Join(Root(t), "packaging/prometheus/dashboard.json"))
	if err != nil {
		t.Fatal(err)
	}
	query := regexp.MustCompile(`"expr": (".*rollcall_aws_calls_total.*")`).FindStringSubmatch(string(dashboard))[1]
	query = strings.NewReplacer("$__rate_interval", "2m", "$fleet", "web").Replace(query)
	// The series appears at 1 in the fourth minute, and rises no further.
	const series = `rollcall_aws_calls_total{operation="ecs:ListTasks",outcome="denied",fleet="web"}`
	at := func(minute string, want int) string {
		return fmt.Sprintf(`{expr: %s, eval_time: %s, exp_samples: [{labels: '{operation="ecs:ListTasks",outcome="denied"}', value: %d}]}`,
			query, minute, want)
	}
	file := filepath.Join(t.TempDir(), "dashboard_test.yml")
	test := fmt.Sprintf("tests: [{interval: 1m, input_series: [{series: '%s', values: '_ _ _ 1x9'}], promql_expr_test: [%s, %s, %s]}]",
		series, at("3m", 1), at("4m", 1), at("9m", 0))
	if err := os.WriteFile(file, []byte(test), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command(Tool(t, "promtool"), "test", "rules", file).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
