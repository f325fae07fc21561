package cloud

import (
	"strings"
	"time"
)

// Waits are times that a service is set up to take. No deadline may count them as slowness.
type Waits []wait

type wait struct {
	what string
	most time.Duration
}

// Add notes a wait, if it takes any time.
func (ws *Waits) Add(what string, most time.Duration) {
	if most > 0 {
		*ws = append(*ws, wait{what, most})
	}
}

// Total is the most that they add up to.
func (ws Waits) Total() (total time.Duration) {
	for _, w := range ws {
		total += w.most
	}
	return total
}

func (ws Waits) String() string {
	var each []string
	for _, w := range ws {
		each = append(each, w.what+" "+w.most.String())
	}
	return strings.Join(each, ", ")
}
