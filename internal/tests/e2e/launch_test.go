package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/autoscaling"
)

// heldHost is an instance that rollcall's launch hook holds, with this ready check and no deployment group.
func (a *account) heldHost(check, timeout string) (*host, *autoscaling.Member) {
	var member *autoscaling.Member
	a.Do(func() {
		hook := autoscaling.Hook{Name: "rollcall-launch", Transition: autoscaling.Launching}
		group := a.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 1, Hooks: []autoscaling.Hook{hook}})
		group.FinishBoots()
		member = group.Members()[0]
	})
	h := a.host(member.Instance.ID)
	h.write("rollcalld.hcl", "listen = \"127.0.0.1:0\"\nstate_dir = \"state\"\nlog { format = \"json\" }\n")
	h.env = append(h.env, "ROLLCALL_READY_CHECK="+check, "ROLLCALL_READY_TIMEOUT="+timeout)
	return h, member
}

func (a *account) awaitLifecycle(m *autoscaling.Member, want autoscaling.State) {
	a.t.Helper()
	a.await("the instance to be "+string(want), func() (reached bool) {
		a.Do(func() { reached = m.State == want })
		return reached
	})
}

func TestARealCheckHoldsItsHostThroughAKill(t *testing.T) {
	t.Parallel()
	a := newAccount(t) // with no table
	h, member := a.heldHost(`yes | head -c 5000000; printf '\033[2Jnot installed'; test -e installed`, "30m")
	h.start()
	a.await("the check's output", func() bool { return strings.HasSuffix(h.status().CheckOutput, "not installed") })
	if s := h.status(); s.State != roster.Checking || len(s.CheckOutput) > 1024 || strings.Contains(h.log(), "\x1b") {
		t.Errorf("got %+v, and the log:\n%s", s, h.log())
	}
	h.wantCode("/readyz", 503)
	h.kill()
	h.start()
	a.await("the hold to be taken up again", func() bool { return h.status().Held })
	a.awaitLifecycle(member, autoscaling.PendingWait)

	h.write("installed", "")
	a.awaitLifecycle(member, autoscaling.InService)
	h.wantCode("/readyz", 200)
}

func TestACheckThatHangsIsEndedWithAllThatItStarted(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.createTable()
	a.roster.Fleet = roster.Fleet{}
	h, member := a.heldHost(`sleep 600 & echo $! >child; echo stuck on the lock; wait`, "1s")
	h.start()
	a.awaitLifecycle(member, autoscaling.Terminated)
	status := roster.Fleet{}.StatusOf(a.record(h.id), roster.Ledger{}, time.Now())
	a.wantWords("its record", status.Reason+status.CheckOutput, "abandoned", "hung", "stuck on the lock")

	written, err := os.ReadFile(filepath.Join(h.dir, "child"))
	a.must(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(written)))
	a.must(err)
	a.await("the check's child to end", func() bool {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat") // nothing may reap it here
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
	})
}
