// Command rollcalld runs on every instance. It registers its node, takes part in
// the roll call that gives a scale-out one CodeDeploy deployment, and drains its
// host before that goes.
package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"

	"rollcall/agent/config"
	"rollcall/internal/buildinfo"
	"rollcall/internal/cloud"
	"rollcall/internal/text"
)

const (
	exitOK       = 0
	exitFailed   = 1
	exitSettings = 2
)

const usage = `rollcalld gives each scale-out one CodeDeploy deployment, and drains its host
before that goes. Run it on every instance.

Usage: rollcalld [flags]
       rollcalld service install | uninstall | start | stop | status

%s
A setting comes from its flag, or else its variable (--lease-ttl is ROLLCALL_LEASE_TTL),
the file, or its default. It runs until SIGTERM or SIGINT.
`

func main() {
	tune()
	os.Exit(run(os.Args[1:], os.Environ(), os.Stdout, os.Stderr))
}

func run(args, environ []string, stdout, stderr io.Writer) int {
	if len(args) > 0 && args[0] == "service" {
		return manageService(args[1:], stdout, stderr)
	}
	flags := pflag.NewFlagSet("rollcalld", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	config.Register(flags)
	version := flags.Bool("version", false, "print the version and exit")
	help := flags.BoolP("help", "h", false, "print this help and exit")

	switch err := flags.Parse(args); {
	case err != nil:
		return refuse(stderr, config.FlagError(flags, err))
	case flags.NArg() > 0:
		return refuse(stderr, fmt.Errorf("unexpected argument %q; see rollcalld --help", flags.Arg(0)))
	case *help:
		fmt.Fprintf(stdout, usage, flags.FlagUsages())
		return exitOK
	case *version:
		fmt.Fprintln(stdout, "rollcalld", buildinfo.Version())
		return exitOK
	}
	cfg, err := config.Load(flags, environ)
	if err != nil {
		return refuse(stderr, err)
	}

	log := hclog.New(&hclog.LoggerOptions{Name: "rollcalld", Level: cfg.Log.Level, JSONFormat: cfg.Log.JSON, Output: stderr})
	ctx, release := untilStopped(log)
	defer release()
	env, err := environment(ctx, cfg, log)
	if err != nil {
		return refuse(stderr, err)
	}
	if err := serve(ctx, cfg, env); err != nil {
		log.Error("cannot run", "problem", cloud.Explain(err))
		return exitFailed
	}
	return exitOK
}

// refuse reports wrong settings, one to a line. It does not use the log, whose
// own settings may be the wrong ones.
func refuse(stderr io.Writer, err error) int {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(stderr, "rollcalld:", text.Line(line))
	}
	return exitSettings
}
