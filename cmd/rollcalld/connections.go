package main

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections is far more than scrapers and health checks need, and takes about 2 MB.
const maxConnections = 100

// connections caps a server's connections. It closes the one that has been quiet for longest,
// because refusing the newest would let idle clients keep a health check out.
type connections struct {
	mu sync.Mutex
	// open is in order of last activity.
	open []net.Conn
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.open, conn)
	if i >= 0 {
		c.open = slices.Delete(c.open, i, i+1)
	}
	if state == http.StateNew || i >= 0 && state != http.StateClosed {
		c.open = append(c.open, conn)
	}
	if len(c.open) > maxConnections {
		_ = c.open[0].Close() // its own goroutine sees that, and tidies up
		c.open = slices.Delete(c.open, 0, 1)
	}
}
