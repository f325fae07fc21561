package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/agent"
	"rollcall/agent/config"
	"rollcall/internal/buildinfo"
	"rollcall/systemd"
)

// serve runs the daemon and its endpoints until ctx ends.
func serve(ctx context.Context, cfg config.Config, env agent.Environment) error {
	// The port comes first, so that a second daemon on this host ends before it
	// has touched the first one's record.
	listener, err := net.Listen("tcp", cfg.Listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is already in use: stop the other program (another rollcalld?), or set --listen", cfg.Listen)
	}
	if err != nil {
		return fmt.Errorf("%w: check --listen", err)
	}
	env.Log.Info("listening", "address", listener.Addr().String(), "version", buildinfo.Version())

	daemon := agent.New(cfg, env)
	server := &http.Server{
		Handler:        daemon.Handler(),
		ReadTimeout:    5 * time.Second,
		WriteTimeout:   10 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 16 << 10,
		ConnState:      new(connections).track,
		ErrorLog:       env.Log.Named("http").StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() {
		defer stop() // a daemon that nobody can see is better restarted
		served <- server.Serve(listener)
	}()
	go systemd.Notify(ctx, daemon.Stuck, env.Log)
	daemon.Run(ctx)

	closeErr := server.Close()
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the endpoints: %w", err)
	}
	return closeErr
}

// untilStopped returns a context that SIGTERM or SIGINT ends. SIGHUP, which log
// rotation and a closed terminal send, is only noted.
func untilStopped(log hclog.Logger) (ctx context.Context, release func()) {
	ctx, stop := context.WithCancel(context.Background())
	// When the log's reader goes away, writes fail and the daemon lives. Ignoring the signal would pass that on to handlers.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		for received := range signals {
			if received == syscall.SIGHUP {
				log.Info("ignoring SIGHUP; restart the daemon to change its settings")
				continue
			}
			log.Info("stopping", "signal", received.String())
			stop()
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		stop()
	}
}
