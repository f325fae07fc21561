package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/policy"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/testmode"
)

var hostCalls policytest.Tally

func TestMain(m *testing.M) { hostCalls.Main(m, policy.Host) }

// scene is an account with a table, and a daemon on every instance that boots.
type scene struct {
	*sandbox.Sandbox
	t     *testing.T
	fleet *daemons.Fleet
	log   *daemons.Log
	began time.Time
	// bare instances get no daemon at boot. Change it inside Do.
	bare    map[string]bool
	handler handler
	// check answers for the ready check, and booting holds the instances whose user-data runs. Change them inside Do.
	check   func(ctx context.Context, id string) (string, error)
	booting map[string]bool
}

// play runs a story in virtual time. A failure prints what the daemons logged
// and what the sandbox did.
func play(t *testing.T, settings config.Config, story func(*scene)) {
	testmode.SampleByName(t, 5)
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &scene{Sandbox: sandbox.New(sandbox.Options{}), t: t, log: &daemons.Log{}, began: time.Now(), bare: map[string]bool{}}
		s.booting = map[string]bool{}
		defer s.Close()
		defer func() {
			hostCalls.Add(slices.DeleteFunc(s.Calls(), func(c gateway.Call) bool { return c.Caller == pipeline }))
		}()
		s.Do(func() { s.DynamoDB.MakeTable(settings.Table) })
		s.fleet = daemons.Start(s.Sandbox, daemons.Options{
			Config: settings,
			Wanted: func(i *ec2.Instance) bool { return !s.bare[i.ID] },
			Log:    s.log.Logger(), Handler: s.handler.run, ReadyCheck: s.runCheck,
			UserDataRuns: func(id string) bool { return read(s, func() bool { return s.booting[id] }) },
		})
		defer s.fleet.Close()
		defer s.explainFailure()
		story(s)
	})
}

func (s *scene) runCheck(ctx context.Context, id string) (string, error) {
	var check func(context.Context, string) (string, error)
	s.Do(func() { check = s.check })
	return check(ctx, id)
}

func (s *scene) explainFailure() {
	if s.t.Failed() {
		s.t.Log(s.log.Timeline(s.Sandbox))
	}
}

// until waits for a condition, which it checks twice in each virtual second. Each check lets the
// daemons finish what they do at that instant first, or a story could see only half of it.
func (s *scene) until(limit time.Duration, what string, done func() bool) {
	s.t.Helper()
	for end := time.Now().Add(limit); ; time.Sleep(500 * time.Millisecond) {
		synctest.Wait()
		if done() {
			return
		}
		if time.Now().After(end) {
			var states []string
			for _, id := range s.fleet.IDs() {
				status := s.fleet.Status(id)
				states = append(states, fmt.Sprintf("%s %s: %s %v", id, status.State, status.Reason, status.Problems))
			}
			s.t.Fatalf("after %s, still waiting for %s\n%s", limit, what, strings.Join(states, "\n"))
		}
	}
}

// holds is until for a condition of the sandbox.
func (s *scene) holds(limit time.Duration, what string, done func() bool) {
	s.t.Helper()
	s.until(limit, what, func() bool { return read(s, done) })
}

func read[T any](s *scene, get func() T) (v T) {
	s.Do(func() { v = get() })
	return v
}

// must changes the sandbox, and fails the test if that is refused.
func (s *scene) must(change func() error) {
	s.t.Helper()
	if err := read(s, change); err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) reach(limit time.Duration, state roster.State, ids ...string) {
	s.t.Helper()
	if len(ids) == 0 {
		s.t.Fatal("no nodes to wait for")
	}
	s.until(limit, fmt.Sprintf("%v to be %s", ids, state), func() bool {
		return !slices.ContainsFunc(ids, func(id string) bool { return s.fleet.Status(id).State != state })
	})
}

func (s *scene) wantCalls(n int, actions ...string) {
	s.t.Helper()
	if got := len(s.Calls(actions...)); got != n {
		s.t.Fatalf("%d calls of %v, want %d", got, actions, n)
	}
}

func (s *scene) wantReason(id string, words ...string) {
	s.t.Helper()
	got := s.fleet.Status(id).Reason
	for _, word := range words {
		if !strings.Contains(got, word) {
			s.t.Errorf("the reason of %s lacks %q: %s", id, word, got)
		}
	}
}

func (s *scene) wantMetric(want float64, name string, labels ...string) {
	s.t.Helper()
	if got := s.fleet.Sum(name, labels...); got != want {
		s.t.Errorf("%s%v is %v, want %v", name, labels, got, want)
	}
}
