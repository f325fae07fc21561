package batchreplace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// Goal is a rollout.Goal that the environment which Replaces names is ready to delete. Queues need not
// exist yet, and without Replaces nothing is handed over.
type Goal struct{ Handover }

// Names implements rollout.Goal.
func (g *Goal) Names() ([]cloud.Name, error) {
	_, names, err := g.resolved()
	return names, err
}

// Target implements rollout.Goal.
func (g *Goal) Target() string {
	h, _, _ := g.resolved()
	return strings.Join(h.Queues, ",")
}

// Compare implements rollout.Goal.
func (g *Goal) Compare(ctx context.Context, s *rollout.Session) (c rollout.Comparison, _ error) {
	h, _, err := g.resolved()
	if err != nil {
		return c, err
	}
	w := new(work).connect(s)
	v, err := w.observe(ctx)
	if err != nil {
		return c, err
	}
	past, err := rollout.ReadPast[handover](ctx, s, g.Target(), HandoverKind)
	if err != nil {
		return c, err
	}
	c.Serves, h.declared = v.serving(h.Queues), true
	listed := v.listedBy(h.Queues)
	// A handover that the command line has finished is news to the caller.
	if i := slices.IndexFunc(past.Rollouts, rollout.Finished[handover].Served); i >= 0 && !slices.Contains(listed, h.Replaces) {
		if last := past.Rollouts[i].Work.Green; last != h.Environment && slices.Contains(listed, last) {
			h.Replaces, g.Replaces = last, last
		}
	}
	switch {
	case h.Replaces == "" && len(listed) > 0 && !slices.Contains(listed, h.Environment):
		c.Notes = append(c.Notes, fmt.Sprintf("the queues list %s, which nothing will drain: if it is to be deleted, name it in %s",
			strings.Join(listed, " and "), usage.Replaces))
	case h.Replaces != "" && h.Replaces != h.Environment:
		var retired bool
		if retired, err = w.retired(ctx, v, v.environments[h.Replaces]); !retired {
			c.Differs = h.Replaces + " is still in use"
		}
	}
	differs := c.Differs != ""
	c.Requests = func(rollout.Terms) []rollout.Request {
		if !differs {
			return nil
		}
		return []rollout.Request{h}
	}
	return c, err
}
