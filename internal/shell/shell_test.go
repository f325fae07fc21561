package shell_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"rollcall/internal/shell"
)

const commandVariable = "SHELL_TEST_COMMAND"

func TestACheckEndsWithTheProcessThatRanIt(t *testing.T) {
	if command := os.Getenv(commandVariable); command != "" {
		_, err := shell.Run(t.Context(), command, os.Environ())
		t.Fatalf("the check ended before this process was killed: %v", err)
	}
	// A pipe opens once the check runs, and ends once none of its processes is left.
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	runner := exec.Command(os.Args[0], "-test.run", t.Name()) //nolint:gosec // this very test
	runner.Env = append(os.Environ(), commandVariable+"=exec >'"+pipe+"'; sleep 3600 & sleep 3600")
	if err := runner.Start(); err != nil {
		t.Fatal(err)
	}
	output, err := os.Open(pipe) //nolint:gosec // the test's own file
	if err == nil {
		err = runner.Process.Kill()
	}
	if err == nil {
		_, err = io.ReadAll(output)
	}
	if err != nil || runner.Wait() == nil {
		t.Fatal(err)
	}
}
