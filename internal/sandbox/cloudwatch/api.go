package cloudwatch

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

const (
	describesPerSecond = 9
	byHand             = "It was set by hand."
)

// kinds are those that a call asks for. With none, it gets only metric alarms.
type kinds []Kind

func (asked kinds) has(k Kind) bool {
	return slices.Contains(asked, k) || (len(asked) == 0 && k == Metric)
}

type describeInput struct {
	AlarmNames []string
	AlarmTypes kinds
	MaxRecords int
}

type alarmInfo struct {
	AlarmName, AlarmArn, StateReason string
	StateValue                       State
	StateTransitionedTimestamp       wire.Epoch

	AlarmRule, EvaluationState                        string    `json:",omitempty"`
	Period, EvaluationPeriods, QueryResultsToEvaluate int       `json:",omitempty"`
	ScheduledQueryConfiguration                       queryInfo `json:",omitzero"`
}

type queryInfo struct {
	ScheduleConfiguration struct{ ScheduleExpression string }
}

type describeOutput struct{ MetricAlarms, CompositeAlarms, LogAlarms []alarmInfo }

func (s *Service) describeAlarms(in describeInput) (describeOutput, error) {
	out := describeOutput{[]alarmInfo{}, []alarmInfo{}, []alarmInfo{}}
	if s.RateLimited && !s.bucket.Take(s.w.Now(), describesPerSecond, describesPerSecond) {
		return out, s.Throttled()
	}
	for _, name := range slices.Sorted(maps.Keys(s.alarms)) {
		a := s.alarms[name]
		info := alarmInfo{
			AlarmName: name, AlarmArn: world.ARN("cloudwatch", "alarm:"+name), StateReason: byHand, EvaluationState: a.Evaluation,
			StateValue: a.present().to, StateTransitionedTimestamp: wire.Epoch{Time: a.present().at},
		}
		switch {
		case len(in.AlarmNames) > 0 && !slices.Contains(in.AlarmNames, name), !in.AlarmTypes.has(a.Kind):
		case a.Kind == Composite:
			info.AlarmRule = a.Rule
			out.CompositeAlarms = append(out.CompositeAlarms, info)
		case a.Kind == Log:
			info.QueryResultsToEvaluate = a.Periods
			info.ScheduledQueryConfiguration.ScheduleConfiguration.ScheduleExpression = fmt.Sprintf("rate(%.0f minutes)", a.Period.Minutes())
			out.LogAlarms = append(out.LogAlarms, info)
		default:
			info.Period, info.EvaluationPeriods = int(a.Period.Seconds()), a.Periods
			out.MetricAlarms = append(out.MetricAlarms, info)
		}
	}
	return out, nil
}

type historyInput struct {
	AlarmName, HistoryItemType string
	AlarmTypes                 kinds
	StartDate                  wire.Epoch
}

type historyItem struct {
	AlarmName, HistoryItemType, HistoryData string
	Timestamp                               wire.Epoch
}

func (s *Service) describeHistory(in historyInput) (out struct{ AlarmHistoryItems []historyItem }, _ error) {
	out.AlarmHistoryItems = []historyItem{}
	if in.AlarmName == "" || in.HistoryItemType != "StateUpdate" {
		return out, wire.NotModelled("history other than one alarm's state updates")
	}
	a := s.alarms[in.AlarmName]
	if a == nil || !in.AlarmTypes.has(a.Kind) {
		return out, nil
	}
	for _, c := range slices.Backward(a.changes) {
		if !c.at.Before(in.StartDate.Time) && s.w.Now().Sub(c.at) >= s.HistoryLag {
			data := fmt.Sprintf(`{"version":"1.0","newState":{"stateValue":%q,"stateReason":%q}}`, c.to, byHand)
			out.AlarmHistoryItems = append(out.AlarmHistoryItems, historyItem{in.AlarmName, in.HistoryItemType, data, wire.Epoch{Time: c.at}})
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
	case s.alarms[in.AlarmName] == nil:
		return out, wire.Refusal(http.StatusNotFound, "ResourceNotFound", "There is no such alarm.")
	case !slices.Contains([]State{OK, Alarm, NoData}, in.StateValue):
		return out, wire.Errorf("ValidationError", "The state must be OK, ALARM or INSUFFICIENT_DATA.")
	}
	s.SetState(in.AlarmName, in.StateValue)
	return out, nil
}
