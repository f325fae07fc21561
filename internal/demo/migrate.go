package demo

import (
	"context"
	"errors"
	"strings"

	"rollcall/agent/config"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/ecs"
)

func migrateStory() Story {
	return Story{
		Name:    "migrate",
		Summary: "a migration runs once before a Fargate service gets its new image, and a failure shows its log",
		play:    playMigrate,
	}
}

func playMigrate(ctx context.Context, say narrator) (counts []Count, _ error) {
	table := config.Default().Table
	sb, err := sample.Empty(ctx, table)
	if err != nil {
		return nil, err
	}
	defer sb.Close()
	var (
		site *ecs.Workload
		next string
	)
	sb.Do(func() {
		site = sample.AddSite(sb, sample.Options{}).Service
		next = sb.ECR.Repository(sample.SiteImage).Push("latest", "site 2").Digest
	})
	deploy := func(ctx context.Context, command string) error {
		request := ecsdeploy.Deploy{Options: ecsdeploy.Options{Service: ecsservice.Name{Cluster: sample.Cluster, Service: sample.Site}}}
		request.PreDeploy.Command = command
		_, err := narratedEngine(sb, table, say).Start(ctx, request)
		return err
	}

	say("The service site runs on Fargate. A pipeline pushes %s, and runs `rollcall ecs deploy --pre-deploy false`.", images.Short(next))
	failure, began := errors.AsType[*journal.Error](deploy(ctx, "false"))
	if !began {
		return nil, errors.New("the migration was not reported as a failure")
	}
	say("FAILED, and the service was not touched: %s", failure.Summary)
	for _, line := range failure.Log.Lines {
		say("  | %s", line)
	}

	say("The pipeline runs again with `--pre-deploy 'bin/migrate up'`, and is cancelled in mid-migration.")
	job, cancel := context.WithCancel(ctx)
	defer cancel()
	sb.Do(func() {
		sb.ECS.JobOf = func(command []string) ecs.Job { cancel(); return ecs.UsualJob(command) }
	})
	if stopped, began := errors.AsType[*journal.Error](deploy(job, "bin/migrate up")); began {
		say("INTERRUPTED: %s.", stopped.Journal.Lasting)
	}
	say("Someone retries the job. It waits for the same task, and then deploys.")
	err = deploy(ctx, "bin/migrate up")
	sb.Do(func() { counts = countMigrations(site, next) })
	showedLog := strings.Contains(strings.Join(failure.Log.Lines, ""), "error:")
	return append(counts, Count{"failures that showed the log", oneIf(showedLog), 1}), err
}

// countMigrations reads only the sandbox's own record.
func countMigrations(site *ecs.Workload, next string) []Count {
	var migrated *ecs.Task
	runs, early, serving := 0, 0, 0
	for _, t := range site.Cluster.Tasks() {
		switch {
		case t.OneOff != nil && t.OneOff.Command[0] != "false":
			runs, migrated = runs+1, t
		case t.OneOff == nil && t.Digests[sample.Site] == next:
			early += oneIf(migrated == nil || t.StartedAt.Before(migrated.StoppedAt))
			serving += oneIf(t.Healthy)
		}
	}
	return []Count{
		{"runs of bin/migrate", runs, 1},
		{"new tasks before it had passed", early, 0},
		{"tasks of the new image", serving, 1},
		{"outages of the service", len(site.Outages), 0},
	}
}
