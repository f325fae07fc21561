package agent

import (
	"context"
	"errors"
	"runtime"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"rollcall/internal/buildinfo"
	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
)

func (a *Agent) registerMetrics() {
	promauto.With(a.env.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "rollcall_build_info", Help: "Always 1; the labels give the build.",
		ConstLabels: prometheus.Labels{"version": buildinfo.Version(), "goversion": runtime.Version()},
	}).Set(1)
	a.env.Registry.MustRegister(statusCollector{
		status: a.Status,
		state:  prometheus.NewDesc("rollcall_node_state", "1 for the state that this node is in, and 0 for the others.", []string{"state"}, nil),
	})
}

// statusCollector reads the state at scrape time, so that it cannot differ from /status.
type statusCollector struct {
	status func() Status
	state  *prometheus.Desc
}

func (c statusCollector) Describe(out chan<- *prometheus.Desc) { out <- c.state }

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	present := c.status().State
	// Labels come from this list, never from the table.
	for _, state := range roster.OwnStates {
		value := 0.0
		if state == present {
			value = 1
		}
		out <- prometheus.MustNewConstMetric(c.state, prometheus.GaugeValue, value, string(state))
	}
}

func countCalls(cfg aws.Config, registry prometheus.Registerer) aws.Config {
	calls := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_aws_calls_total", Help: "AWS API calls by IAM action and outcome. The SDK's retries count as part of their call.",
	}, []string{"operation", "outcome"})
	return cloud.Around(cfg, "rollcall.count", func(ctx context.Context, action string, call func(context.Context) error) error {
		err := call(ctx)
		if !errors.Is(err, context.Canceled) {
			calls.WithLabelValues(action, string(cloud.Classify(err))).Inc()
		}
		return err
	})
}
