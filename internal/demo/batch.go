package demo

import (
	"context"
	"slices"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/sandbox/batch"
)

func batchStory() Story {
	return Story{Name: "batch", Summary: "a compute environment gets a new AMI while jobs keep coming, and none is lost", play: playBatch}
}

func playBatch(ctx context.Context, say narrator) ([]Count, error) {
	table := config.Default().Table
	sb, err := sample.Empty(ctx, table)
	if err != nil {
		return nil, err
	}
	defer sb.Close()

	var refused int
	var over bool
	submit := func(definition string) {
		if _, err := sb.Batch.Submit(definition, sample.Queue, definition); err != nil {
			refused++
		}
	}
	var traffic func()
	traffic = func() {
		if !over {
			submit("quick")
			sb.Work(15*time.Second, traffic)
		}
	}
	sb.Do(func() {
		sample.AddCrunch(sb)
		sb.Batch.Definitions["quick"] = batch.Definition{Runs: 20 * time.Second}
		submit(sample.JobDefinition)
		traffic()
	})

	say("A long job runs on %s, and short ones keep coming. Give it a new AMI:", sample.Environment)
	e := narratedEngine(sb, table, say)
	options := batchreplace.Request{Environment: sample.Environment, Canary: "quick", Parameter: "/rollcall/crunch/ami"}
	options.AMI = sample.NewAMI
	_, err = e.Start(ctx, options)

	if err == nil {
		sb.Do(func() { over = true })
		holds(ctx, sb, func() bool {
			return !slices.ContainsFunc(sb.Batch.Jobs(), func(j *batch.Job) bool { return !j.Ended() })
		})
		err = ctx.Err()
	}
	var counts []Count
	var jobs int
	sb.Do(func() {
		jobs = len(sb.Batch.Jobs())
		succeeded := 0
		for _, j := range sb.Batch.Jobs() {
			succeeded += oneIf(j.Status == batch.Succeeded)
		}
		final := sb.Batch.Environment(sample.Environment)
		counts = []Count{
			{"jobs that succeeded", succeeded, jobs},
			{"jobs refused", refused, 0},
			{"queue left unserved", oneIf(slices.Contains(sb.Batch.Outages, sample.Queue)), 0},
			{"old name on the new AMI", oneIf(final != nil && final.AMI == sample.NewAMI), 1},
			{"environments left", len(sb.Batch.Environments()), 1},
			{"queues left", len(sb.Batch.Queues()), 1},
		}
	})
	say("%d jobs were submitted meanwhile.", jobs)
	return counts, err
}
