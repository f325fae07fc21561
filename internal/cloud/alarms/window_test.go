package alarms

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

func TestWhatAnAlarmNeeds(t *testing.T) {
	type page = cloudwatch.DescribeAlarmsOutput
	metric := func(m types.MetricAlarm) page { return page{MetricAlarms: []types.MetricAlarm{m}} }
	log := func(schedule string) page {
		query := &types.ScheduledQueryConfiguration{ScheduleConfiguration: &types.ScheduleConfiguration{ScheduleExpression: &schedule}}
		return page{LogAlarms: []types.LogAlarm{{ScheduledQueryConfiguration: query, QueryResultsToEvaluate: aws.Int32(2)}}}
	}
	expression := []types.MetricDataQuery{{}, {MetricStat: &types.MetricStat{Period: aws.Int32(300)}}}
	promQL := &types.EvaluationCriteriaMemberPromQLCriteria{Value: types.AlarmPromQLCriteria{PendingPeriod: aws.Int32(120)}}
	for name, c := range map[string]struct {
		page
		minutes int
	}{
		"a metric":        {metric(types.MetricAlarm{Period: aws.Int32(60), EvaluationPeriods: aws.Int32(3)}), 4},
		"an expression":   {metric(types.MetricAlarm{Metrics: expression, EvaluationPeriods: aws.Int32(2)}), 11},
		"PromQL":          {metric(types.MetricAlarm{EvaluationCriteria: promQL, EvaluationInterval: aws.Int32(60)}), 4},
		"a rate":          {log("rate(5 minutes)"), 11},
		"an hourly rate":  {log("rate(1 hour)"), 121},
		"a cron schedule": {log("cron(0 * * * ? *)"), 16},
	} {
		if got := Needs(alarmsOf(&c.page)); got != time.Duration(c.minutes)*time.Minute {
			t.Errorf("%s needs %s, want %d minutes", name, got, c.minutes)
		}
	}
}
