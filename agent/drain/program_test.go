package drain

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func program(t *testing.T, content string, mode os.FileMode) Program {
	t.Helper()
	path := filepath.Join(t.TempDir(), "on notice")
	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		t.Fatal(err)
	}
	return Program(path)
}

func script(t *testing.T, body string) Handler { return program(t, "#!/bin/sh\n"+body, 0o700).Run }

func TestCheckAgreesWithARun(t *testing.T) {
	binary, err := os.ReadFile("/bin/true")
	if err != nil {
		t.Fatal(err)
	}
	foreign := slices.Clone(binary)
	foreign[18] = byte(elf.EM_RISCV)
	for want, p := range map[string]Program{
		"is cut short":                  program(t, string(binary[:100]), 0o700),
		"is built for EM_RISCV":         program(t, string(foreign), 0o700),
		"no such file":                  Program(filepath.Join(t.TempDir(), "absent")),
		"is not a file":                 Program(t.TempDir()),
		"may execute":                   program(t, "#!/bin/sh\n", 0o600),
		"CRLF":                          program(t, "#!/bin/sh\r\ntrue\r\n", 0o700),
		"byte order mark":               program(t, "\ufeff#!/bin/sh\n", 0o700),
		"give it a first line":          program(t, "true\n", 0o700),
		`interpreter: exec: "/no/perl"`: program(t, "#!/no/perl -w\n", 0o700),
	} {
		ran := p.Run(t.Context(), nil, nil, hclog.NewNullLogger())
		if !errors.Is(ran, ErrNotStarted) || !strings.Contains(ran.Error(), want) || !strings.Contains(fmt.Sprint(p.Check()), want) {
			t.Errorf("want %q: the check gave %v, and a run %v", want, p.Check(), ran)
		}
	}
	for _, p := range []Program{"/bin/true", program(t, "#! /usr/bin/env sh\n", 0o700)} {
		if err := errors.Join(p.Check(), p.Run(t.Context(), nil, nil, hclog.NewNullLogger())); err != nil {
			t.Error(err)
		}
	}
	if err := program(t, "#!/usr/bin/env no-such-python\n", 0o700).Check(); err == nil {
		t.Error("an interpreter that env cannot find passed")
	}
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
