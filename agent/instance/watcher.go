package instance

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"rollcall/agent/health"
)

// Reading is the last that metadata said of one item.
type Reading[T any] struct {
	Value T
	// Known is false before the first read and after a failed one. An unknown
	// item neither starts nor ends anything.
	Known bool
}

// Readings is what is about to happen to the instance.
type Readings struct {
	TargetState Reading[TargetState]
	Spot        Reading[Spot]
	Rebalance   Reading[time.Time]
	Maintenance Reading[[]Maintenance]
}

const (
	// Termination and Spot notices give minutes at most, and the others hours.
	urgentEvery      = time.Second
	rebalanceEvery   = 10 * time.Second
	maintenanceEvery = 30 * time.Second
)

// WatchOptions is what a Watcher needs.
type WatchOptions struct {
	Metadata *Metadata
	// Rebalance says whether to read rebalance recommendations.
	Rebalance bool
	// Tell gets the readings after each read. It must not block.
	Tell     func(Readings)
	Loop     *health.Loop
	Registry prometheus.Registerer
}

// Watcher polls the items that announce an instance's end.
type Watcher struct {
	opts   WatchOptions
	errors *prometheus.CounterVec
	items  []*item

	mu       sync.Mutex
	readings Readings
}

// item is one path and its schedule.
type item struct {
	name, path string
	every      time.Duration
	// take parses a reply into the readings or, given an error, marks it unknown.
	take    func(body string, err error) error
	problem error
}

func into[T any](r *Reading[T], parse func(string) (T, error)) func(string, error) error {
	return func(body string, err error) error {
		var value T
		if err == nil {
			value, err = parse(body)
		}
		*r = Reading[T]{value, err == nil}
		return err
	}
}

// NewWatcher makes no call.
func NewWatcher(opts WatchOptions) *Watcher {
	w := &Watcher{opts: opts, errors: promauto.With(opts.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_metadata_errors_total", Help: "Reads of instance metadata that failed or could not be believed, by item and kind.",
	}, []string{"item", "kind"})}
	o := &w.readings
	w.items = []*item{
		{name: "target", path: "autoscaling/target-lifecycle-state", every: urgentEvery, take: into(&o.TargetState, parseTargetState)},
		{name: "spot", path: "spot/instance-action", every: urgentEvery, take: into(&o.Spot, parseSpot)},
		{name: "maintenance", path: "events/maintenance/scheduled", every: maintenanceEvery, take: into(&o.Maintenance, parseMaintenance)},
	}
	o.Rebalance.Known = !opts.Rebalance
	if opts.Rebalance {
		w.items = append(w.items, &item{
			name: "rebalance", path: "events/recommendations/rebalance", every: rebalanceEvery, take: into(&o.Rebalance, parseRebalance),
		})
	}
	for _, it := range w.items {
		w.errors.WithLabelValues(it.name, "failed")
		w.errors.WithLabelValues(it.name, "malformed")
	}
	return w
}

// ReadTargetState reads the target lifecycle state once, ahead of Run.
func (w *Watcher) ReadTargetState(ctx context.Context) { w.read(ctx, w.items[0]) }

// Run polls until ctx ends. Each item has its own loop, so a slow one delays no other.
func (w *Watcher) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, it := range w.items {
		loops.Go(func() {
			ticker := time.NewTicker(it.every)
			defer ticker.Stop()
			for ctx.Err() == nil {
				w.read(ctx, it)
				select {
				case <-ticker.C:
				case <-ctx.Done():
				}
			}
		})
	}
	loops.Wait()
}

func (w *Watcher) read(ctx context.Context, it *item) {
	body, err := w.opts.Metadata.get(ctx, it.path)
	if ctx.Err() != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	it.problem = nil
	if err = it.take(body, err); err != nil {
		kind := "failed"
		if errors.Is(err, errMalformed) {
			kind = "malformed"
		}
		w.errors.WithLabelValues(it.name, kind).Inc()
		it.problem = fmt.Errorf("%s: %w", it.path, err)
	}
	var first error
	for _, other := range w.items {
		if first == nil {
			first = other.problem
		}
	}
	w.opts.Loop.Report(first)
	w.opts.Tell(w.readings)
}
