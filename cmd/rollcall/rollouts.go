package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

func (a *app) rolloutsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollouts",
		Short: "Show the history of rollouts, and finish those that stopped",
		Example: `  rollcall rollouts list --target api
  rollcall rollouts resume 20300102-030405-3fa9c1`,
	}
	cmd.AddCommand(a.listCommand(), a.showCommand(), a.resumeCommand(), a.abortCommand())
	return cmd
}

type rolloutList struct {
	Rollouts []rollout.Journal `json:"rollouts"`
	// More counts the older ones that --limit left out.
	More       int      `json:"more,omitempty"`
	Unreadable []string `json:"unreadable,omitempty"`
}

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List rollouts, newest first",
		Example: "  rollcall rollouts list --target prod/api --limit 5",
	}
	target := cmd.Flags().String("target", "", "only this target, by its whole `name` or its last part")
	limit := cmd.Flags().Int("limit", 20, "how many to show; 0 shows all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *limit < 0 {
			return usage.Errorf("--limit must be 0 or more")
		}
		_, table, err := a.connect(cmd.Context())
		if err != nil {
			return err
		}
		list, err := listRollouts(cmd.Context(), rollout.History{Table: table}, *target, *limit)
		if err != nil {
			return err
		}
		return report(a, list, list.lines()...)
	}
	return cmd
}

func listRollouts(ctx context.Context, history rollout.History, target string, limit int) (rolloutList, error) {
	list := rolloutList{Rollouts: []rollout.Journal{}}
	// The table is keyed by whole targets, so a last part can be found only among all.
	journals, unreadable, err := history.List(ctx, "")
	if err != nil {
		return list, err
	}
	journals = slices.DeleteFunc(journals, func(j *rollout.Journal) bool {
		return target != "" && j.Target != target && j.Target[strings.LastIndexAny(j.Target, "/:")+1:] != target
	})
	if limit > 0 && len(journals) > limit {
		journals, list.More = journals[:limit], len(journals)-limit
	}
	for _, bad := range unreadable {
		list.Unreadable = append(list.Unreadable, bad.Error())
	}
	err = history.ShowInterrupted(ctx, journals...)
	if is[*store.UnreadableError](err) {
		list.Unreadable, err = append(list.Unreadable, err.Error()), nil
	}
	for _, j := range journals {
		list.Rollouts = append(list.Rollouts, j.Public())
	}
	return list, err
}

func (l rolloutList) lines() []string {
	lines := []string{"No rollouts."}
	if len(l.Rollouts) > 0 {
		rows := [][]string{{"ID", "KIND", "TARGET", "STATUS", "BY", "CHANGE"}}
		for _, j := range l.Rollouts {
			rows = append(rows, []string{j.ID, j.Kind, j.Target, string(j.Status), j.Operator, cmp.Or(j.From, "nothing") + " -> " + j.To})
		}
		lines = columns(rows)
	}
	if l.More > 0 {
		lines = append(lines, fmt.Sprintf("And %d older: --limit 0 shows all.", l.More))
	}
	for _, bad := range l.Unreadable {
		lines = append(lines, "unreadable: "+bad)
	}
	return lines
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Show who changed what, from what, and how it ended",
		Example: "  rollcall rollouts show 20300102-030405-3fa9c1",
		Args:    oneID,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, table, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			history := rollout.History{Table: table}
			j, err := history.Get(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			err = history.ShowInterrupted(cmd.Context(), j)
			return errors.Join(err, report(a, j.Public(), journalLines(j)...))
		},
	}
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "resume ID",
		Short:   "Carry on with an unfinished rollout",
		Long:    "Carry on with an unfinished rollout, from any machine. One that was being undone goes on being undone.",
		Example: "  rollcall rollouts resume 20300102-030405-3fa9c1",
		Args:    oneID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.drive(cmd.Context(), func(ctx context.Context, e *rollout.Engine) (*rollout.Journal, error) {
				return e.Resume(ctx, args[0])
			})
		},
	}
}

func (a *app) abortCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "abort ID",
		Short:   "Undo an unfinished rollout",
		Long:    "Undo an unfinished rollout, newest step first. One that is past its commit point can only be resumed.",
		Example: "  rollcall rollouts abort 20300102-030405-3fa9c1",
		Args:    oneID,
	}
	leave := cmd.Flags().Bool("leave", false, "undo nothing: close the rollout as it stands, and free its resources")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.drive(cmd.Context(), func(ctx context.Context, e *rollout.Engine) (*rollout.Journal, error) {
			if *leave {
				return e.Abandon(ctx, args[0])
			}
			return e.Abort(ctx, args[0])
		})
	}
	return cmd
}

func oneID(_ *cobra.Command, args []string) error {
	if len(args) != 1 || !rollout.IsID(args[0]) {
		return usage.Errorf("name one rollout by its id, such as 20300102-030405-3fa9c1; `rollcall rollouts list` shows them")
	}
	return nil
}
