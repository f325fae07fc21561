package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/notify"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// rolloutCommand makes cmd run a kind of rollout. request turns its flags into the request.
func (a *app) rolloutCommand(cmd *cobra.Command, request func() (rollout.Request, error)) *cobra.Command {
	a.addNotifyFlag(cmd)
	cmd.Flags().StringSliceVar(&a.retry, usage.Retry.Name(), nil, "lift the rejection that the `rollout` with this id made; may be repeated")
	dryRun := cmd.Flags().Bool("dry-run", false, "show the plan, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		req, err := request()
		if err == nil {
			_, err = req.Check() // a mistake in the command line is reported even with no credentials
		}
		if err == nil {
			a.safeguards.BakeGiven = cmd.Flags().Changed(usage.Bake.Name())
			_, _, err = a.safeguards.Normalized()
		}
		if err = cmp.Or(err, refuseEmptyFlags(cmd)); err != nil {
			return err
		}
		return a.drive(cmd.Context(), func(ctx context.Context, e *rollout.Engine) (*journal.Journal, error) {
			if *dryRun {
				return a.unlessSkipped(e.DryRun(ctx, req))
			}
			return a.unlessSkipped(e.Start(ctx, req))
		})
	}
	return cmd
}

// unlessSkipped turns the refusal of a rejected version into a result, for a schedule that has asked for that.
func (a *app) unlessSkipped(j *journal.Journal, err error) (*journal.Journal, error) {
	rejected, found := errors.AsType[*rollout.RejectedError](err)
	if !found || !a.skipRejected {
		return j, err
	}
	skipped := &journal.Journal{Intent: rejected.Intent, Owner: journal.CLI, Phase: journal.Forward, Steps: []journal.StepRecord{}}
	skipped.Status, skipped.Reason, skipped.Serves = journal.Unneeded, rejected.Error(), rejected.Serving
	return skipped, nil
}

// drive gives act an engine, shows its progress, and reports how it ended. The
// error of a rollout that stops unfinished names the commands that finish it.
func (a *app) drive(ctx context.Context, act func(context.Context, *rollout.Engine) (*journal.Journal, error)) error {
	scale, err := rollout.SettleScaleOf(a.getenv)
	if err != nil {
		return err
	}
	webhook := cmp.Or(a.notify, a.getenv(usage.NotifyVariable))
	if err := notify.CheckURL(webhook); webhook != "" && err != nil {
		return err
	}
	cfg, err := a.loadAccount(ctx)
	if err != nil {
		return err
	}
	if a.outlivePipes != nil {
		a.outlivePipes()
	}
	tell, stop := a.watchRollout()
	opts := rollout.Options{AWS: cfg, Table: a.table, Poll: a.poll, SettleScale: scale, Tell: tell, Check: a.check}
	opts.Safeguards, opts.Retry = a.safeguards, a.retry
	opts.Amend, opts.NoLogs = a.preDeploy, a.noLogs
	if webhook != "" {
		notifier := notify.Start(a.web, webhook)
		opts.Tell = func(e journal.Event) { tell(e); notifier.Tell(e) }
		defer func() {
			if err := notifier.Close(); err != nil {
				a.tell(prose(caution, "warning: %v", err))
			}
		}()
	}
	opts.Operator, opts.Job = journal.WhoRuns(a.getenv)
	if !a.yes {
		opts.Ask = func(ctx context.Context, q rollout.Question) bool {
			if _, _, err := a.progressScreen(); err != nil || a.keyboard == nil {
				return !q.Insists
			}
			tell(journal.Event{Kind: journal.Waiting, Step: -1}) // the board would draw over the question
			return a.ask(ctx, q.Text)
		}
	}
	j, err := act(ctx, a.newEngine(opts))
	stop()
	return a.conclude(j, err)
}

// conclude reports how a rollout was left, and returns its error.
func (a *app) conclude(j *journal.Journal, err error) error {
	if j == nil {
		return err
	}
	// The exit status tells of the rollout, even if nobody reads the result any more.
	if unprinted := show(a, j, resultLines(j)); !errors.Is(unprinted, syscall.EPIPE) {
		return errors.Join(err, unprinted)
	}
	return err
}

// releaseCommand is rolloutCommand for a rollout that ships something new, and so can be proved first.
func (a *app) releaseCommand(cmd *cobra.Command, request func() (rollout.Request, error)) *cobra.Command {
	flags := cmd.Flags()
	flags.DurationVar(&a.safeguards.Bake, usage.Bake.Name(), 0,
		"watch it for this long before committing to it (default: what its alarms need to evaluate)")
	flags.StringArrayVar(&a.safeguards.Alarms, usage.Alarm.Name(), nil,
		"undo it if the CloudWatch alarm with this `name` rings; may be repeated")
	flags.BoolVar(&a.safeguards.Approve, usage.Approve.Name(), false,
		"pause before committing, and exit 3, until someone approves or aborts it")
	flags.BoolVar(&a.skipRejected, usage.SkipRejected.Name(), false, "exit 0, and not 3, if the version is rejected, as a schedule may want")
	a.addCheckFlag(cmd)
	return a.rolloutCommand(cmd, request)
}

func (a *app) addCheckFlag(cmd *cobra.Command) {
	cmd.Flags().Func(usage.Check.Name(), "shell `command` that must exit 0 before it commits", func(command string) error {
		a.check = command
		if strings.TrimSpace(command) == "" {
			return errors.New("an empty command would always pass")
		}
		return nil
	})
}

func (a *app) addNotifyFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.notify, usage.Notify.Name(), "",
		"post to this `URL` when it starts, stops or ends; also "+usage.NotifyVariable)
}

// rollbackCommand is rolloutCommand for a rollback, which asks before it follows hard on another, or on an undo.
func (a *app) rollbackCommand(cmd *cobra.Command, request func() (rollout.Request, error)) *cobra.Command {
	cmd.Flags().BoolVarP(&a.yes, usage.Yes.Name(), "y", false, "go further back without asking, soon after another rollback or an undo")
	return a.rolloutCommand(cmd, request)
}

// ask reports whether the person at the keyboard agrees.
func (a *app) ask(ctx context.Context, doubt string) bool {
	a.tell(prose(caution, "%s.", doubt), prose(heading, "Go on? [y/N]"))
	answer := make(chan string, 1)
	go func() { // a read cannot be cancelled
		typed, _ := bufio.NewReader(a.keyboard).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(typed))
	}()
	select {
	case typed := <-answer:
		return typed == "y" || typed == "yes"
	case <-ctx.Done():
		return false
	}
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
