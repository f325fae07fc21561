package gateway

import (
	"net/http"
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
)

// keepReplies is longer than any read is stale for.
const keepReplies = time.Minute

type reply struct {
	at time.Time
	wire.Response
}

// RememberReads makes the gateway keep its recent replies, for faults that are Stale.
func (g *Gateway) RememberReads() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.replies = map[string][]reply{}
}

// lagging notes a reply, and returns the oldest that the same request has had within the lag.
func (g *Gateway) lagging(c Call, r *wire.Request, fresh wire.Response, lag time.Duration) wire.Response {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.replies == nil || c.Service == "dynamodb" || c.Service == "s3" { // AWS promises that their reads can be consistent
		return fresh
	}
	if fresh.Status == http.StatusForbidden { // a denial is about one caller, and is no state to trail
		return fresh
	}
	request := c.Action() + " " + r.HTTP.URL.RequestURI() + " " + string(r.Body)
	recent := slices.DeleteFunc(g.replies[request], func(old reply) bool { return c.At.Sub(old.at) > keepReplies })
	g.replies[request] = append(recent, reply{c.At, fresh})
	if i := slices.IndexFunc(recent, func(old reply) bool { return c.At.Sub(old.at) < lag }); i >= 0 {
		fresh = recent[i].Response
	}
	fresh.Header = fresh.Header.Clone()
	return fresh
}
