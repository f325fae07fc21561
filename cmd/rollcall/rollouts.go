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
		Short: "Show the history of rollouts, and finish those that stopped",
		Example: `  rollcall rollouts list --target api
  rollcall rollouts resume 20300102-030405-3fa9c1`,
	}
	cmd.AddCommand(a.listCommand(), a.showCommand(), a.watchCommand(), a.resumeCommand(), a.abortCommand())
	return cmd
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show ID|last",
		Short:   "Show who changed what, from what, and how it ended",
		Example: "  rollcall rollouts show last",
		Args:    oneIDOrLast,
		RunE: func(cmd *cobra.Command, args []string) error {
			history, j, err := a.find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			err = history.ShowInterrupted(cmd.Context(), j)
			return errors.Join(err, show(a, j, journalLines(j)))
		},
	}
}

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "watch ID|last",
		Short:   "Follow a rollout that runs somewhere else",
		Long:    "Follow a rollout that runs somewhere else, until it ends or stops. It only reads, and exits 0 only if the rollout succeeded.",
		Example: "  rollcall rollouts watch last",
		Args:    oneIDOrLast,
		RunE: func(cmd *cobra.Command, args []string) error {
			history, j, err := a.find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			tell, stop := a.watchRollout()
			j, err = history.Follow(cmd.Context(), j, a.poll, tell)
			stop()
			return a.conclude(j, err)
		},
	}
}

// lastRollout stands for the id of the newest.
const lastRollout = "last"

func (a *app) find(ctx context.Context, id string) (history journal.History, j *journal.Journal, err error) {
	switch _, history.Table, err = a.connect(ctx); {
	case err != nil:
	case id == lastRollout:
		j, err = history.Last(ctx)
	default:
		j, err = history.Get(ctx, id)
	}
	return history, j, err
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume ID",
		Short: "Carry on with an unfinished rollout",
		Long: "Carry on with an unfinished rollout, from any machine, or approve one that waits for that.\n" +
			"One that was being undone goes on being undone.",
		Example: "  rollcall rollouts resume 20300102-030405-3fa9c1",
		Args:    oneID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.drive(cmd.Context(), func(ctx context.Context, e *rollout.Engine) (*journal.Journal, error) {
				return e.Resume(ctx, args[0])
			})
		},
	}
	a.addCheckFlag(cmd)
	a.addNotifyFlag(cmd)
	return cmd
}

func (a *app) abortCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "abort ID",
		Short:   "Undo an unfinished rollout",
		Long:    "Undo an unfinished rollout, newest step first. One that is past its commit point can only be resumed.",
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
