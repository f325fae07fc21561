// Package cloudwatch is the sandbox's alarms. Methods assume that the world is held.
package cloudwatch

import (
	"maps"
	"net/http"
	"slices"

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

// Service is CloudWatch.
type Service struct {
	wire.CBOR
	// Composite has the alarms that are made of others.
	Composite map[string]bool
	w         *world.World
	states    map[string]State
	observers []func()
}

// New returns a CloudWatch with no alarms.
func New(w *world.World) *Service {
	s := &Service{w: w, states: map[string]State{}, Composite: map[string]bool{}}
	s.JSON = wire.JSON{Version: "1.0", Operations: map[string]wire.JSONOperation{
		"DescribeAlarms": wire.Op(s.describeAlarms),
		"SetAlarmState":  wire.Op(s.setAlarmState),
	}}
	return s
}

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

// Delete removes an alarm.
func (s *Service) Delete(name string) { delete(s.states, name) }

type describeInput struct {
	AlarmNames, AlarmTypes []string
	MaxRecords             int
}

type alarmInfo struct {
	AlarmName, AlarmArn, StateReason string
	StateValue                       State
}

type describeOutput struct{ MetricAlarms, CompositeAlarms []alarmInfo }

func (s *Service) describeAlarms(in describeInput) (describeOutput, error) {
	out := describeOutput{[]alarmInfo{}, []alarmInfo{}}
	for _, name := range slices.Sorted(maps.Keys(s.states)) {
		info := alarmInfo{name, world.ARN("cloudwatch", "alarm:"+name), "It was set by hand.", s.states[name]}
		switch {
		case len(in.AlarmNames) > 0 && !slices.Contains(in.AlarmNames, name):
		case s.Composite[name] && slices.Contains(in.AlarmTypes, "CompositeAlarm"):
			out.CompositeAlarms = append(out.CompositeAlarms, info)
		case !s.Composite[name] && (len(in.AlarmTypes) == 0 || slices.Contains(in.AlarmTypes, "MetricAlarm")):
			out.MetricAlarms = append(out.MetricAlarms, info)
		}
	}
	return out, nil
}

type setInput struct {
	AlarmName, StateReason string
	StateValue             State
}

func (s *Service) setAlarmState(in setInput) (out struct{}, _ error) {
	switch {
	case s.states[in.AlarmName] == "":
		return out, wire.Refusal(http.StatusNotFound, "ResourceNotFound", "There is no such alarm.")
	case !slices.Contains([]State{OK, Alarm, NoData}, in.StateValue):
		return out, wire.Errorf("ValidationError", "The state must be OK, ALARM or INSUFFICIENT_DATA.")
	}
	s.SetState(in.AlarmName, in.StateValue)
	return out, nil
}
