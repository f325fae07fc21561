package simulation

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/internal/pace"
)

// handler stands for a drain handler that is quick, slow, failing or hung.
type handler struct {
	takes time.Duration
	fails error

	mu sync.Mutex
	// finished is when it first ran to its end on each instance.
	finished map[string]time.Time
}

// drawHandler returns nil for a fleet that has none.
func drawHandler(dice *rand.Rand) *handler {
	all := []*handler{{}, {takes: 2 * time.Minute}, {takes: 20 * time.Second, fails: errors.New("exit status 1")}, {takes: 24 * time.Hour}, nil, nil}
	return all[dice.IntN(len(all))]
}

func (h *handler) run(ctx context.Context, args, _ []string, _ hclog.Logger) error {
	if err := pace.Sleep(ctx, h.takes); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.finished == nil {
		h.finished = map[string]time.Time{}
	}
	h.finished[args[1]] = cmp.Or(h.finished[args[1]], time.Now())
	return h.fails
}

// endedBy reports whether there is no handler, or it had finished on the instance by then.
func (h *handler) endedBy(instance string, at time.Time) bool {
	if h == nil {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	finished, ran := h.finished[instance]
	return ran && !finished.After(at)
}
