package main

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ecs"
)

var update = flag.Bool("update", false, "rewrite the golden files, and the output that the docs show")

var (
	colourCode = regexp.MustCompile(`\x1b\[\d+m`)
	// varying matches what differs between runs: ids, times and durations.
	varying = regexp.MustCompile(`\d{8}-\d{6}-\w{6}|\b[0-9a-f]{17,32}\b|\bd-[A-Z0-9]{9}|\d{10,}|\d\d:\d\d(:\d\d)?| *\b(\d+h)?(\d+m)?\d+s\b|\S+@\w\S*`)
)

// golden compares what a terminal was sent with a file that `cat` shows in the same way.
func (s shell) golden(name, got string) {
	s.Helper()
	file := filepath.Join("testdata", name+".golden")
	if *update {
		must(s, os.WriteFile(file, []byte(got), 0o600))
	}
	want, err := os.ReadFile(file)
	must(s, err)
	if varying.ReplaceAllString(got, "#") != varying.ReplaceAllString(string(want), "#") {
		s.Errorf("%s differs; if that is right, run with -update:\n%s", file, got)
	}
	for l := range strings.Lines(colourCode.ReplaceAllString(got, "")) {
		if len(l) > 100 && !strings.HasPrefix(l, "    aws ") {
			s.Errorf("a line is wider than the terminal: %s", l)
		}
	}
}

func TestGoldenStatusOfAThousandNodes(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		var ids []string
		var release *codedeploy.Deployment
		sb.Do(func() {
			for _, name := range []string{"web-a", "web-b"} {
				group := sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: name, Desired: 500, Max: 500})
				group.FinishBoots()
				ids = append(ids, group.InstanceIDs()...)
			}
			release = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "web"}).SeedRelease("shop-7.zip", 0, ids...)
		})
		broken := []string{ids[321], ids[777], ids[999]}
		r := &roster.Roster{Fleet: roster.Fleet{Application: "shop", Group: "web"}, Table: store.Open(s.aws, "rollcall")}
		must(s, r.ListFleet(s.Context()))
		for _, id := range ids {
			presence := roster.Presence{Heartbeat: time.Now(), Incarnation: "a", Answered: true}
			verdict := roster.Verdict{State: roster.Ready, Incarnation: "a"}
			switch slices.Index(broken, id) {
			case 0, 1:
				verdict.State, verdict.Reason = roster.Failed, "3 catch-ups failed on it"
				verdict.Failure = roster.Failure{
					Deployment: release.ID, Event: "AfterInstall", Script: "up.sh", Message: "the script exited 1",
					LogTail: strings.Repeat("No space left on device\n", 30),
				}
			case 2:
				presence.Heartbeat = time.Now().Add(-10 * time.Minute)
			}
			node, err := r.WritePresence(s.Context(), roster.Node{ID: id}, presence)
			must(s, err)
			must(s, r.WriteVerdict(s.Context(), node, verdict, time.Now()))
		}

		s.terminal = true
		out := s.expect(exitDone, "status").stdout
		s.golden("status", out)
		lines := strings.Split(out, "\n")
		s.has(strings.Join(lines[:24], "\n"), broken...)
		s.has(strings.Join(lines[max(len(lines)-24, 0):], "\n"), broken...) // where a terminal is left after scrolling

		s.vars = map[string]string{"NO_COLOR": "1"}
		if plain := s.expect(exitDone, "status").stdout; plain == out || plain != colourCode.ReplaceAllString(out, "") {
			s.Errorf("with NO_COLOR:\n%q", plain)
		}
	})
}

func TestGoldenPlan(t *testing.T) {
	inSample(t, func(s shell, _ *sample.Account) {
		s.terminal = true
		s.golden("plan", s.expect(exitDone, "batch replace --environment crunch --dry-run --ami "+sample.NewAMI, "warning:").stdout)
	})
}

func TestGoldenFailure(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		sb.Do(func() {
			sample.AddWorker(sb, sample.Options{Tasks: 9, InstanceType: "m5.xlarge"})
			sb.ECS.Flaws[sb.ECR.Repository(sample.WorkerImage).Push("latest", "broken").Digest] = ecs.CrashLoops
		})
		const deploy = "ecs deploy --cluster prod --service worker --force"
		if said := s.expect(exitFailed, deploy).stderr; strings.Count(said, "in a row have failed") != 1 {
			s.Errorf("a pipeline is not told the cause just once:\n%s", said)
		}
		s.terminal = true
		const start = "\x1b[31mrollcall:"
		_, failure, _ := strings.Cut(s.expect(exitFailed, deploy, start).stderr, start)
		s.golden("failure", start+failure)
	})
}
