package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
)

// shell runs command lines in this process.
type shell struct {
	*testing.T
	aws      aws.Config
	vars     map[string]string
	terminal bool
	// typed, if set, is what a person at the terminal types.
	typed string
	// interruptAfter, if set, stands for Ctrl-C.
	interruptAfter time.Duration
	// web stands for the webhook.
	web http.RoundTripper
}

type outcome struct {
	// both has the two in the order in which they were written.
	stdout, stderr, both string
	took                 time.Duration
}

// exec runs a command, and returns its status too.
func (s shell) exec(args []string) (outcome, int) {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	if s.interruptAfter > 0 {
		defer time.AfterFunc(s.interruptAfter, cancel).Stop()
	}
	var stdout, stderr, both strings.Builder
	env := environment{
		stdout: io.MultiWriter(&stdout, &both), stderr: io.MultiWriter(&stderr, &both),
		getenv:  func(name string) string { return s.vars[name] },
		loadAWS: func(context.Context, string, string) (aws.Config, error) { return s.aws, nil },
		screen:  s.screen, progressScreen: s.screen, newEngine: napEngine, web: s.web,
	}
	if s.typed != "" {
		env.keyboard = strings.NewReader(s.typed)
	}
	start := time.Now()
	status := run(ctx, args, env)
	return outcome{stdout.String(), stderr.String(), both.String(), time.Since(start)}, status
}

// expect runs a line, and checks its status and that its output has each phrase.
func (s shell) expect(status int, line string, phrases ...string) outcome {
	s.Helper()
	out, got := s.exec(strings.Fields(line))
	said := out.stdout + out.stderr
	if got != status {
		s.Fatalf("rollcall %s: status %d, want %d:\n%s", line, got, status, said)
	}
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			s.Errorf("rollcall %s: want %q in:\n%s", line, phrase, said)
		}
	}
	return out
}

func (s shell) screen() (width, height int, err error) {
	if !s.terminal {
		return 0, 0, errors.New("not a terminal")
	}
	return 100, 24, nil
}

func decode[T any](t testing.TB, document string) (v T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(document), &v))
	return v
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inSample runs a test on the sample account, in virtual time, once it has settled.
func inSample(t *testing.T, test func(shell, *sample.Account)) {
	synctest.Test(t, func(t *testing.T) {
		account, err := sample.Open(t.Context(), "rollcall")
		must(t, err)
		defer account.Close()
		time.Sleep(10 * time.Second)
		test(shell{T: t, aws: account.Config()}, account)
	})
}

// inEmpty is inSample for an account with only the table.
func inEmpty(t *testing.T, test func(shell, *sandbox.Sandbox)) {
	synctest.Test(t, func(t *testing.T) {
		sb, err := sample.Empty(t.Context(), "rollcall")
		must(t, err)
		defer sb.Close()
		test(shell{T: t, aws: sb.Config()}, sb)
	})
}

// atFullLength is inEmpty with boots and installs that take their whole time.
func atFullLength(t *testing.T, test func(shell, *sandbox.Sandbox)) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New(sandbox.Options{})
		defer sb.Close()
		sb.Do(func() { sb.DynamoDB.MakeTable("rollcall") })
		test(shell{T: t, aws: sb.Config()}, sb)
	})
}
