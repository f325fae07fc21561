// Command rollcall shows a fleet, gates Terraform and runs rollouts.
package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/kinds"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/term"
)

// environment is all that the commands know of the process around them.
type environment struct {
	stdout, stderr io.Writer
	// keyboard is stdin if that is a terminal, and otherwise nil.
	keyboard io.Reader
	getenv   func(string) string
	// screen gives the size of stdout, and an error if that is no terminal.
	screen func() (width, height int, err error)
	// progressScreen is screen for stderr.
	progressScreen func() (width, height int, err error)
	// loadAWS follows the SDK's usual chain. Either argument may be empty.
	loadAWS func(ctx context.Context, region, profile string) (aws.Config, error)
	// web reaches the webhook.
	web       http.RoundTripper
	newEngine func(rollout.Options) *rollout.Engine
	// outlivePipes, which may be nil, keeps the process alive when a reader of its output goes away.
	outlivePipes func()
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal kills
	env := environment{
		stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, loadAWS: loadAWS, newEngine: kinds.NewEngine, web: http.DefaultTransport,
		screen: sizeOf(os.Stdout), progressScreen: sizeOf(os.Stderr),
		outlivePipes: func() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) },
	}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		env.keyboard = os.Stdin
	}
	os.Exit(run(untilHangUp(ctx), os.Args[1:], env))
}

func sizeOf(f *os.File) func() (width, height int, err error) {
	return func() (int, int, error) {
		if os.Getenv("TERM") == "dumb" {
			return 0, 0, errors.ErrUnsupported
		}
		return term.GetSize(int(f.Fd()))
	}
}

// untilHangUp ends when the terminal goes, unless nohup has been used. A closing terminal may send the signal twice, so it never kills.
func untilHangUp(ctx context.Context) context.Context {
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, _ = signal.NotifyContext(ctx, syscall.SIGHUP) // it listens for as long as the process lives
	}
	return ctx
}
