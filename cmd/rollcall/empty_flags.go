package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rollcall/internal/usage"
)

// mayBeEmpty are the flags that a pipeline may pass on from a variable that is not set, since no safeguard goes with them.
var mayBeEmpty = []string{
	usage.Retry.Name(), usage.Notify.Name(), usage.Label.Name(), usage.Exclude.Name(), usage.Region.Name(), "profile",
}

// refuseEmptyFlags keeps --canary "$UNSET" from passing for no canary, and --before "$UNSET" for the last release.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, repeats := f.Value.(pflag.SliceValue); repeats {
			values = list.GetSlice()
		}
		empty := len(values) == 0 || slices.ContainsFunc(values, func(v string) bool { return strings.TrimSpace(v) == "" })
		if empty && f.Value.Type() != "func" && !slices.Contains(mayBeEmpty, f.Name) { // a func keeps no value, and checks its own
			err = usage.Errorf("%s is empty: give it a value, or leave it out", usage.Flag(f.Name))
		}
	})
	return err
}
