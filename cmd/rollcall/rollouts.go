package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

func (a *app) rolloutsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollouts",
		Short: "Show the history of rollouts, and stop, approve or finish one",
		Example: `  rollcall rollouts list --target api
  rollcall rollouts resume 20300102-030405-3fa9c1`,
	}
	cmd.AddCommand(a.listCommand(), a.showCommand(), a.watchCommand(), a.resumeCommand(), a.approveCommand(), a.abortCommand())
	return cmd
}

func (a *app) showCommand() *cobra.Command {
	return a.readerCommand(&cobra.Command{
		Use:     "show ID|last",
		Short:   "Show who changed what, from what, and how it ended",
		Example: "  rollcall rollouts show last --target prod/api",
	}, func(ctx context.Context, e *rollout.Engine, j *journal.Journal) error {
		err := e.History().ShowInterrupted(ctx, j)
		e.ReadAlarms(ctx, j)
		return errors.Join(err, show(a, j, journalLines(j)))
	})
}

func (a *app) watchCommand() *cobra.Command {
	return a.readerCommand(&cobra.Command{
		Use:     "watch ID|last",
		Short:   "Follow a rollout that runs somewhere else",
		Long:    "Follow a rollout that runs somewhere else, until it ends or stops. It only reads, and exits 0 only if the rollout succeeded.",
		Example: "  rollcall rollouts watch last --target prod/api",
	}, func(ctx context.Context, e *rollout.Engine, j *journal.Journal) error {
		tell, stop := a.watchRollout()
		j, err := e.History().Follow(ctx, j, a.poll, tell)
		stop()
		return a.conclude(j, err)
	})
}

// lastRollout stands for the id of the newest.
const lastRollout = "last"

// readerCommand makes cmd find the rollout that its argument names.
func (a *app) readerCommand(cmd *cobra.Command, read func(context.Context, *rollout.Engine, *journal.Journal) error) *cobra.Command {
	target := cmd.Flags().String("target", "", "with last, the newest of this target: its whole `name`, its cluster or its service")
	cmd.Args = oneIDOrLast
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseEmptyFlags(cmd); err != nil {
			return err
		}
		if *target != "" && args[0] != lastRollout {
			return usage.Errorf("--target goes only with %s", lastRollout)
		}
		cfg, err := a.loadAccount(cmd.Context())
		if err != nil {
			return err
		}
		e := a.newEngine(rollout.Options{AWS: cfg, Table: a.table})
		var j *journal.Journal
		if args[0] == lastRollout {
			j, err = e.History().Last(cmd.Context(), *target)
		} else {
			j, err = e.History().Get(cmd.Context(), args[0])
		}
		if err != nil {
			return err
		}
		return read(cmd.Context(), e, j)
	}
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume ID",
		Short: "Carry on with an unfinished rollout",
		Long: "Carry on with an unfinished rollout, from any machine. This also approves one that waits for that.\n" +
			"One that was being undone goes on being undone.",
		Example: "  rollcall rollouts resume 20300102-030405-3fa9c1",
		Args:    oneID,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.preDeploy.Check(); err != nil {
				return err
			}
			return a.drive(cmd.Context(), func(ctx context.Context, e *rollout.Engine) (*journal.Journal, error) {
				return e.Resume(ctx, args[0])
			})
		},
	}
	addPreDeployFlag(cmd, &a.preDeploy, "the rollout's pre-deploy `command`, if its task has yet to start")
	addNoLogsFlag(cmd, &a.noLogs)
	a.addCheckFlag(cmd)
	a.addNotifyFlag(cmd)
	return cmd
}

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a rollout commit that waits for approval",
		Long: "Let a rollout commit that waits for approval, and see it to its end. If an apply waits for it, the apply goes on.\n" +
			"The alarms are read again first, and the rollout is undone if one has rung.",
		Example: "  rollcall rollouts approve 20300102-030405-3fa9c1",
		Args:    oneID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.drive(cmd.Context(), func(ctx context.Context, e *rollout.Engine) (*journal.Journal, error) {
				return e.Approve(ctx, args[0])
			})
		},
	}
	a.addNotifyFlag(cmd)
	return cmd
}

func (a *app) abortCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abort ID",
		Short: "Stop a rollout and undo it, wherever it runs",
		Long: "Stop a rollout and undo it, newest step first. The process that runs it is asked to, and fails; if none does, this one\n" +
			"takes over. It rejects nothing, as a rollback would. Past the commit point it is refused.",
		Example: "  rollcall rollouts abort 20300102-030405-3fa9c1",
		Args:    oneID,
	}
	a.addNotifyFlag(cmd)
	leave := cmd.Flags().Bool("leave", false, "undo nothing: close the rollout as it stands, and free its resources")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.drive(cmd.Context(), func(ctx context.Context, e *rollout.Engine) (*journal.Journal, error) {
			if *leave {
				return e.Abandon(ctx, args[0])
			}
			return e.Abort(ctx, args[0])
		})
	}
	return cmd
}

func oneID(_ *cobra.Command, args []string) error {
	if len(args) != 1 || !journal.IsID(args[0]) {
		return usage.Errorf("name one rollout by its id, such as 20300102-030405-3fa9c1; `rollcall rollouts list` shows them")
	}
	return nil
}

func oneIDOrLast(cmd *cobra.Command, args []string) error {
	if slices.Equal(args, []string{lastRollout}) {
		return nil
	}
	return oneID(cmd, args)
}
