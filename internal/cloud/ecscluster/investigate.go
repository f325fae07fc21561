package ecscluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
)

// Investigate gathers the clues for the tasks left on a host. With an error it
// still returns what it could read.
func (c *Cluster) Investigate(ctx context.Context, host Host, left []Task, since, now time.Time) (Clues, error) {
	clues := Clues{Since: since, Now: now, Disconnected: !host.Connected && host.Status != Unseen, protected: map[string]time.Time{}}
	var names, arns []string
	for _, task := range left {
		if task.Service != "" && !task.Stopping {
			names, arns = append(names, task.Service), append(arns, task.ARN)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)

	var unread error
	clues.services, unread = c.Services(ctx, names)
	for batch := range slices.Chunk(arns, 10) {
		out, err := c.api.GetTaskProtection(ctx, &ecs.GetTaskProtectionInput{Cluster: c.name, Tasks: batch})
		if err != nil {
			return clues, errors.Join(unread, err)
		}
		for _, p := range out.ProtectedTasks {
			if p.ProtectionEnabled {
				clues.protected[aws.ToString(p.TaskArn)] = aws.ToTime(p.ExpirationDate)
			}
		}
	}

	// The replacements are read last and late, as they draw on the scarce read limit.
	for _, service := range clues.services {
		name := aws.ToString(service.ServiceName)
		if cause, _ := clues.explainMove(name); cause != Replacing || now.Sub(since) < placeWithin || service.DesiredCount > 100 {
			continue
		}
		tasks, err := c.OfService(ctx, name, false)
		if err != nil {
			return clues, errors.Join(unread, err)
		}
		clues.elsewhere = append(clues.elsewhere, slices.DeleteFunc(tasks, func(t Task) bool { return t.Host == host.ARN })...)
	}
	return clues, unread
}
