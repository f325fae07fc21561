package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rollcall/internal/demo"
	"rollcall/internal/usage"
)

func (a *app) demoCommand() *cobra.Command {
	stories := demo.Stories()
	long := "Run rollcall's real code against a stand-in for AWS, and print what the stand-in\ncounted. " +
		"It needs no AWS account and no other program.\n\nStories (the first is the default):"
	var names []string
	for _, s := range stories {
		long += fmt.Sprintf("\n  %-10s %s", s.Name, s.Summary)
		names = append(names, s.Name)
	}
	return &cobra.Command{
		Use:       "demo [STORY]",
		Short:     "Watch rollcall work, with no AWS account",
		Long:      long,
		Example:   "  rollcall demo",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			i := 0
			if len(args) > 0 {
				if i = slices.Index(names, args[0]); i < 0 {
					return usage.Errorf("unknown story %q; choose from: %s", args[0], strings.Join(names, ", "))
				}
			}
			result, err := stories[i].Play(cmd.Context(), func(line string) { a.progress(line) })
			if err != nil {
				return err
			}
			lines := []string{"What the sandbox counted:"}
			for _, c := range result.Counts {
				lines = append(lines, fmt.Sprintf("  %-28s %3d  (want %d)", c.Name, c.Got, c.Want))
			}
			if err := report(a, result, lines...); err != nil || result.Passed {
				return err
			}
			return fmt.Errorf("the story %s did not end as it must", result.Story)
		},
	}
}
