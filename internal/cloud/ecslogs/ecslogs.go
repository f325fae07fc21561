// Package ecslogs reads a container's output from CloudWatch Logs. The lines that it
// returns are bounded, and cannot act on a terminal.
package ecslogs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	logtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/text"
)

const (
	// maxLine is in bytes.
	maxLine = 500
	// maxPages bounds one read, since a page may be short or empty while more remain.
	maxPages = 10
)

// Stream is one container's log.
type Stream struct{ Region, Group, Name string }

func (s Stream) String() string {
	return fmt.Sprintf("the stream %s of the log group %s", s.Name, s.Group)
}

// Of finds the stream of a container that has started. The error says why it has none.
func Of(definition types.ContainerDefinition, task ecscluster.Task) (Stream, error) {
	name, config := aws.ToString(definition.Name), definition.LogConfiguration
	switch {
	case config == nil:
		return Stream{}, fmt.Errorf("%s has no log configuration, so its log is only on the host of task %s", name, task.ID())
	case config.LogDriver != types.LogDriverAwslogs:
		return Stream{}, fmt.Errorf("%s logs through %s, so look there for task %s", name, config.LogDriver, task.ID())
	}
	stream := Stream{config.Options["awslogs-region"], config.Options["awslogs-group"], task.Container(name).Runtime}
	if prefix := config.Options["awslogs-stream-prefix"]; prefix != "" {
		stream.Name = prefix + "/" + name + "/" + task.ID()
	}
	if stream.Name == "" {
		return Stream{}, fmt.Errorf("ECS does not give the id of %s in task %s, which names its log stream", name, task.ID())
	}
	return stream, nil
}

// Reader reads one stream. It is for one goroutine.
type Reader struct {
	Stream
	api *cloudwatchlogs.Client
	// next is where Next goes on.
	next *string
}

// Open makes no call. The SDK's retries are off, since nothing may wait for a log.
func (s Stream) Open(cfg aws.Config) *Reader {
	return &Reader{Stream: s, api: cloudwatchlogs.NewFromConfig(cfg, func(o *cloudwatchlogs.Options) {
		o.Region, o.RetryMaxAttempts = cmp.Or(s.Region, o.Region), 1
	})}
}

// Tail returns the last lines. A stream that does not exist yet has none.
func (r *Reader) Tail(ctx context.Context, count int32) (lines []string, _ error) {
	in := &cloudwatchlogs.GetLogEventsInput{LogGroupName: &r.Group, LogStreamName: &r.Name, Limit: &count}
	for page := 0; page < maxPages && len(lines) < int(count); page++ {
		out, err := r.api.GetLogEvents(ctx, in)
		if err != nil {
			return lines, unlessMissing(err)
		}
		lines = slices.Concat(linesOf(out.Events), lines)
		if aws.ToString(out.NextBackwardToken) == aws.ToString(in.NextToken) {
			break
		}
		in.NextToken = out.NextBackwardToken
	}
	return lines[max(len(lines)-int(count), 0):], nil
}

// Next returns the lines that have come since it was last called, and at first those from the start.
func (r *Reader) Next(ctx context.Context) (lines []string, _ error) {
	for range maxPages {
		out, err := r.api.GetLogEvents(ctx, &cloudwatchlogs.GetLogEventsInput{
			LogGroupName: &r.Group, LogStreamName: &r.Name, StartFromHead: aws.Bool(true), NextToken: r.next,
		})
		if err != nil {
			return lines, unlessMissing(err)
		}
		lines = append(lines, linesOf(out.Events)...)
		if aws.ToString(out.NextForwardToken) == aws.ToString(r.next) {
			break
		}
		r.next = out.NextForwardToken
	}
	return lines, nil
}

func unlessMissing(err error) error {
	if cloud.Is(err, "ResourceNotFoundException") {
		return nil
	}
	return err
}

// linesOf splits the events, since one may hold a whole stack trace.
func linesOf(events []logtypes.OutputLogEvent) (lines []string) {
	for _, e := range events {
		for line := range strings.Lines(aws.ToString(e.Message)) {
			line = strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")
			if line = text.Line(line); len(line) > maxLine {
				line = text.Head(line, maxLine) + "..."
			}
			lines = append(lines, line)
		}
	}
	return lines
}
