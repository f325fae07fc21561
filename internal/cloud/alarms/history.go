package alarms

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"rollcall/internal/cloud"
)

// sameChange is how far apart an alarm and its history may date one change.
const sameChange = time.Second

// RangSince looks in the history of an alarm whose state has changed since a time. It returns how it rang meanwhile, or "".
func (c *Client) RangSince(ctx context.Context, a Alarm, since time.Time) (string, error) {
	pages := cloudwatch.NewDescribeAlarmHistoryPaginator(c.api, &cloudwatch.DescribeAlarmHistoryInput{
		AlarmName: &a.Name, AlarmTypes: everyType, HistoryItemType: types.HistoryItemTypeStateUpdate, StartDate: &since,
	})
	upToDate := false
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", err
		}
		for _, item := range page.AlarmHistoryItems {
			var data struct {
				NewState struct {
					StateValue  types.StateValue
					StateReason string
				}
			}
			if err := json.Unmarshal([]byte(aws.ToString(item.HistoryData)), &data); err != nil {
				return "", fmt.Errorf("the history of the alarm %s: %w", a.Name, err)
			}
			then := Alarm{State: data.NewState.StateValue, Since: aws.ToTime(item.Timestamp)}
			if then.Rings() && then.Since.After(since) {
				return fmt.Sprintf("the alarm %s was in the state ALARM at %s (%.300s), and has cleared since",
					a.Name, then.Since.UTC().Format("15:04:05 UTC"), data.NewState.StateReason), nil
			}
			upToDate = upToDate || (then.State == a.State && a.Since.Sub(then.Since) < sameChange)
		}
	}
	if !upToDate {
		return "", cloud.Passing(fmt.Errorf("the history of the alarm %s does not show its last change yet", a.Name))
	}
	return "", nil
}
