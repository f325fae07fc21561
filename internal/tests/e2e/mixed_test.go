//go:build interop

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"rollcall/internal/sandbox/codedeploy"
)

// released is the commit of the oldest daemon that a fleet may still run.
const released = "d761bad"

var buildReleased = sync.OnceValue(func() error {
	const script = `mkdir "$1" && git -C ../../.. archive "$2" | tar -x -C "$1" && cd "$1" && go build -buildvcs=false -o . ./cmd/...`
	if out, err := exec.Command("sh", "-c", script, "sh", filepath.Join(binDir, released), released).CombinedOutput(); err != nil {
		return fmt.Errorf("build the released programs: %w\n%s", err, out)
	}
	return nil
})

func releasedProgram(name string) string { return filepath.Join(binDir, released, name) }

// needReleased builds the released programs. It comes before any account is opened, as build does.
func needReleased(t *testing.T) {
	if exec.Command("git", "cat-file", "-e", released+"^{commit}").Run() != nil {
		t.Skip("this copy of the source lacks the history to build the released programs from")
	}
	if err := buildReleased(); err != nil {
		t.Fatal(err)
	}
}

// The leader is killed as its call lands, so each version must finish the other's round.
func TestInteropMixedVersionsMakeOneCall(t *testing.T) {
	needReleased(t)
	for name, oldLeads := range map[string]bool{"the released daemon leads": true, "this one leads": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAccount(t)
			a.createTable()
			a.Do(func() { a.CodeDeploy.Switches.ReadLag = time.Second })
			s := &scaleOut{account: a, all: a.hosts(5)}
			s.last = s.all[4]
			a.Do(func() { a.group.Config = codedeploy.OneAtATime })
			for i, h := range s.all {
				if (i == 0) == oldLeads {
					h.program = releasedProgram("rollcalld")
				}
				if h != s.last {
					h.startAgent()
				}
				h.start()
				a.await("a leader", func() bool { return a.lease().Owner != "" })
			}
			leader, release := s.holdReply()
			if leader != s.all[0] {
				t.Fatalf("%s leads, want the first to start", leader.id)
			}
			leader.kill()
			release()
			s.wantOneCall(s.all...)
			leader.start()
			s.wantOneCall(s.all...)
		})
	}
}
