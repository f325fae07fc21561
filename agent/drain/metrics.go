package drain

import (
	"cmp"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"rollcall/internal/fleet/roster"
)

// outcome is how a drain ended.
type outcome string

const (
	emptied   outcome = "emptied"
	timedOut  outcome = "deadline"
	cancelled outcome = "cancelled"
)

type metrics struct{ drains, calls *prometheus.CounterVec }

func registerMetrics(registry prometheus.Registerer, report func() roster.Host) metrics {
	registry.MustRegister(collector{
		report: report,
		problem: prometheus.NewDesc("rollcall_drain_problem",
			"1 for each part of a drain that would not work now, and 0 for the others.", []string{"part"}, nil),
		maintenance: prometheus.NewDesc("rollcall_maintenance_timestamp_seconds",
			"When the instance's next scheduled event may begin; 0 if there is none.", nil, nil),
		stuck: prometheus.NewDesc("rollcall_drain_undo_stuck",
			"1 if no notice is left and the host cannot return to service, and 0 otherwise.", nil, nil),
		active: prometheus.NewDesc("rollcall_drain_active",
			"1 for the kind of notice whose deadline rules the drain under way, and 0 for the others.", []string{"notice"}, nil),
		deadline: prometheus.NewDesc("rollcall_drain_deadline_timestamp_seconds",
			"When the drain under way releases the host, empty or not; 0 if there is none.", nil, nil),
		blocker: prometheus.NewDesc("rollcall_drain_blocker",
			"1 for each task, handler or other lifecycle hook that holds this draining host, with the cause.",
			[]string{"name", "service", "cause"}, nil),
	})
	drains := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_drains_total", Help: "Drains that have ended, by outcome.",
	}, []string{"outcome"})
	for _, o := range []outcome{emptied, timedOut, cancelled} {
		drains.WithLabelValues(string(o))
	}
	calls := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_drain_handler_runs_total", Help: "Runs of the drain handler that have ended, by outcome.",
	}, []string{"outcome"})
	for _, r := range []result{succeeded, failed, ranOut} {
		calls.WithLabelValues(string(r))
	}
	return metrics{drains, calls}
}

// collector reads the report at scrape time, so that a task's series goes with it.
type collector struct {
	report                      func() roster.Host
	active, deadline, blocker   *prometheus.Desc
	problem, maintenance, stuck *prometheus.Desc
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.active, c.deadline, c.blocker, c.problem, c.maintenance, c.stuck} {
		out <- desc
	}
}

func oneIf(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		for i := range labels {
			labels[i] = strings.ToValidUTF8(labels[i], "?")
		}
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	host := c.report()
	ruling, deadline := "", 0.0
	if drain := host.Drain; drain != nil && drain.Notice != "" {
		ruling, deadline = drain.Notice, float64(drain.Deadline.Unix())
		for _, b := range drain.Blockers {
			gauge(c.blocker, 1, cmp.Or(b.Task, b.Hook, b.Handler), b.Service, b.Cause)
		}
	}
	gauge(c.deadline, deadline)
	for _, k := range kinds {
		gauge(c.active, oneIf(string(k) == ruling), string(k))
	}
	gauge(c.stuck, oneIf(host.Drain != nil && host.Drain.Stuck))
	gauge(c.maintenance, max(float64(host.Maintenance.NotBefore.Unix()), 0))
	gauge(c.problem, oneIf(host.DrainProblems.Hook != ""), "hook")
	gauge(c.problem, oneIf(host.DrainProblems.Cluster != ""), "cluster")
	gauge(c.problem, oneIf(host.DrainProblems.Handler != ""), "handler")
}
