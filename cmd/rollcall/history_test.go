package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/tests/testmode"
)

// seedHistory stores journals as the first release did, a minute apart and newest first. Every seventh has failed.
func (s shell) seedHistory(count, targets int) (ids []string) {
	table := store.Open(s.aws, "rollcall")
	for i := range count {
		target, at := fmt.Sprintf("c%d/s%d", i%targets%2, i%targets), time.Now().Add(-time.Duration(i+1)*time.Minute).UTC()
		hash, stamp := fmt.Sprintf("%.3x", sha256.Sum256([]byte(target))), at.Format("20060102-150405")
		j := journal.Journal{
			ID: stamp + "-" + hash, Intent: journal.Intent{Kind: "ecs-deploy", Target: target, Resources: []journal.Resource{"r"}},
			Summary: journal.Summary{Notes: []string{strings.Repeat("x", 3000)}}, Status: journal.Succeeded, Started: at, Ended: at.Add(42 * time.Second),
		}
		if i%7 == 6 {
			j.Status = journal.Failed
		}
		body, err := json.Marshal(j)
		must(s, err)
		key := store.Key{Partition: store.JournalPartition, Name: hash + "#" + stamp}
		_, err = table.Swap(s.Context(), store.Change{Key: key, Part: store.Body, New: string(body)})
		must(s, err)
		ids = append(ids, j.ID)
	}
	return ids
}

func (s shell) listed(flags string) (ids []string, list rolloutList) {
	s.Helper()
	list = decode[rolloutList](s, s.expect(exitDone, "rollouts list --json "+flags).stdout)
	for _, j := range list.Rollouts {
		ids = append(ids, j.ID)
	}
	return ids, list
}

func TestListFilters(t *testing.T) {
	inEmpty(t, func(s shell, _ *sandbox.Sandbox) {
		ids := s.seedHistory(60, 6)
		every := func(first, step, count int) (some []string) {
			for i := range count {
				some = append(some, ids[first+i*step])
			}
			return some
		}
		for flags, want := range map[string][]string{
			"": ids[:20], "--limit 0": ids, "--since 330s": ids[:5], "--since 1d --limit 0": ids, "--status failed": every(6, 7, 8),
			"--target c1 --limit 3": every(1, 2, 3), "--target s2": every(2, 6, 10), "--target c0/s2": every(2, 6, 10), "--status paused": nil,
		} {
			if got, _ := s.listed(flags); !slices.Equal(got, want) {
				s.Errorf("%q gave %v, want %v", flags, got, want)
			}
		}
		s.expect(exitDone, "rollouts list", "STARTED", "42s", "And 40 older")
		s.expect(exitDone, "rollouts show last", ids[0])
		s.expect(exitUsage, "rollouts list --status broken", "succeeded failed")
		s.expect(exitUsage, "rollouts list --since yesterday", "such as")
	})
}

// listingCost returns how many megabytes of read capacity one default listing takes.
func (s shell) listingCost(sb *sandbox.Sandbox, rollouts, targets int) (megabytes float64) {
	ids := s.seedHistory(rollouts, targets)
	if got, list := s.listed(""); !slices.Equal(got, ids[:20]) || !list.MoreAtLeast {
		s.Errorf("got %v, and more: %d", got, list.More)
	}
	sb.Do(func() {
		for _, u := range sb.DynamoDB.Usage("rollcall", store.JournalPartition) {
			megabytes += u.Read * 4096 / 1e6
		}
	})
	return megabytes
}

func TestAListingReadsLittleOfALongHistory(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		if cost := s.listingCost(sb, 1000, 10); cost > 0.5 {
			s.Errorf("it read %.2f MB of 3.3", cost)
		}
	})
}

func TestMeasureListing(t *testing.T) {
	testmode.Measurement(t)
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		s.Logf("20 of 10,000 rollouts over 50 targets: %.2f MB read", s.listingCost(sb, 10000, 50))
	})
}

func TestHistoryRecordsTheCIJob(t *testing.T) {
	for want, vars := range map[string]map[string]string{
		"https://github.com/acme/shop/actions/runs/7": {"GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": "acme/shop", "GITHUB_RUN_ID": "7", "GITHUB_SHA": "c0ffee"},
		"https://git.example.com/shop/-/jobs/7":       {"GITLAB_CI": "true", "CI_JOB_URL": "https://git.example.com/shop/-/jobs/7", "CI_COMMIT_SHA": "c0ffee"},
	} {
		inEmpty(t, func(s shell, _ *sandbox.Sandbox) {
			s.vars = vars
			_, err := s.nap(0)
			must(s, err)
			s.expect(exitDone, "rollouts show last", "job      "+want, "commit   c0ffee")
		})
	}
}

func TestWatchFollowsARolloutFromElsewhere(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		s.expect(exitFailed, "rollouts watch last", "none yet")
		a.AddECS("rollcall")
		id := s.cancelReplace()
		s.expect(exitFailed, "rollouts watch "+id, "is interrupted", "rollouts resume "+id)
		var elsewhere sync.WaitGroup
		elsewhere.Go(func() { s.expect(exitDone, "rollouts resume "+id) })
		time.Sleep(time.Second)
		s.expect(exitDone, "rollouts watch last", "[1/10] done", "[10/10] done", "resumed by", "succeeded after")
		elsewhere.Wait()
	})
}

func TestASecondRollbackAsksOnATerminal(t *testing.T) {
	t.Chdir(t.TempDir())
	inSample(t, func(s shell, a *sample.Account) {
		for _, code := range []string{"2", "3", "4", "5", "6"} {
			must(t, os.WriteFile("main.py", []byte(code), 0o600))
			s.expect(exitDone, releaseFlags+"--source main.py --alias live")
		}
		rollBack := func(status int, typed, flags, want string, asks bool) {
			s.Helper()
			s.terminal, s.typed = typed != "", typed
			out := s.expect(status, "lambda rollback --function thumbs"+flags)
			a.Do(func() {
				if got := a.Lambda.Function("thumbs").Aliases["live"].Version; got != want || strings.Contains(out.stderr, "[y/N]") != asks {
					s.Errorf("the alias is at %s, want %s, after:\n%s", got, want, out.stderr)
				}
			})
		}
		rollBack(exitDone, "n\n", "", "5", false)
		rollBack(exitNo, "\n", "", "5", true)
		rollBack(exitDone, "y\n", "", "4", true)
		rollBack(exitDone, "n\n", " --yes", "3", false)
		rollBack(exitDone, "", "", "2", false)
		time.Sleep(time.Hour)
		rollBack(exitDone, "n\n", "", "1", false)
	})
}

func TestJSONEscapesWhatATerminalWouldActOn(t *testing.T) {
	inEmpty(t, func(s shell, _ *sandbox.Sandbox) {
		const name = "a\u009b2J\u202eb\u2066\u007f é"
		s.vars = map[string]string{"ROLLCALL_OPERATOR": name}
		_, err := s.nap(0)
		must(s, err)
		out := s.expect(exitDone, "rollouts show last --json", `a\u009b2J\u202eb\u2066\u007f é`)
		if got := decode[journal.Journal](s, out.stdout).Operator; got != name {
			s.Errorf("it decodes to %q", got)
		}
	})
}
