package ecs

import (
	"slices"
	"time"
)

// Change is a state and the time at which it began.
type Change[T any] struct {
	At time.Time
	To T
}

// History is a thing's states, oldest first. Tests judge by it, and lagging
// reads are served from it.
type History[T any] []Change[T]

// at gives the state at a time. It is not ok before the first.
func (h History[T]) at(when time.Time) (state T, ok bool) {
	for _, c := range slices.Backward(h) {
		if !c.At.After(when) {
			return c.To, true
		}
	}
	return state, false
}

// readTime is the moment that reads show.
func (s *Service) readTime() time.Time { return s.w.Now().Add(-s.Switches.ReadLag) }
