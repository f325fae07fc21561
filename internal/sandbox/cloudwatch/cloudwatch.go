// Package cloudwatch is the sandbox's alarms. Methods assume that the world is held.
package cloudwatch

import (
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// State is an alarm's state.
type State string

// The states.
const (
	OK     State = "OK"
	Alarm  State = "ALARM"
	NoData State = "INSUFFICIENT_DATA"
)

// Kind is an alarm's type.
type Kind string

// The kinds.
const (
	Metric    Kind = "MetricAlarm"
	Composite Kind = "CompositeAlarm"
	Log       Kind = "LogAlarm"
)

// Spec describes an alarm. No metric drives it: its state is set by hand.
type Spec struct {
	Kind Kind
	// Period and Periods are what a metric or a log alarm evaluates, and Rule is a composite's.
	Period  time.Duration
	Periods int
	Rule    string
	// Evaluation is its EvaluationState, such as EVALUATION_ERROR, or "".
	Evaluation string
}

type alarm struct {
	Spec
	// changes has the present state last.
	changes []change
}

type change struct {
	at time.Time
	to State
}

func (a *alarm) present() change { return a.changes[len(a.changes)-1] }

// Service is CloudWatch.
type Service struct {
	wire.CBOR
	// RateLimited holds DescribeAlarms to its default quota, which all callers share.
	RateLimited bool
	// HistoryLag keeps a change out of the history for this long, on the caller's clock.
	HistoryLag time.Duration

	w         *world.World
	alarms    map[string]*alarm
	observers []func()
	bucket    world.Bucket
}

// New returns a CloudWatch with no alarms.
func New(w *world.World) *Service {
	s := &Service{w: w, alarms: map[string]*alarm{}}
	s.JSON = wire.JSON{Version: "1.0", Operations: map[string]wire.JSONOperation{
		"DescribeAlarms":       wire.Op(s.describeAlarms),
		"DescribeAlarmHistory": wire.Op(s.describeHistory),
		"SetAlarmState":        wire.Op(s.setAlarmState),
	}}
	return s
}

// Observe calls fn whenever an alarm is set, with the world held.
func (s *Service) Observe(fn func()) { s.observers = append(s.observers, fn) }

// SetState sets an alarm. A new one is a metric alarm that evaluates one period of a minute.
func (s *Service) SetState(name string, state State) {
	a := s.alarms[name]
	if a == nil {
		a = &alarm{Spec: Spec{Kind: Metric, Period: time.Minute, Periods: 1}}
		s.alarms[name] = a
	}
	if len(a.changes) == 0 || a.present().to != state {
		a.changes = append(a.changes, change{s.w.Now(), state})
	}
	s.w.Notef("alarm %s is %s", name, state)
	for _, fn := range s.observers {
		fn()
	}
}

// Spec returns an alarm's description, to be changed. It creates one that is new, as OK.
func (s *Service) Spec(name string) *Spec {
	if s.alarms[name] == nil {
		s.SetState(name, OK)
	}
	return &s.alarms[name].Spec
}

// Ringing reports whether the alarm is in the state ALARM.
func (s *Service) Ringing(name string) bool {
	return s.alarms[name] != nil && s.alarms[name].present().to == Alarm
}

// Delete removes an alarm.
func (s *Service) Delete(name string) { delete(s.alarms, name) }
