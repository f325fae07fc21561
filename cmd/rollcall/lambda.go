package main

import (
	"encoding/json"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/rollout/lambdarelease"
)

func (a *app) lambdaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lambda",
		Short: "Release Lambda zips, with a way back",
		Example: `  rollcall lambda release --function thumbs --source ./build --bucket artifacts --parameter /rollcall/thumbs/artifact --alias live
  rollcall lambda rollback --function thumbs`,
	}
	cmd.AddCommand(a.lambdaReleaseCommand(), a.lambdaPublishCommand(), a.lambdaRollbackCommand())
	return cmd
}

// maxPayload is far below Lambda's limit, because the payload is kept in the journal.
const maxPayload = 32 << 10

// functionFlags are those that the lambda commands share.
type functionFlags struct {
	lambdarelease.Options
	function string
	smoke    bool
}

func (f *functionFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.function, "function", "", "`name` or ARN of the function (required)")
	flags.StringVar(&f.Alias, "alias", "", "`name` of the alias to move")
	flags.StringVar(&f.Parameter, "parameter", "", "`name` of the SSM parameter that Terraform reads")
	flags.DurationVar(&f.Timeout, "timeout", 20*time.Minute, "how long each wait may take")
}

func (f *functionFlags) addSmoke(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.smoke, "smoke", false, "invoke the new version before the alias moves")
	cmd.Flags().StringVar(&f.Smoke, "smoke-payload", "", "`JSON` to invoke it with; implies --smoke (default {})")
}

var aliasName = regexp.MustCompile(`^[\w-]*[A-Za-z_-][\w-]*$`)

func (f *functionFlags) check() (err error) {
	if f.Function, err = awslambda.Name(f.function); err != nil {
		return usagef("--function: %w", err)
	}
	if f.Parameter, err = pointerName(f.Parameter); err != nil {
		return err
	}
	if f.smoke && f.Smoke == "" {
		f.Smoke = "{}"
	}
	switch {
	case f.Alias != "" && (len(f.Alias) > 128 || !aliasName.MatchString(f.Alias)):
		return usagef("--alias %q is not an alias's name", f.Alias)
	case f.Smoke != "" && (len(f.Smoke) > maxPayload || !json.Valid([]byte(f.Smoke))):
		return usagef("--smoke-payload must be JSON of at most %d KiB", maxPayload>>10)
	case f.PointerOnly && (f.Alias != "" || f.Smoke != ""):
		return usagef("--pointer-only leaves the function alone, so it takes neither --alias nor --smoke")
	case f.Timeout <= 0:
		return usagef("--timeout must be above zero")
	}
	return nil
}
