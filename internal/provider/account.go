package provider

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"golang.org/x/time/rate"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/store"
	"rollcall/internal/notify"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/usage"
)

// ECS refills each group of read actions at 20 a second for the whole account, and the AWS provider
// reads the same services in the same plan. No group has more than two actions that a plan uses.
const ecsReadsPerAction, ecsReadBurst = 5, 20

// account is what the resources of one provider block share.
type account struct {
	options rollout.Options
	webhook string
	// profile is for the AWS CLI commands in advice.
	profile string
}

func newAccount(cfg aws.Config, s settings, getenv func(string) string) (*account, error) {
	scale, err := rollout.SettleScaleOf(getenv)
	if err != nil {
		return nil, err
	}
	a := &account{
		webhook: getenv(usage.NotifyVariable), profile: s.Profile.ValueString(),
		options: rollout.Options{
			AWS: paceECS(cfg), Table: cmp.Or(s.Table.ValueString(), getenv("ROLLCALL_TABLE"), store.DefaultName),
			SettleScale: scale, Poll: time.Duration(min(scale, 1) * float64(rollout.DefaultPoll)),
		},
	}
	a.options.Operator, a.options.Job = journal.WhoRuns(getenv)
	if a.webhook != "" {
		err = notify.CheckURL(a.webhook)
	}
	return a, err
}

// paceECS keeps all the resources together under ECS's read limits.
func paceECS(cfg aws.Config) aws.Config {
	var mu sync.Mutex
	limits := map[string]*rate.Limiter{}
	return cloud.Around(cfg, "rollcall.pace", func(ctx context.Context, action string, call func(context.Context) error) error {
		if strings.HasPrefix(action, "ecs:") && cloud.IsRead(action) {
			mu.Lock()
			if limits[action] == nil {
				limits[action] = rate.NewLimiter(ecsReadsPerAction, ecsReadBurst)
			}
			turn := limits[action].Reserve()
			mu.Unlock()
			if err := pace.Sleep(ctx, turn.Delay()); err != nil {
				return err
			}
		}
		return call(ctx)
	})
}

func (a *account) assess(ctx context.Context, d rollout.Declaration) (rollout.Assessment, error) {
	return kinds.NewEngine(a.options).Assess(ctx, d)
}

// apply reports the warnings of each rollout's plan, since Terraform shows no progress.
func (a *account) apply(
	ctx context.Context, d rollout.Declaration, g journal.Safeguards, diags *diag.Diagnostics,
) (rollout.Assessment, error) {
	opts, post := a.options, func(journal.Event) {}
	if a.webhook != "" {
		notifier := notify.Start(http.DefaultClient, a.webhook)
		post = notifier.Tell
		defer func() {
			if err := notifier.Close(); err != nil {
				diags.AddWarning("rollcall's webhook failed", sentence(err.Error()))
			}
		}()
	}
	opts.Safeguards, opts.Tell = g, func(e journal.Event) {
		post(e)
		if e.Kind != journal.Opened {
			return
		}
		for _, warning := range e.Journal.Warnings {
			diags.AddWarning("About rollout "+e.Journal.ID, sentence(warning))
		}
	}
	return kinds.NewEngine(opts).Apply(ctx, d)
}

// unfinished reads only the table, so that a destroy works whatever else has gone.
func (a *account) unfinished(ctx context.Context, goal rollout.Goal) (*journal.Journal, error) {
	history, _, err := kinds.NewEngine(a.options).History().List(ctx, goal.Target())
	if i := slices.IndexFunc(history, func(j *journal.Journal) bool { return !j.Status.Finished() }); i >= 0 {
		return history[i], nil
	}
	if _, gone := errors.AsType[*store.MissingTableError](err); gone {
		return nil, nil // the same destroy may have deleted it
	}
	return nil, err
}
