// Package policytest holds an IAM policy against the calls that a package's tests
// really make: none may be missing from it, and none in it unused.
package policytest

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/policy"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/testmode"
)

// everyGrant asks for all that a policy grants only on request.
var everyGrant = policy.Scope{
	StopStandalone: true, IgnoreAlarms: true, Then: []roster.Fleet{{Application: "any", Group: "any"}}, Bucket: "any", Parameter: "any",
}

// Tally gathers actions across tests. The zero Tally is ready to use.
type Tally struct {
	mu      sync.Mutex
	actions map[string]bool
}

// Add notes calls.
func (t *Tally) Add(calls []gateway.Call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.actions == nil {
		t.actions = map[string]bool{}
	}
	for _, c := range calls {
		t.actions[c.Action()] = true
	}
}

// Compare returns the calls that the policy lacks, and what it grants in vain.
func (t *Tally) Compare(p policy.Policy) (missing, unused []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	document := p.Document(everyGrant)
	delete(t.actions, "sts:GetCallerIdentity") // it needs no permission
	missing = slices.Sorted(maps.Keys(t.actions))
	for _, s := range document.Statement {
		for _, action := range s.Action {
			if !t.actions[action] && !s.Implicit {
				unused = append(unused, action)
			}
		}
		missing = slices.DeleteFunc(missing, func(action string) bool { return slices.Contains(s.Action, action) })
	}
	return missing, unused
}

// Check fails the test unless the tally matches the policy exactly.
func (t *Tally) Check(tb testing.TB, p policy.Policy) {
	tb.Helper()
	if missing, unused := t.Compare(p); len(missing)+len(unused) > 0 {
		tb.Error(complaint(p, missing, unused))
	}
}

// Main is a TestMain that makes the comparison once every test has run. If only
// some were chosen, an unused action proves nothing.
func (t *Tally) Main(m *testing.M, p policy.Policy) {
	status := m.Run()
	missing, unused := t.Compare(p)
	if testmode.Sampling() || slices.ContainsFunc([]string{"test.run", "test.skip", "test.list"}, func(name string) bool {
		return flag.Lookup(name).Value.String() != ""
	}) {
		unused = nil
	}
	if status == 0 && len(missing)+len(unused) > 0 {
		fmt.Println("FAIL:", complaint(p, missing, unused))
		status = 1
	}
	os.Exit(status)
}

func complaint(p policy.Policy, missing, unused []string) string {
	return fmt.Sprintf("the %s policy lacks [%s], and grants [%s] that no scenario uses",
		p.Name, strings.Join(missing, " "), strings.Join(unused, " "))
}
