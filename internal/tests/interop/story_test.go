//go:build interop

package interop

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/sandbox"
)

func TestMain(m *testing.M) {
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

func (tf *Tofu) fails(command string, phrases ...string) {
	tf.t.Helper()
	out, err := tf.Run(strings.Fields(command)...)
	if err == nil {
		tf.t.Fatalf("tofu %s did not fail:\n%s", command, out)
	}
	tf.t.Log(out[strings.LastIndex(out, "Error:"):])
	tf.says(out, phrases...)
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
