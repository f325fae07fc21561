package scaleout

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"rollcall/internal/cloud"
)

// roundOutcome is how a round closed.
type roundOutcome string

const (
	roundSucceeded roundOutcome = "succeeded" // no target of its deployment failed
	roundFailed    roundOutcome = "failed"
	roundEmpty     roundOutcome = "empty"     // CodeDeploy found nothing outdated
	roundCovered   roundOutcome = "covered"   // no deployment was needed after all
	roundAbandoned roundOutcome = "abandoned" // the group can no longer take a catch-up
)

// sendOutcome is what came of a CreateDeployment call.
type sendOutcome string

const (
	sendCreated    sendOutcome = "created"
	sendBusy       sendOutcome = "busy"
	sendThrottled  sendOutcome = "throttled"
	sendRefused    sendOutcome = "refused"
	sendUnanswered sendOutcome = "unanswered"
	sendFound      sendOutcome = "found"      // an unanswered call had worked
	sendNotFound   sendOutcome = "not_found"  // it had not, as far as a search could tell
	sendSuperseded sendOutcome = "superseded" // it named a revision that a release had just replaced
)

type metrics struct {
	leaseHeld   prometheus.Gauge
	takeovers   prometheus.Counter
	rounds      *prometheus.CounterVec
	deployments *prometheus.CounterVec
	redundant   prometheus.Counter
	stops       *prometheus.CounterVec
	timeToReady prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	m := metrics{
		leaseHeld: with.NewGauge(prometheus.GaugeOpts{
			Name: "rollcall_lease_held", Help: "1 while this node leads its deployment group's roll call.",
		}),
		takeovers: with.NewCounter(prometheus.CounterOpts{
			Name: "rollcall_lease_takeovers_total", Help: "Leases that this node took from a leader that had fallen silent.",
		}),
		rounds: with.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_rounds_total", Help: "Rounds that this node closed, by outcome.",
		}, []string{"outcome"}),
		deployments: with.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_deployments_total", Help: "Attempts to create a deployment, and searches for unanswered ones, by outcome.",
		}, []string{"outcome"}),
		redundant: with.NewCounter(prometheus.CounterOpts{
			Name: "rollcall_redundant_deployments_total", Help: "Deployments beyond a round's one that this node discovered.",
		}),
		stops: with.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_stalled_stops_total", Help: "Calls to stop a catch-up that waited only for instances that would not answer, by outcome.",
		}, []string{"outcome"}),
		timeToReady: with.NewGauge(prometheus.GaugeOpts{
			Name: "rollcall_time_to_ready_seconds",
			Help: "Time from the daemon's start, or the node's return to service, to its proof; 0 until then.",
		}),
	}
	// A series must exist at zero for an alert on its first increase to fire.
	for _, o := range []roundOutcome{roundSucceeded, roundFailed, roundEmpty, roundCovered, roundAbandoned} {
		m.rounds.WithLabelValues(string(o))
	}
	for _, o := range []sendOutcome{
		sendCreated, sendBusy, sendThrottled, sendRefused, sendUnanswered, sendFound, sendNotFound, sendSuperseded,
	} {
		m.deployments.WithLabelValues(string(o))
	}
	for _, o := range []cloud.Outcome{cloud.OK, cloud.Throttled, cloud.Denied, cloud.Refused, cloud.Unknown} {
		m.stops.WithLabelValues(string(o))
	}
	return m
}

func (m metrics) sent(o sendOutcome) { m.deployments.WithLabelValues(string(o)).Inc() }
