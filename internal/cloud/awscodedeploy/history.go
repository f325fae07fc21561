package awscodedeploy

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"
)

const (
	// History is read backwards in windows of time, because ListDeployments
	// promises no order. Each window is windowGrowth times the last, and the one
	// after lastWindow has no start.
	firstWindow  = 2 * time.Hour
	windowGrowth = 16
	lastWindow   = 400 * 24 * time.Hour
	// overlap covers a deployment that shows up in lists later than a newer one.
	overlap = 2 * time.Minute
	// searchCalls bounds a search for proof: this many calls to read further back,
	// and as many again to read the targets of past deployments.
	searchCalls = 100
)

// History is a growing copy of a group's deployments, so that each is read once.
// It is for one goroutine.
type History struct {
	client *Client
	byID   map[string]*entry
	newest []*entry // newest first
	absent map[string]time.Time

	// Every deployment created since horizon is known; a zero window means that
	// nothing is, and complete that there is nothing older.
	horizon  time.Time
	window   time.Duration
	complete bool

	reading, probing, owners budget
}

// entry is a deployment and what has been read of its targets.
type entry struct {
	Deployment
	// witnessed marks one that began or ran while this History watched. Reading it
	// is no part of the search, and costs none of its budget.
	witnessed bool
	// claimedBy is an instance whose proof it is. A launch deployment has no other target.
	claimedBy string
	// launched holds that target, if it has been asked for.
	launched instances
	targets  targets
}

// History returns an empty history. Refresh it before use.
func (c *Client) History() *History {
	h := &History{client: c, byID: map[string]*entry{}, absent: map[string]time.Time{}}
	h.RenewBudget()
	return h
}

// RenewBudget allows the search for proof its full number of calls again.
func (h *History) RenewBudget() { h.reading, h.probing = searchCalls, searchCalls }

// Refresh learns of new deployments and re-reads the unfinished. The first call
// reads from some time before since, which allows for clocks that differ.
func (h *History) Refresh(ctx context.Context, since time.Time) error {
	h.owners = ownerReads
	first := h.window == 0
	start := h.horizon
	witnessed := func(e *entry) bool { return e.witnessed }
	if first {
		start = since.Add(-firstWindow)
	} else if i := slices.IndexFunc(h.newest, witnessed); i >= 0 && h.newest[i].Created.Add(-overlap).After(start) {
		start = h.newest[i].Created.Add(-overlap)
	}
	ids, err := h.client.list(ctx, codedeploy.ListDeploymentsInput{CreateTimeRange: &types.TimeRange{Start: &start}}, nil)
	if err != nil {
		return err
	}
	// A deployment can outlast the first window. And among a thousand launch
	// deployments, a list finds those that ended for fewer calls than reading all.
	var active []string
	if first || slices.ContainsFunc(h.newest, func(e *entry) bool { return e.Kind == Launch && !e.Ended() }) {
		if active, err = h.client.list(ctx, codedeploy.ListDeploymentsInput{IncludeOnlyStatuses: activeStatuses}, nil); err != nil {
			return err
		}
	}
	ids = h.unknown(append(ids, active...))
	for _, e := range h.newest {
		if !e.Ended() && (e.Kind != Launch || !slices.Contains(active, e.ID)) {
			ids = append(ids, e.ID)
		}
	}
	if err := h.load(ctx, ids, !first, nil); err != nil {
		return err
	}
	if first {
		h.horizon, h.window = start, firstWindow
	}
	return nil
}

// Reread reads one deployment again, in one call. It returns nil if CodeDeploy
// does not show it.
func (h *History) Reread(ctx context.Context, id string) (*Deployment, error) {
	err := h.load(ctx, []string{id}, true, nil)
	return h.Get(id), err
}

// deepen reads the next window back. It reports false if there is none, or no
// budget for it.
func (h *History) deepen(ctx context.Context) (bool, error) {
	if h.complete || h.reading <= 0 {
		return false, nil
	}
	window := h.window * windowGrowth
	span := &types.TimeRange{End: aws.Time(h.horizon.Add(time.Second))}
	if window < lastWindow {
		span.Start = aws.Time(h.horizon.Add(-window))
	}
	ids, err := h.client.list(ctx, codedeploy.ListDeploymentsInput{CreateTimeRange: span}, &h.reading)
	if err == nil {
		err = h.load(ctx, h.unknown(ids), false, &h.reading)
	}
	if err != nil || h.reading <= 0 {
		return false, err
	}
	h.window, h.complete = window, span.Start == nil
	if !h.complete {
		h.horizon = *span.Start
	}
	return true, nil
}

func (h *History) unknown(ids []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(ids, func(id string) bool {
		skip := seen[id] || h.byID[id] != nil
		seen[id] = true
		return skip
	})
}

func (h *History) load(ctx context.Context, ids []string, witnessed bool, allowed *budget) error {
	defer func() {
		slices.SortStableFunc(h.newest, func(a, b *entry) int { return b.Created.Compare(a.Created) })
	}()
	for batch := range slices.Chunk(ids, batchSize) {
		if !allowed.spend() {
			return nil
		}
		found, err := h.client.get(ctx, batch)
		if err != nil {
			allowed.refund()
			return err
		}
		for _, d := range found {
			e := h.byID[d.ID]
			if e == nil {
				e = &entry{}
				h.byID[d.ID], h.newest = e, append(h.newest, e)
			}
			e.Deployment, e.witnessed = d, e.witnessed || witnessed || !d.Ended()
		}
	}
	return nil
}

// Get returns a known deployment, or nil.
func (h *History) Get(id string) *Deployment {
	if e := h.byID[id]; e != nil {
		return &e.Deployment
	}
	return nil
}

// Newest returns the newest known deployment that match accepts, or nil.
func (h *History) Newest(match func(*Deployment) bool) *Deployment {
	for _, e := range h.newest {
		if match(&e.Deployment) {
			return &e.Deployment
		}
	}
	return nil
}

// All returns the known deployments, oldest first.
func (h *History) All() []*Deployment {
	all := make([]*Deployment, 0, len(h.newest))
	for _, e := range slices.Backward(h.newest) {
		all = append(all, &e.Deployment)
	}
	return all
}

// Running returns the deployment that occupies the group, or nil. Launch
// deployments run beside others, so they do not count.
func (h *History) Running() *Deployment {
	return h.Newest(func(d *Deployment) bool { return !d.Ended() && (d.Kind == Release || d.Kind == CatchUp) })
}

// LastRelease returns the newest known release that succeeded, or nil.
func (h *History) LastRelease() *Deployment {
	return h.Newest(func(d *Deployment) bool { return d.Kind == Release && d.Succeeded() })
}
