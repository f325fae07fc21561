package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"rollcall/agent/config"
	"rollcall/internal/cloud"
	"rollcall/internal/cloud/caller"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

const (
	minPoll = 10 * time.Millisecond
	maxPoll = time.Hour
)

// app is what every command shares: the environment and the global flags.
type app struct {
	environment
	table, region, profile string
	json, yes              bool
	poll                   time.Duration
	// These are flags of the commands that run rollouts.
	safeguards    journal.Safeguards
	preDeploy     ecssteps.PreDeploy
	noLogs        bool
	retry         []string
	skipRejected  bool
	check, notify string
}

func (a *app) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.table, usage.Table.Name(), cmp.Or(a.getenv("ROLLCALL_TABLE"), config.Default().Table),
		"`name` of the DynamoDB table; also ROLLCALL_TABLE")
	flags.StringVar(&a.region, usage.Region.Name(), "", "AWS `region` (default: from the environment or the profile)")
	flags.StringVar(&a.profile, "profile", "", "`name` of the AWS profile")
	flags.BoolVar(&a.json, "json", false, "print results as JSON")
	flags.DurationVar(&a.poll, "poll", rollout.DefaultPoll, "how often to look at AWS")
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		if err := config.CheckTable(a.table); err != nil {
			return usage.Errorf("the table name %q (--table or ROLLCALL_TABLE) %w", text.Head(a.table, 300), err)
		}
		if a.poll < minPoll || a.poll > maxPoll {
			return usage.Errorf("--poll must be from %s to %s", minPoll, maxPoll)
		}
		return nil
	}
}

// loadAccount returns the user's AWS configuration, once it has a region and credentials.
func (a *app) loadAccount(ctx context.Context) (aws.Config, error) {
	cfg, err := a.loadAWS(ctx, a.region, a.profile)
	if err != nil {
		return cfg, usage.Errorf("AWS settings: %w", err)
	}
	if cfg.Region == "" {
		return cfg, usage.Errorf("no AWS region: pass --region, or set AWS_REGION")
	}
	// Met in a call, missing credentials would look like an outage and be retried.
	limited, cancel := context.WithTimeout(ctx, signInWithin)
	defer cancel()
	if _, err := cfg.Credentials.Retrieve(limited); err != nil {
		return cfg, fmt.Errorf("no AWS credentials (pass --profile, or set AWS_PROFILE or AWS_ACCESS_KEY_ID): %w", err)
	}
	return cfg, nil
}

// connect is for the commands that need no engine. It bounds every call, and checks the names that may be ARNs.
func (a *app) connect(ctx context.Context, names ...cloud.Name) (aws.Config, *store.Table, error) {
	cfg, err := a.loadAccount(ctx)
	if err != nil {
		return cfg, nil, err
	}
	cfg = cloud.WithTimeout(cfg, cloud.CallTimeout)
	return cfg, store.Open(cfg, a.table), caller.Check(ctx, cfg, names...)
}

func (a *app) retrying(err error) { a.progress("retrying: " + cloud.Explain(err)) }
