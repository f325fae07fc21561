//go:build interop

package interop

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/sandbox"
)

// programsDir is where the programs are built.
var programsDir string

func TestMain(m *testing.M) {
	var err error
	if programsDir, err = os.MkdirTemp("", "rollcall-programs-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(programsDir) }() // it is only a temporary folder
	defer RemoveMirror()
	m.Run()
}

// set gives variables their values, as NAME=VALUE, for every later command.
func (tf *Tofu) set(variables ...string) {
	for _, v := range variables {
		tf.Env = append(tf.Env, "TF_VAR_"+v)
	}
}

func (tf *Tofu) says(out string, phrases ...string) string {
	tf.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), phrase) {
			tf.t.Fatalf("want %q in:\n%s", phrase, out)
		}
	}
	return out
}

// converges applies, and requires the next plan to be empty.
func (tf *Tofu) converges() string {
	tf.t.Helper()
	out := tf.Must("apply", "-auto-approve")
	tf.settled()
	return out
}

// settled requires an empty plan.
func (tf *Tofu) settled(phrases ...string) {
	tf.t.Helper()
	tf.says(tf.Must("plan", "-detailed-exitcode"), phrases...)
}

func (tf *Tofu) fails(command string, phrases ...string) string {
	tf.t.Helper()
	out, err := tf.Run(strings.Fields(command)...)
	if err == nil {
		tf.t.Fatalf("tofu %s did not fail:\n%s", command, out)
	}
	tf.t.Log(out[strings.LastIndex(out, "Error:"):])
	return tf.says(out, phrases...)
}

// pending requires a plan that has something to do.
func (tf *Tofu) pending(phrases ...string) {
	tf.t.Helper()
	plan := tf.Command("plan", "-detailed-exitcode")
	out, err := plan.CombinedOutput()
	if plan.ProcessState.ExitCode() != 2 {
		tf.t.Fatalf("want a plan with changes: %v\n%s", err, out)
	}
	tf.says(string(out), phrases...)
}

var retryAdvice = regexp.MustCompile(`set\s+retry\s+=\s+"([^"]+)"`)

// retryAdvised returns the last value of retry that an apply has advised.
func (tf *Tofu) retryAdvised(out string) string {
	tf.t.Helper()
	all := retryAdvice.FindAllStringSubmatch(out, -1)
	if all == nil {
		tf.t.Fatalf("no retry is advised:\n%s", out)
	}
	return all[len(all)-1][1]
}

// reimports forgets a resource and imports it. An apply then only learns its other arguments.
func (tf *Tofu) reimports(address, id string) {
	tf.t.Helper()
	tf.Must("state", "rm", address)
	tf.Must("import", address, id)
	tf.converges()
}

// stopped signals an apply once the sandbox shows a condition. A kill goes to its providers too.
func (tf *Tofu) stopped(signal syscall.Signal, sb *sandbox.Sandbox, when func() bool) string {
	tf.t.Helper()
	var out strings.Builder
	cmd := tf.Command("apply", "-auto-approve")
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &out, &out, &syscall.SysProcAttr{Setpgid: true}
	tf.must(cmd.Start())
	await(tf.t, sb, when)
	target := cmd.Process.Pid
	if signal == syscall.SIGKILL {
		target = -target
	}
	tf.must(syscall.Kill(target, signal))
	if cmd.Wait() == nil {
		tf.t.Fatalf("the apply succeeded:\n%s", &out)
	}
	_ = os.Remove(tf.Dir + "/.terraform.tfstate.lock.info") // only a kill leaves it
	return out.String()
}

func await(t testing.TB, sb *sandbox.Sandbox, condition func() bool) {
	t.Helper()
	for holds, giveUp := false, time.Now().Add(3*time.Minute); !holds; time.Sleep(20 * time.Millisecond) {
		sb.Do(func() { holds = condition() })
		if time.Now().After(giveUp) {
			t.Fatal("the sandbox never showed what the test waits for")
		}
	}
}
