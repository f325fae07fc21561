// Package alarms reads CloudWatch alarms.
package alarms

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"rollcall/internal/text"
)

// Max is the most alarms that one call reads.
const Max = 100

// ErrUnknown means that there is no such alarm.
var ErrUnknown = errors.New("does not exist in this account and region")

// Client calls CloudWatch.
type Client struct{ api *cloudwatch.Client }

// New makes no call.
func New(cfg aws.Config) *Client { return &Client{cloudwatch.NewFromConfig(cfg)} }

// Name returns the name in an alarm's ARN, or a name as it is. Names may hold colons and slashes.
func Name(written string) string {
	if _, name, found := strings.Cut(written, ":alarm:"); found && strings.HasPrefix(written, "arn:") {
		return name
	}
	return written
}

// Alarm is a metric or composite alarm.
type Alarm struct {
	Name, Reason string
	State        types.StateValue
}

// Rings reports whether it is in the state ALARM.
func (a Alarm) Rings() bool { return a.State == types.StateValueAlarm }

// LacksData reports whether it is in the state INSUFFICIENT_DATA.
func (a Alarm) LacksData() bool { return a.State == types.StateValueInsufficientData }

func (a Alarm) String() string {
	return fmt.Sprintf("the alarm %s is in the state %s (%s)", a.Name, a.State, text.Head(a.Reason, 300))
}

// Read returns the alarms that it found. It also fails if one is missing, or in a state that is not known here.
func (c *Client) Read(ctx context.Context, names []string) (found []Alarm, _ error) {
	pages := cloudwatch.NewDescribeAlarmsPaginator(c.api, &cloudwatch.DescribeAlarmsInput{
		AlarmNames: names, MaxRecords: aws.Int32(Max), AlarmTypes: []types.AlarmType{types.AlarmTypeMetricAlarm, types.AlarmTypeCompositeAlarm},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return found, err
		}
		for _, a := range page.MetricAlarms {
			found = append(found, Alarm{aws.ToString(a.AlarmName), aws.ToString(a.StateReason), a.StateValue})
		}
		for _, a := range page.CompositeAlarms {
			found = append(found, Alarm{aws.ToString(a.AlarmName), aws.ToString(a.StateReason), a.StateValue})
		}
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
