package demo

import (
	"context"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox"
)

// narratedEngine tells each step as it begins.
func narratedEngine(sb *sandbox.Sandbox, table string, say narrator) *rollout.Engine {
	return kinds.NewEngine(narrated(sb, table, say))
}

func narrated(sb *sandbox.Sandbox, table string, say narrator) rollout.Options {
	return rollout.Options{
		AWS: sb.Config(), Table: table, Operator: "demo", Poll: 100 * time.Millisecond, SettleScale: sample.SettleScale,
		Tell: func(e journal.Event) {
			if e.Kind == journal.StepBegan {
				say("  [%d/%d] %s", e.Step+1, len(e.Journal.Steps), e.Text)
			}
		},
	}
}

// holds waits for a condition on the sandbox.
func holds(ctx context.Context, sb *sandbox.Sandbox, condition func() bool) bool {
	return until(ctx, func() (ok bool) {
		sb.Do(func() { ok = condition() })
		return ok
	})
}

// until reports whether the condition came true before ctx ended.
func until(ctx context.Context, condition func() bool) bool {
	for !condition() {
		if pace.Sleep(ctx, 50*time.Millisecond) != nil {
			return false
		}
	}
	return true
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
