package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/fleet/roster"
)

var (
	selectorPattern = regexp.MustCompile(`(rollcall_\w+)(?:\{([^}]*)\})?`)
	matcherPattern  = regexp.MustCompile(`(\w+)[=!]~?=?"([^"]*)"`)
	groupingPattern = regexp.MustCompile(`(?:by|on) \(([^)]*)\)`)
	alertPattern    = regexp.MustCompile(`alert: (\w+)`)
)

// vocabulary holds each "metric", "metric label" and "metric label=value" of a scrape.
func vocabulary(scrape string) map[string]bool {
	known := map[string]bool{}
	for _, series := range selectorPattern.FindAllStringSubmatch(scrape, -1) {
		known[series[1]] = true
		for _, label := range matcherPattern.FindAllStringSubmatch(series[2], -1) {
			known[series[1]+" "+label[1]], known[series[1]+" "+label[1]+"="+label[2]] = true, true
		}
	}
	return known
}

// strangers lists the metrics, labels and values that a file's queries use in vain.
func strangers(file string, known map[string]bool) (unknown []string) {
	want := func(term string) {
		if !known[term] {
			unknown = append(unknown, term)
		}
	}
	fromScrapeJob := func(label string) bool { return label == "fleet" || label == "instance" }
	for line := range strings.Lines(strings.ReplaceAll(file, `\"`, `"`)) {
		for _, selector := range selectorPattern.FindAllStringSubmatch(line, -1) {
			metric := selector[1]
			want(metric)
			for _, matcher := range matcherPattern.FindAllStringSubmatch(selector[2], -1) {
				if fromScrapeJob(matcher[1]) {
					continue
				}
				want(metric + " " + matcher[1])
				for value := range strings.FieldsFuncSeq(matcher[2], func(r rune) bool { return r == '|' }) {
					want(metric + " " + matcher[1] + "=" + value)
				}
			}
			for _, grouping := range groupingPattern.FindAllStringSubmatch(line, -1) {
				for label := range strings.SplitSeq(grouping[1], ", ") {
					if !fromScrapeJob(label) {
						want(metric + " " + label)
					}
				}
			}
		}
	}
	return unknown
}

func TestAlertsAndDashboardUseRealMetrics(t *testing.T) {
	h := serving(t)
	read := func(path string) string {
		content, err := os.ReadFile("../../../" + path)
		h.must(err)
		return string(content)
	}
	_, scrape := h.get("/metrics")
	// A healthy daemon has yet to make these series. The drain tests pin the blocker's name.
	for _, outcome := range []cloud.Outcome{cloud.Throttled, cloud.Denied, cloud.Unknown} {
		scrape += fmt.Sprintf("rollcall_aws_calls_total{outcome=%q}\n", outcome)
	}
	for _, cause := range []ecscluster.Cause{
		ecscluster.NoRoom, ecscluster.Limits, ecscluster.Unhealthy, ecscluster.DeadAgent, roster.OtherHook, roster.HandlerWaits, roster.HandlerFailed,
	} {
		scrape += fmt.Sprintf("rollcall_drain_blocker{service=\"api\",cause=%q}\n", cause)
	}
	known := vocabulary(scrape)

	const mistakes = `sum by (hue) (rollcall_node_state{state=~"ready|redy"}) + sum(rollcall_nodes)`
	if got := strangers(mistakes, known); len(got) != 4 {
		t.Errorf("in %s the check found only %q", mistakes, got)
	}
	for _, name := range []string{"alerts.yml", "dashboard.json"} {
		file := read("packaging/prometheus/" + name)
		h.wantWords(name, file, "rollcall_node_state")
		if unknown := strangers(file, known); len(unknown) > 0 {
			t.Errorf("%s uses what the daemon does not export: %q", name, unknown)
		}
	}
	for _, alert := range alertPattern.FindAllStringSubmatch(read("packaging/prometheus/alerts.yml"), -1) {
		h.wantWords("docs/monitoring.md", read("docs/monitoring.md"), "`"+alert[1]+"`")
		h.wantWords("alerts_test.yml", read("packaging/prometheus/alerts_test.yml"), "alertname: "+alert[1])
	}
}
