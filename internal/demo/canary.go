package demo

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/gateway"
)

func canaryStory() Story {
	return Story{
		Name: "canary", Summary: "a release that fails under load rings an alarm, and is undone", play: onThumbs(playCanary),
	}
}

func playCanary(ctx context.Context, say narrator, s thumbsStage) (_ []Count, err error) {
	sb, thumbs, table, source := s.sb, s.thumbs, s.table, s.source
	sb.Do(func() { sb.CloudWatch.SetState(sample.Alarm, cloudwatch.OK) })
	// The first release is version 2. Its errors ring the alarm once it has half of the calls.
	const bad, good = "2", "3"
	share := func(version string) int {
		alias := thumbs.Aliases[sample.Alias]
		return max(int(100*alias.Weights[version]), 100*oneIf(alias.Version == version))
	}
	most := 0
	sb.Inject(gateway.Fault{Operation: "UpdateAlias", After: func(gateway.Call) {
		sb.Do(func() {
			most = max(most, share(bad))
			sb.CloudWatch.SetState(sample.Alarm, []cloudwatch.State{cloudwatch.OK, cloudwatch.Alarm}[oneIf(share(bad) >= 50)])
		})
	}})
	options := narrated(sb, table, say)
	options.Safeguards = journal.Safeguards{Bake: time.Second, Alarms: []string{sample.Alarm}}
	release := func(code string) error {
		if err := os.WriteFile(filepath.Join(source, "main.py"), []byte(code), 0o600); err != nil {
			return err
		}
		_, err := kinds.NewEngine(options).Start(ctx, lambdarelease.Release{Source: source, Bucket: sample.Bucket, Options: lambdarelease.Options{
			Function: sample.Function, Alias: sample.Alias, Parameter: "/rollcall/thumbs/artifact",
			Smoke: "{}", Shift: []int{10, 50}, Timeout: timeLimit,
		}})
		return err
	}

	say("Release with --shift 10,50 --bake 1s --alarm errors. The code passes its smoke test, but fails under load:")
	say("  %v", release("fails under load"))
	var counts []Count
	sb.Do(func() {
		counts = []Count{
			{"most % on the bad version", most, 50}, {"% on it after the undo", share(bad), 0}, {"% on the old one", share("1"), 100},
		}
	})
	say("Release the fix in the same way:")
	err = release("holds up")
	sb.Do(func() { counts = append(counts, Count{"% on the fix", share(good), 100}) })
	return counts, err
}
