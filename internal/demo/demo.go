// Package demo plays stories: rollcall's real code against a sandbox in the same
// process. A story opens no socket and reads no AWS setting.
package demo

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Story is one demonstration.
type Story struct {
	Name, Summary string
	// play returns what it counted, even if the story did not reach its end.
	play func(ctx context.Context, say narrator) ([]Count, error)
}

// narrator tells the audience what happens. It is for the story's own goroutine.
type narrator func(format string, args ...any)

// Stories lists them all. The first is the default.
func Stories() []Story {
	return []Story{
		scaleOutStory(), appsStory(), drainStory(), replaceStory(), patchStory(), redeployStory(), migrateStory(),
		batchStory(), lambdaStory(), canaryStory(),
	}
}

// Count is a number taken when the story ended, and what it had to be.
type Count struct {
	Name string `json:"name"`
	Got  int    `json:"got"`
	Want int    `json:"want"`
}

// Result is how a story went. Its JSON form is a contract.
type Result struct {
	Story  string  `json:"story"`
	Passed bool    `json:"passed"`
	Counts []Count `json:"counts"`
}

// timeLimit ends a story that has gone wrong. It is generous, for slow machines.
const timeLimit = 90 * time.Second

// Play runs the story, and passes each line of its narration to tell.
func (s Story) Play(ctx context.Context, tell func(line string)) (Result, error) {
	limited, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	start := time.Now()
	counts, err := s.play(limited, func(format string, args ...any) {
		tell(fmt.Sprintf("%5.1fs  %s", time.Since(start).Seconds(), fmt.Sprintf(format, args...)))
	})
	if err == nil {
		err = ctx.Err()
	}
	wrong := slices.ContainsFunc(counts, func(c Count) bool { return c.Got != c.Want })
	return Result{Story: s.Name, Passed: err == nil && len(counts) > 0 && !wrong, Counts: counts}, err
}
