package demo

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"rollcall/agent/config"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/lambda"
)

func lambdaStory() Story {
	return Story{
		Name: "lambda", Summary: "a function is adopted and released, a broken release is caught, and it is rolled back",
		play: onThumbs(playLambda),
	}
}

// onThumbs gives a story the sample's function, and a folder for its source.
func onThumbs(play func(context.Context, narrator, thumbsStage) ([]Count, error)) func(context.Context, narrator) ([]Count, error) {
	return func(ctx context.Context, say narrator) (_ []Count, err error) {
		s := thumbsStage{table: config.Default().Table}
		if s.sb, err = sample.Empty(ctx, s.table); err != nil {
			return nil, err
		}
		defer s.sb.Close()
		if s.source, err = os.MkdirTemp("", "rollcall-demo-"); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(s.source)) }()
		s.sb.Do(func() { s.thumbs = sample.AddThumbs(s.sb) })
		return play(ctx, say, s)
	}
}

type thumbsStage struct {
	sb            *sandbox.Sandbox
	thumbs        *lambda.Function
	table, source string
}

func playLambda(ctx context.Context, say narrator, s thumbsStage) (_ []Count, err error) {
	sb, thumbs, table, source := s.sb, s.thumbs, s.table, s.source
	served := func() (sha string) {
		sb.Do(func() { sha = thumbs.Resolve(sample.Alias).SHA256 })
		return sha
	}
	e := narratedEngine(sb, table, say)
	options := lambdarelease.Options{
		Function: sample.Function, Alias: sample.Alias, Parameter: "/rollcall/thumbs/artifact", Smoke: "{}", Timeout: timeLimit,
	}
	// release adds a file to the source, and returns how the rollout ended.
	release := func(file string) journal.Status {
		if err := os.WriteFile(filepath.Join(source, file), []byte(file), 0o600); err != nil {
			say("%v", err)
		}
		j, err := e.Start(ctx, lambdarelease.Release{Options: options, Source: source, Bucket: sample.Bucket})
		if err != nil {
			say("  %v", err)
		}
		if j == nil {
			return ""
		}
		return j.Status
	}

	original := served()
	say("The function thumbs was made before rollcall. Release new code:")
	released := release("main.py")
	second := served()
	say("Release the same source again.")
	repeated := release("main.py")
	say("Release code that fails when it is invoked:")
	broken := release(sample.FailsWhenInvoked)
	untouched := served() == second
	say("Roll back, to the code from before rollcall:")
	_, err = e.Start(ctx, lambdarelease.Rollback{Options: options})

	counts := []Count{
		{"releases that went live", oneIf(released == journal.Succeeded && second != original), 1},
		{"repeats that did nothing", oneIf(repeated == journal.Unneeded), 1},
		{"broken releases kept out", oneIf(broken == journal.Failed && untouched), 1},
		{"alias on the original code", oneIf(served() == original), 1},
	}
	sb.Do(func() {
		counts = append(counts,
			Count{"$LATEST on the original code", oneIf(thumbs.Latest.SHA256 == original), 1},
			Count{"zips kept under their hashes", len(sb.S3.Keys(sample.Bucket)) - 1, 3})
	})
	return counts, err
}
