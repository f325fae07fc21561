// Package e2e tests real rollcall and rollcalld processes against the sandbox, over loopback.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
)

// The programs under test, and the folder that they are built into.
var rollcalld, rollcall, binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "rollcall-e2e"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	rollcalld, rollcall = filepath.Join(binDir, "rollcalld"), filepath.Join(binDir, "rollcall")
	code := m.Run()
	_ = os.RemoveAll(binDir) // it is only a temporary folder
	os.Exit(code)
}

// build makes the programs once. They have no race detector, which would make
// dozens of copies too heavy; the in-process tests cover races.
var build = sync.OnceValue(func() error {
	args := []string{"build", "-race=false", "-buildvcs=false", "-o", binDir}
	for _, source := range []string{"../../../cmd/rollcalld", "../../../cmd/rollcall"} {
		if _, err := os.ReadDir(source); err != nil { // the test cache notes this read
			return err
		}
		args = append(args, source)
	}
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, out)
	}
	return nil
})

const (
	// patience bounds every wait. It is far above what any should take.
	patience = 90 * time.Second
	create   = "codedeploy:CreateDeployment"
)

var shop = roster.Fleet{Application: "shop", Group: "web"}

// account is a sandbox with a test to report to.
type account struct {
	*sandbox.Sandbox
	t      testing.TB
	roster *roster.Roster
	group  *codedeploy.Group
}

// newAccount has no table yet. An install in it takes a second.
func newAccount(t testing.TB) *account { return openAccount(t, sandbox.Options{Speed: 30}) }

func openAccount(t testing.TB, o sandbox.Options) *account {
	// A first build takes minutes, which must not pass on the account's clock.
	if err := build(); err != nil {
		t.Fatal(err)
	}
	a := &account{Sandbox: sandbox.New(o), t: t}
	t.Cleanup(a.Close)
	a.roster = &roster.Roster{Fleet: shop, Table: store.Open(a.Config(), "rollcall")}
	return a
}

func (a *account) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *account) createTable() {
	a.t.Helper()
	_, err := a.roster.Table.Create(a.t.Context(), 10*time.Millisecond)
	a.must(err)
}

// launch returns n booted instances that the launch hook missed, and whose agents
// are not up. One more, with no daemon, has been serving v1 for an hour.
func (a *account) launch(n int) (ids []string) {
	a.Do(func() {
		a.CodeDeploy.ManualAgents = true
		web := a.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: n + 1})
		web.FinishBoots()
		a.group = a.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
			Application: shop.Application, Name: shop.Group, AutoScalingGroups: []string{"web"}, Config: codedeploy.AllAtOnce,
		})
		ids = web.InstanceIDs()
		a.CodeDeploy.StartAgent(ids[0])
		a.group.SeedRelease("v1", time.Hour, ids[0])
	})
	return ids[1:]
}

// await polls until the condition holds.
func (a *account) await(what string, holds func() bool) {
	a.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			a.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (a *account) record(id string) roster.Node {
	a.t.Helper()
	node, err := a.roster.Node(a.t.Context(), id)
	a.must(err)
	return node
}

func (a *account) lease() store.Lease {
	a.t.Helper()
	lease, err := a.roster.Table.Lease(a.t.Context(), a.roster.LeaseKey())
	a.must(err)
	return lease
}

func (a *account) wantWords(what, got string, words ...string) {
	a.t.Helper()
	for _, word := range words {
		if !strings.Contains(got, word) {
			a.t.Errorf("%s lacks %q:\n%s", what, word, got)
		}
	}
}
