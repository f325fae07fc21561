// Package alarms reads CloudWatch alarms.
package alarms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"rollcall/internal/cloud"
	"rollcall/internal/text"
)

// Max is the most alarms that one call reads.
const Max = 100

// ErrUnknown means that there is no such alarm.
var ErrUnknown = errors.New("does not exist in this account and region")

// everyType must be asked for, or CloudWatch gives only metric alarms.
var everyType = []types.AlarmType{types.AlarmTypeMetricAlarm, types.AlarmTypeCompositeAlarm, types.AlarmTypeLogAlarm}

// Client calls CloudWatch.
type Client struct{ api *cloudwatch.Client }

// attempts outlasts the throttling of twenty rollouts that start together.
const attempts = 10

// New makes no call.
func New(cfg aws.Config) *Client {
	return &Client{cloudwatch.NewFromConfig(cfg, func(o *cloudwatch.Options) {
		o.Retryer, o.RetryMaxAttempts = cloud.PatientRetryer(), attempts
	})}
}

// Name returns the name in an alarm's ARN, or a name as it is. Names may hold colons and slashes.
func Name(written string) string {
	if _, name, found := strings.Cut(written, ":alarm:"); found && strings.HasPrefix(written, "arn:") {
		return name
	}
	return written
}

// Alarm is a metric, log or composite alarm.
type Alarm struct {
	Name, Reason string
	State        types.StateValue
	// Since is when it entered that state, by CloudWatch's clock.
	Since time.Time

	evaluation types.EvaluationState
	// window is how much data it evaluates, and rule is a composite's.
	window time.Duration
	rule   string
}

// Rings reports whether it is in the state ALARM.
func (a Alarm) Rings() bool { return a.State == types.StateValueAlarm }

// Doubt says why its silence may mean little, or is "".
func (a Alarm) Doubt() string {
	switch {
	case a.State == types.StateValueInsufficientData:
		return fmt.Sprintf("the alarm %s has too little data, which counts as quiet", a.Name)
	case a.evaluation == types.EvaluationStatePartialData:
		return fmt.Sprintf("the alarm %s evaluates only part of its data", a.Name)
	}
	return ""
}

// CannotEvaluate is nil unless the alarm would not ring, whatever happened. That goes for any evaluation state that is not known here.
func (a Alarm) CannotEvaluate() error {
	if a.evaluation == "" || a.evaluation == types.EvaluationStatePartialData {
		return nil
	}
	return fmt.Errorf("the alarm %s cannot evaluate: its evaluation state is %s (%s)", a.Name, a.evaluation, text.Head(a.Reason, 300))
}

func (a Alarm) String() string {
	return fmt.Sprintf("the alarm %s is in the state %s (%s)", a.Name, a.State, text.Head(a.Reason, 300))
}

// Read returns the alarms that it found. It also fails if one is missing, or in a state that is not known here.
func (c *Client) Read(ctx context.Context, names []string) ([]Alarm, error) {
	found, err := c.describe(ctx, names)
	if err != nil {
		return found, err
	}
	for _, name := range names {
		switch i := slices.IndexFunc(found, func(a Alarm) bool { return a.Name == name }); {
		case i < 0:
			return found, fmt.Errorf("the alarm %s %w", name, ErrUnknown)
		case !slices.Contains(found[i].State.Values(), found[i].State):
			return found, fmt.Errorf("%s, which rollcall does not know", found[i])
		}
	}
	return found, nil
}

// describe leaves out the names that are no alarm's.
func (c *Client) describe(ctx context.Context, names []string) (found []Alarm, _ error) {
	for some := range slices.Chunk(names, Max) {
		in := &cloudwatch.DescribeAlarmsInput{AlarmNames: some, MaxRecords: aws.Int32(Max), AlarmTypes: everyType}
		for pages := cloudwatch.NewDescribeAlarmsPaginator(c.api, in); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return found, err
			}
			found = append(found, alarmsOf(page)...)
		}
	}
	return found, nil
}

func alarmsOf(page *cloudwatch.DescribeAlarmsOutput) (all []Alarm) {
	of := func(name, reason *string, state types.StateValue, transitioned, updated *time.Time) Alarm {
		return Alarm{Name: aws.ToString(name), Reason: aws.ToString(reason), State: state, Since: aws.ToTime(cmp.Or(transitioned, updated))}
	}
	for _, m := range page.MetricAlarms {
		a := of(m.AlarmName, m.StateReason, m.StateValue, m.StateTransitionedTimestamp, m.StateUpdatedTimestamp)
		a.evaluation, a.window = m.EvaluationState, metricWindow(m)
		all = append(all, a)
	}
	for _, l := range page.LogAlarms {
		a := of(l.AlarmName, l.StateReason, l.StateValue, l.StateTransitionedTimestamp, l.StateUpdatedTimestamp)
		a.evaluation, a.window = l.EvaluationState, logWindow(l)
		all = append(all, a)
	}
	for _, c := range page.CompositeAlarms {
		a := of(c.AlarmName, c.StateReason, c.StateValue, c.StateTransitionedTimestamp, c.StateUpdatedTimestamp)
		a.rule = aws.ToString(c.AlarmRule)
		all = append(all, a)
	}
	return all
}
