package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"rollcall/internal/buildinfo"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "rollcall",
		Short: "Safe rollouts on AWS for Terraform teams",
		Long: `Safe rollouts on AWS for Terraform teams.

Results go to stdout and progress to stderr. Exit status: 0 done, 1 failed,
2 bad usage or settings, 3 a check said no, 4 another rollout holds the target.`,
		Example: `  rollcall demo
  rollcall wait --asg web --timeout 10m`,
		Version:       buildinfo.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.addFlags(root)
	root.AddCommand(
		a.batchCommand(),
		a.codeDeployCommand(),
		a.demoCommand(),
		a.ecsCommand(),
		a.doctorCommand(),
		a.hostsCommand(),
		a.iamPolicyCommand(),
		a.initCommand(),
		a.lambdaCommand(),
		a.rolloutsCommand(),
		a.sandboxCommand(),
		a.statusCommand(),
		a.userDataCommand(),
		a.waitCommand(),
	)
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	harden(root)
	return root
}

// run executes one command line and returns its exit status.
func run(ctx context.Context, args []string, env environment) int {
	a := &app{environment: env}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	status := exitUsage // cobra's own errors are all about the command line
	if chosen, ok := errors.AsType[exitError](err); ok {
		status = chosen.status
	}
	if status == exitFailed && ctx.Err() != nil && errors.Is(err, context.Canceled) && !is[*journal.Error](err) {
		err = errors.New("interrupted")
	}
	a.tell(errorLines(err)...)
	if status == exitUsage {
		fmt.Fprintf(env.stderr, "See `%s --help`.\n", cmd.CommandPath())
	}
	return status
}

// harden applies the rules that all commands share, so that none can forget
// them. Left alone, cobra answers a mistyped subcommand with help and status 0,
// which a pipeline would take for success.
func harden(cmd *cobra.Command) {
	switch act := cmd.RunE; {
	case cmd.HasSubCommands() && !cmd.Runnable():
		cmd.Args, cmd.RunE, cmd.SuggestionsMinimumDistance = cobra.ArbitraryArgs, noSuchCommand, 2
	case cmd.Name() == "help":
		cmd.Args = knownTopic
	case act != nil:
		cmd.RunE = func(cmd *cobra.Command, args []string) error { return withStatus(act(cmd, args)) }
	}
	if cmd.Args == nil {
		cmd.Args = noArguments
	}
	for _, sub := range cmd.Commands() {
		harden(sub)
	}
}

func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usage.Errorf("unexpected argument %q", args[0])
	}
	return nil
}

func knownTopic(help *cobra.Command, args []string) error {
	cmd, rest, err := help.Root().Find(args)
	if err != nil || len(rest) == 0 {
		return err
	}
	return noSuchCommand(cmd, rest)
}

func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		cmd.PrintErrln(cmd.UsageString())
		return usage.Errorf("name a command")
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usage.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usage.Errorf("unknown command %q", args[0])
}
