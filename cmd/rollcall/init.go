package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

const initTimeout = 10 * time.Minute

type initResult struct {
	Table   string `json:"table"`
	Region  string `json:"region"`
	Created bool   `json:"created"`
}

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init",
		Short:   "Create the table if it is missing",
		Long:    "Create rollcall's DynamoDB table if it is missing, and wait until it can be used.\nIt is safe to run again.",
		Example: "  rollcall init --region eu-west-1",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), initTimeout)
			defer cancel()
			cfg, table, err := a.connect(ctx)
			if err != nil {
				return err
			}
			created, err := table.Create(ctx, a.poll)
			if err != nil {
				return err
			}
			words := "Table %s already exists in %s."
			if created {
				words = "Created table %s in %s."
			}
			return report(a, initResult{a.table, cfg.Region, created}, fmt.Sprintf(words, a.table, cfg.Region))
		},
	}
}
