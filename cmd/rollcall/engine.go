package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

// maxOperator bounds the name that is stored in every lease and journal.
const maxOperator = 200

// rolloutCommand makes cmd run a kind of rollout. The request is built once AWS
// is configured, so checks of the command line alone belong in cmd.PreRunE.
func (a *app) rolloutCommand(cmd *cobra.Command, request func(*rollout.Engine) rollout.Request) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "show the plan, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.drive(cmd.Context(), func(ctx context.Context, e *rollout.Engine) (*rollout.Journal, error) {
			if *dryRun {
				return e.DryRun(ctx, request(e))
			}
			return e.Start(ctx, request(e))
		})
	}
	return cmd
}

// drive gives act an engine, shows its progress, and reports how it ended. The
// error of a rollout that stops unfinished names the commands that finish it.
func (a *app) drive(ctx context.Context, act func(context.Context, *rollout.Engine) (*rollout.Journal, error)) error {
	cfg, _, err := a.connect(ctx)
	if err != nil {
		return err
	}
	tell, stop := a.watchRollout()
	j, err := act(ctx, rollout.New(rollout.Options{
		AWS: cfg, Table: a.table, Operator: a.operator(), Poll: a.poll, Blank: blankWork, Tell: tell,
	}))
	stop()
	if _, held := errors.AsType[*rollout.HeldError](err); held {
		return exitError{exitHeld, err}
	}
	if _, declined := errors.AsType[rollout.Decline](err); declined {
		return exitError{exitNo, err}
	}
	if j == nil {
		return err
	}
	return errors.Join(err, report(a, j.Public(), resultLines(j)...))
}

// operator names the user, for history and for anyone who finds a lease held.
func (a *app) operator() string {
	name := a.getenv("ROLLCALL_OPERATOR")
	if name == "" {
		if me, err := user.Current(); err == nil {
			name = me.Username
		}
		host, _ := os.Hostname() // "" is handled
		name = cmp.Or(name, "unknown") + "@" + cmp.Or(host, "unknown")
	}
	return text.Head(name, maxOperator)
}
