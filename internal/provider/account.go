package provider

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"golang.org/x/time/rate"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/alarms"
	"rollcall/internal/fleet/store"
	"rollcall/internal/notify"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/text"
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
	// process differs between a plan and its apply, since Terraform starts the provider anew for each.
	process string
}

func newAccount(cfg aws.Config, s settings, getenv func(string) string) (*account, error) {
	scale, err := rollout.SettleScaleOf(getenv)
	if err != nil {
		return nil, err
	}
	a := &account{
		webhook: getenv(usage.NotifyVariable), profile: s.Profile.ValueString(), process: rand.Text(),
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

// call is what a resource asks of the engine.
type call struct {
	request    rollout.Request
	safeguards journal.Safeguards
	check      string
	retry      []string
	rollout.Declared
	// tell may be nil.
	tell func(journal.Event)
	// names has the arguments that the resource calls otherwise than the rest do.
	names usage.Naming
}

// engine logs its progress, since Terraform shows none.
func (a *account) engine(ctx context.Context, c call) *rollout.Engine {
	opts := a.options
	opts.Naming = naming(c.names)
	opts.Safeguards, opts.Check, opts.Retry, opts.Declared = c.safeguards, c.check, c.retry, &c.Declared
	opts.Tell = func(e journal.Event) {
		logEvent(ctx, e)
		if c.tell != nil {
			c.tell(e)
		}
	}
	return kinds.NewEngine(opts)
}

func logEvent(ctx context.Context, e journal.Event) {
	ctx = tflog.SetField(ctx, "target", e.Target)
	words := e.Text
	if j := e.Journal; j != nil {
		ctx = tflog.SetField(ctx, "rollout", j.ID)
		switch e.Kind {
		case journal.Opened:
			words = "from " + j.From + " to " + j.To
		case journal.AwaitsApproval:
			words = "it waits for approval: " + j.NextMoves()
		case journal.Stopped, journal.Ended:
			words = strings.TrimSuffix(string(j.Status)+": "+e.Text, ": ")
		default:
		}
	}
	if words != "" {
		tflog.Info(ctx, text.Line(words))
	}
}

func (a *account) assess(ctx context.Context, c call) (rollout.Assessment, error) {
	return a.engine(ctx, c).Assess(ctx, c.request)
}

// apply reports any failure, and the warnings of each rollout's plan.
func (a *account) apply(ctx context.Context, c call, diags *diag.Diagnostics) (_ rollout.Assessment, done bool) {
	post := func(journal.Event) {}
	if a.webhook != "" {
		notifier := notify.Start(http.DefaultTransport, a.webhook)
		post = notifier.Tell
		defer func() {
			if err := notifier.Close(); err != nil {
				diags.AddWarning("rollcall's webhook failed", sentence(err.Error()))
			}
		}()
	}
	c.tell = func(e journal.Event) {
		post(e)
		if e.Kind != journal.Opened {
			return
		}
		for _, warning := range e.Journal.Warnings {
			diags.AddWarning("About rollout "+e.Journal.ID, sentence(warning))
		}
	}
	after, err := a.engine(ctx, c).Apply(ctx, c.request)
	if err != nil {
		reportAt(diags, misuse(err, c.names), "rollcall has not put this in place", failure(err, after, naming(c.names)))
	}
	return after, err == nil
}

// requireTable leaves any other trouble with the table to whoever needs it.
func (a *account) requireTable(ctx context.Context, diags *diag.Diagnostics) {
	_, err := a.engine(ctx, call{}).History().Newest(ctx, "")
	if _, missing := errors.AsType[*store.MissingTableError](err); missing {
		diags.AddError("rollcall has no table", lines(explain(err),
			"If this configuration makes the table, give the provider a table that is unknown until then, such as the table's id"))
	}
}

func (a *account) requireAlarms(ctx context.Context, given []string, diags *diag.Diagnostics) {
	normal, _, err := journal.Safeguards{Alarms: given}.Normalized()
	if err != nil || len(given) == 0 {
		return
	}
	_, err = alarms.New(cloud.WithTimeout(a.options.AWS, cloud.CallTimeout)).Read(ctx, normal.Alarms)
	if errors.Is(err, alarms.ErrUnknown) {
		diags.AddAttributeError(path.Root("alarms"), "Unknown alarm", lines(explain(err),
			"If this configuration makes the alarm, name it by its arn attribute, which is unknown until then"))
	}
}
