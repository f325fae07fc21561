// Command run is `make acceptance`, or with the argument clean `make acceptance-clean`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"rollcall/internal/tests/acceptance"
)

func main() {
	if err := run(slices.Equal(os.Args[1:], []string{"clean"})); err != nil {
		fmt.Fprintln(os.Stderr, "acceptance:", err)
		os.Exit(1)
	}
}

func run(onlyClean bool) error {
	o, err := acceptance.ReadOptions(os.Getenv)
	if !onlyClean && (err == nil || errors.Is(err, acceptance.ErrNoAccount)) {
		err = errors.Join(err, acceptance.Announce(os.Stdout, o))
	}
	if err != nil {
		return err
	}
	if onlyClean {
		return acceptance.Clean(context.Background(), o, os.Stdout)
	}
	// A closed terminal or pipe must not keep it from removing what costs money.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	forget := context.AfterFunc(ctx, func() {
		fmt.Println("Stopping, and then removing what was made. If you stop that too, run `make acceptance-clean`.")
		time.Sleep(time.Second) // one Ctrl-C arrives twice, since go passes it on
		signal.Reset(os.Interrupt)
	})
	defer forget()
	return acceptance.Run(ctx, o, os.Stdout)
}
