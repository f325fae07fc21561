// Package cloudwatch is the sandbox's alarms. Methods assume that the world is held.
package cloudwatch

import "rollcall/internal/sandbox/world"

// State is an alarm's state.
type State string

// The states.
const (
	OK    State = "OK"
	Alarm State = "ALARM"
)

// Service is CloudWatch.
type Service struct {
	w         *world.World
	states    map[string]State
	observers []func()
}

// New returns a CloudWatch with no alarms.
func New(w *world.World) *Service { return &Service{w: w, states: map[string]State{}} }

// Observe calls fn whenever an alarm is set, with the world held.
func (s *Service) Observe(fn func()) { s.observers = append(s.observers, fn) }

// SetState sets an alarm, and creates it if it is new.
func (s *Service) SetState(name string, state State) {
	s.states[name] = state
	s.w.Notef("alarm %s is %s", name, state)
	for _, fn := range s.observers {
		fn()
	}
}

// Ringing reports whether the alarm is in the state ALARM.
func (s *Service) Ringing(name string) bool { return s.states[name] == Alarm }
