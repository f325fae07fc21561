package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/user"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// settleScaleVariable shortens a rollout's safety windows for the sandbox's fast clock.
const settleScaleVariable = "ROLLCALL_SETTLE_SCALE"

// rolloutCommand makes cmd run a kind of rollout. request turns its flags into the request.
func (a *app) rolloutCommand(cmd *cobra.Command, request func() (rollout.Request, error)) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "show the plan, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		req, err := request()
		if err == nil {
			_, err = req.Check() // a mistake in the command line is reported even with no credentials
		}
		if err != nil {
			return err
		}
		return a.drive(cmd.Context(), func(ctx context.Context, e *rollout.Engine) (*rollout.Journal, error) {
			if *dryRun {
				return e.DryRun(ctx, req)
			}
			return e.Start(ctx, req)
		})
	}
	return cmd
}

// drive gives act an engine, shows its progress, and reports how it ended. The
// error of a rollout that stops unfinished names the commands that finish it.
func (a *app) drive(ctx context.Context, act func(context.Context, *rollout.Engine) (*rollout.Journal, error)) error {
	scale, err := strconv.ParseFloat(cmp.Or(a.getenv(settleScaleVariable), "1"), 64)
	if err != nil || !(scale > 0 && scale <= 100) {
		return usage.Errorf("%s must be a number above 0 and at most 100; leave it unset on real AWS", settleScaleVariable)
	}
	cfg, err := a.loadAccount(ctx)
	if err != nil {
		return err
	}
	if a.outlivePipes != nil {
		a.outlivePipes()
	}
	tell, stop := a.watchRollout()
	j, err := act(ctx, a.newEngine(rollout.Options{
		AWS: cfg, Table: a.table, Operator: a.operator(), Poll: a.poll, SettleScale: scale, Tell: tell,
	}))
	stop()
	if j == nil {
		return err
	}
	// The exit status tells of the rollout, even if nobody reads the result any more.
	if unprinted := report(a, j.Public(), resultLines(j)...); !errors.Is(unprinted, syscall.EPIPE) {
		return errors.Join(err, unprinted)
	}
	return err
}

// operator names the user, for history and for anyone who finds a lease held.
func (a *app) operator() string {
	if name := a.getenv("ROLLCALL_OPERATOR"); name != "" {
		return name
	}
	name := "unknown"
	if me, err := user.Current(); err == nil {
		name = me.Username
	}
	host, _ := os.Hostname() // "" is handled
	return name + "@" + cmp.Or(host, "unknown")
}

// addTimeoutFlag refuses 0, which a request would take for the default and a user for no limit.
func addTimeoutFlag(cmd *cobra.Command, into *time.Duration, help string) {
	cmd.Flags().DurationVar(into, usage.Timeout.Name(), rollout.DefaultTimeout, help)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *into <= 0 {
			return usage.Errorf("%s must be above zero", usage.Timeout)
		}
		return nil
	}
}
