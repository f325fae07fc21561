package main

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/rollout/record"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
)

// nap is a kind that only waits, and its own request.
type nap struct{ Until time.Time }

func (n *nap) Check() (rollout.Checked, error) {
	return rollout.Checked{Target: "prod/api", Once: true, Planner: func(*rollout.Session) rollout.Planner { return n }}, nil
}

// napEngine also resumes that kind.
func napEngine(opts rollout.Options) *rollout.Engine {
	opts.Restore = func(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
		if j.Kind == "nap" {
			return journal.ReadState[nap](j)
		}
		return kinds.Restore(s, j)
	}
	return rollout.New(opts)
}

func (*nap) Identify(context.Context) (journal.Intent, error) {
	return journal.Intent{Kind: "nap", Resources: []journal.Resource{journal.Service("prod", "api")}}, nil
}

func (*nap) Report(*record.Result) {}

func (n *nap) Compare(context.Context) (c rollout.Comparison, _ error) {
	c.Differs = "it has yet to nap"
	c.Plan = func(context.Context, record.Decision) (rollout.Plan, error) {
		return rollout.Plan{Summary: journal.Summary{From: "api:1", To: "api:2\x1b[2J"}, Work: n}, nil
	}
	return c, nil
}

func (*nap) Inspect(context.Context) (rollout.Inspection, error) { return rollout.Inspection{}, nil }

func (n *nap) Steps() []rollout.Step {
	return []rollout.Step{{Name: "sleep", Says: "take a nap", Commit: true, Do: func(ctx context.Context, r *rollout.Run) error {
		return r.Wait(ctx, "morning", time.Hour, func(context.Context) (rollout.Move, error) {
			if time.Now().Before(n.Until) {
				return rollout.Await("waiting for morning"), nil
			}
			return rollout.Move{}, nil
		})
	}}}
}

// nap runs that kind as a command would be, and returns its error too.
func (s shell) nap(length time.Duration, args ...string) (outcome, error) {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	if s.interruptAfter > 0 {
		defer time.AfterFunc(s.interruptAfter, cancel).Stop()
	}
	var stdout, stderr strings.Builder
	a := &app{environment: environment{
		stdout: &stdout, stderr: &stderr, screen: s.screen, progressScreen: s.screen,
		newEngine: napEngine,
		getenv:    func(name string) string { return s.vars[name] },
		loadAWS:   func(context.Context, string, string) (aws.Config, error) { return s.aws, nil },
	}}
	root := a.rootCommand()
	root.SetOut(io.Discard)
	root.AddCommand(a.rolloutCommand(&cobra.Command{Use: "nap"}, func() (rollout.Request, error) {
		return &nap{time.Now().Add(length)}, nil
	}))
	root.SetArgs(append([]string{"nap"}, args...))
	err := withStatus(root.ExecuteContext(ctx))
	return outcome{stdout: stdout.String(), stderr: stderr.String()}, err
}

func (s shell) stoppedNap() string {
	time.Sleep(rollout.StaleFor) // or it would be stopped while it waits for the last rollout to show
	s.interruptAfter = time.Second
	out, err := s.nap(time.Minute, "--json")
	j := decode[journal.Journal](s, out.stdout)
	if err == nil || j.Status != journal.Interrupted || j.State != nil {
		s.Fatalf("got %s and %v", out.stdout, err)
	}
	s.has(err.Error(), "rollcall rollouts resume "+j.ID, "rollcall rollouts abort "+j.ID)
	return j.ID
}

func (s shell) has(output string, phrases ...string) {
	s.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			s.Errorf("want %q in:\n%s", phrase, output)
		}
	}
}

func TestRolloutProgress(t *testing.T) {
	inEmpty(t, func(s shell, _ *sandbox.Sandbox) {
		out, err := s.nap(0, "--dry-run")
		must(s, err)
		s.has(out.stdout, "Plan: nap prod/api", "1. take a nap", "commit point", "nothing was changed")
		s.expect(exitDone, "rollouts list --json", `{"rollouts":[]}`)

		out, err = s.nap(4 * time.Second)
		must(s, err)
		s.has(out.stdout, "succeeded after 4s")
		s.has(out.stderr, "[1/1] take a nap", "waiting for morning", "[1/1] done in 4s")
		if !regexp.MustCompile(`^(\d\d:\d\d:\d\d [^\x1b\n]+\n)+$`).MatchString(out.stderr) {
			s.Errorf("a pipeline got %q", out.stderr)
		}

		s.terminal, s.vars = true, map[string]string{"NO_COLOR": "1"}
		out, err = s.nap(4 * time.Second)
		must(s, err)
		s.has(out.stderr, "\x1b[2A\x1b[J  now         3s  take a nap\n", `api:2\x1b[2J`)
		if last := "\x1b[J  done        4s  take a nap\n"; !strings.HasSuffix(out.stderr, last) {
			s.Errorf("a terminal got %q", out.stderr)
		}
	})
}

func TestRolloutsAreFinishedAndRemembered(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		s.vars = map[string]string{"ROLLCALL_OPERATOR": "pipeline-7"}
		id := s.stoppedNap()
		s.expect(exitDone, "rollouts show "+id, "interrupted", "pipeline-7",
			"from     api:1", "holds    ecs-service:prod/api", "rollouts resume "+id)
		s.expect(exitDone, "rollouts resume "+id, "succeeded")
		s.expect(exitFailed, "rollouts abort "+id, "already ended")
		s.expect(exitDone, "rollouts abort "+s.stoppedNap(), "aborted")
		s.expect(exitDone, "rollouts abort --leave "+s.stoppedNap(), "abandoned")

		_, err := store.Open(sb.Config(), "rollcall").Swap(s.Context(), store.Change{
			Key: store.Key{Partition: store.JournalPartition, Name: "rubbish"}, Part: store.Body, New: "{",
		})
		must(s, err)
		s.expect(exitDone, "rollouts list --target prod/api", id, "succeeded", "pipeline-7", "api:1 -> api:2", `sk="rubbish" is damaged`)
		s.expect(exitDone, "rollouts list --target pi", "No rollouts")
		list := decode[rolloutList](s, s.expect(exitDone, "rollouts list --target api --limit 2 --json").stdout)
		if len(list.Rollouts) != 2 || list.Rollouts[0].Status != journal.Abandoned || list.More != 1 || len(list.Unreadable) != 1 {
			s.Errorf("got %+v", list)
		}
		s.expect(exitUsage, "rollouts show api", "by its id")
		s.expect(exitUsage, "rollouts list --limit -1", "--limit")
		s.expect(exitFailed, "rollouts resume 20300102-030405-3fa9c1", "no such rollout")
		s.expect(exitFailed, "rollouts list --table other", "rollcall init")
	})
}

func TestSecondOperatorExits4(t *testing.T) {
	inEmpty(t, func(s shell, _ *sandbox.Sandbox) {
		s.vars = map[string]string{"ROLLCALL_OPERATOR": "pipeline-7"}
		id := s.stoppedNap()
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() {
			if _, err := s.nap(time.Minute); err != nil {
				s.Error(err)
			}
		})
		time.Sleep(time.Second)
		s.expect(exitHeld, "rollouts resume "+id, "which pipeline-7 is running")
		_, err := s.nap(0)
		if exit, _ := errors.AsType[exitError](err); exit.status != exitHeld {
			s.Errorf("got %v", err)
		}
	})
}

func TestOnlyTheSettleScaleShortensASafetyWindow(t *testing.T) {
	for scale, window := range map[string]time.Duration{"": 30 * time.Second, "0.1": 3 * time.Second} {
		inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
			s.vars = map[string]string{rollout.SettleScaleVariable: scale}
			sb.Do(func() { sample.AddWorker(sb, sample.Options{}) })
			sb.Inject(gateway.Fault{Operation: "UpdateService", Times: 1, Failure: gateway.Drop})
			s.expect(exitDone, "ecs deploy --cluster prod --service worker --force --poll 100ms")
			sent := sb.Calls("ecs:UpdateService")
			if searched := sent[len(sent)-1].At.Sub(sent[0].At); searched < window || searched > window+time.Second {
				s.Errorf("with the scale %q, the request was sent again after %s, want %s", scale, searched, window)
			}
			for _, bad := range []string{"0", "-1", "NaN", "fast"} {
				s.vars[rollout.SettleScaleVariable] = bad
				s.expect(exitUsage, "ecs deploy --cluster prod --service worker", rollout.SettleScaleVariable)
			}
		})
	}
}
