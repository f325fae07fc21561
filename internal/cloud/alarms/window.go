package alarms

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

const (
	// dataLag is how long data may take to reach an alarm.
	dataLag = time.Minute
	// unknownWindow stands in where an alarm does not say, as with a cron schedule.
	unknownWindow = 15 * time.Minute
)

// Needs is how long the slowest of some alarms takes to judge a change. Give it what WithParts returns.
func Needs(all []Alarm) time.Duration {
	var longest time.Duration
	for _, a := range all {
		longest = max(longest, a.window)
	}
	return cmp.Or(longest, unknownWindow) + dataLag
}

// ruleWord is a quoted or a bare word of a composite's rule. Its keywords need no telling apart, since they name no alarm.
var ruleWord = regexp.MustCompile(`"[^"]+"|'[^']+'|[^\s(),"']+`)

// WithParts adds the alarms that the composite ones are made of.
func (c *Client) WithParts(ctx context.Context, all []Alarm) ([]Alarm, error) {
	for latest := all; len(latest) > 0; {
		var names []string
		for _, a := range latest {
			for _, word := range ruleWord.FindAllString(a.rule, -1) {
				name := Name(strings.Trim(word, `"'`))
				if !slices.Contains(names, name) && !slices.ContainsFunc(all, func(known Alarm) bool { return known.Name == name }) {
					names = append(names, name)
				}
			}
		}
		var err error
		if latest, err = c.describe(ctx, names); err != nil {
			return nil, err
		}
		all = slices.Concat(all, latest)
	}
	return all, nil
}

func seconds(n *int32) time.Duration { return time.Duration(aws.ToInt32(n)) * time.Second }

func metricWindow(m types.MetricAlarm) time.Duration {
	if query, isPromQL := m.EvaluationCriteria.(*types.EvaluationCriteriaMemberPromQLCriteria); isPromQL {
		return cmp.Or(seconds(query.Value.PendingPeriod)+seconds(m.EvaluationInterval), unknownWindow)
	}
	period := seconds(m.Period)
	for _, q := range m.Metrics { // an expression has its period in its queries
		period = max(period, seconds(q.Period), seconds(cmp.Or(q.MetricStat, &types.MetricStat{}).Period))
	}
	return cmp.Or(period*time.Duration(aws.ToInt32(m.EvaluationPeriods)), unknownWindow)
}

var units = map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}

func logWindow(l types.LogAlarm) time.Duration {
	query := cmp.Or(l.ScheduledQueryConfiguration, &types.ScheduledQueryConfiguration{})
	schedule := aws.ToString(cmp.Or(query.ScheduleConfiguration, &types.ScheduleConfiguration{}).ScheduleExpression)
	var (
		count int32
		unit  string
	)
	_, _ = fmt.Sscanf(schedule, "rate(%d %s", &count, &unit) // any other schedule leaves them zero
	every := time.Duration(count) * units[strings.TrimRight(unit, "s)")]
	return cmp.Or(every*time.Duration(aws.ToInt32(l.QueryResultsToEvaluate)), unknownWindow)
}
