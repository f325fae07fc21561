package drain

import (
	"cmp"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// outcome is how a drain ended.
type outcome string

const (
	emptied   outcome = "emptied"
	timedOut  outcome = "deadline"
	cancelled outcome = "cancelled"
)

type metrics struct{ drains, calls *prometheus.CounterVec }

func registerMetrics(registry prometheus.Registerer, report func() Report) metrics {
	registry.MustRegister(collector{
		report: report,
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
	report                    func() Report
	active, deadline, blocker *prometheus.Desc
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	out <- c.active
	out <- c.deadline
	out <- c.blocker
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		for i := range labels {
			labels[i] = strings.ToValidUTF8(labels[i], "?")
		}
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ruling, deadline := "", 0.0
	if drain := c.report().Drain; drain != nil && drain.Notice != "" {
		ruling, deadline = drain.Notice, float64(drain.Deadline.Unix())
		for _, b := range drain.Blockers {
			gauge(c.blocker, 1, cmp.Or(b.Task, b.Hook, b.Handler), b.Service, b.Cause)
		}
	}
	gauge(c.deadline, deadline)
	for _, k := range kinds {
		if string(k) == ruling {
			gauge(c.active, 1, string(k))
		} else {
			gauge(c.active, 0, string(k))
		}
	}
}
