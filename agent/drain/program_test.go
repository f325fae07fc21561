package drain

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func script(t *testing.T, body string) Handler {
	t.Helper()
	path := filepath.Join(t.TempDir(), "on notice")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o700); err != nil {
		t.Fatal(err)
	}
	handler, err := Program(path)
	if err != nil {
		t.Fatal(err)
	}
	return handler
}

func TestAProgramsOutputIsBoundedAndItsInputStaysText(t *testing.T) {
	var log strings.Builder
	handler := script(t, `echo "got $1 and $ID"; head -c 3000000 /dev/zero | tr '\0' x; echo; seq 50000; echo no disk >&2; exit 7`)
	err := handler(t.Context(), []string{"$(false);*"}, []string{"ID=`a b`"}, hclog.New(&hclog.LoggerOptions{Output: &log}))
	if err == nil || err.Error() != "exit status 7: no disk" {
		t.Errorf("got %v", err)
	}
	if !strings.Contains(log.String(), "got $(false);* and `a b`") || log.Len() > 30<<10 {
		t.Errorf("the log has %d bytes: %.300s", log.Len(), &log)
	}
}

func TestEndingAProgramEndsItsProcessGroup(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	handler, ended := script(t, `trap '' TERM; sleep 3600 >"$1" & wait`), make(chan error)
	ctx, end := context.WithCancel(t.Context())
	go func() { ended <- handler(ctx, []string{pipe}, nil, hclog.NewNullLogger()) }()
	child, err := os.Open(pipe) // it returns once the child runs
	end()
	if err == nil {
		_, err = io.ReadAll(child) // and this once it has died
	}
	if result := <-ended; err != nil || result == nil || child.Close() != nil {
		t.Errorf("got %v and %v", err, result)
	}
}
