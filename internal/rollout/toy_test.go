package rollout_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/sandbox"
	simulated "rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/text"
)

const (
	group     = "toy"
	waitLimit = 10 * time.Minute
	poll      = 2 * time.Second
	addCall   = "autoscaling:SetDesiredCapacity"
)

// grow is a toy kind, and its own request. It makes room in a group, adds one
// instance by a call that must not be repeated, proves it, and takes the room away.
type grow struct {
	From int32 `json:"from"`

	api       *autoscaling.Client
	arguments string
	// proof is what the rollout waits for; nil holds at once.
	proof rollout.Look
}

func (g *grow) connect(s *rollout.Session) *grow {
	g.api = autoscaling.NewFromConfig(s.AWS(), func(o *autoscaling.Options) { o.RetryMaxAttempts = 1 })
	return g
}

func (g *grow) Check() (rollout.Checked, error) {
	return rollout.Checked{Target: group, Once: true, Planner: func(s *rollout.Session) rollout.Planner { return g.connect(s) }}, nil
}

func (g *grow) Identify(context.Context) (journal.Intent, error) {
	return journal.Intent{Kind: "grow", Arguments: g.arguments, Resources: []journal.Resource{journal.ScalingGroup(group)}}, nil
}

func (g *grow) Compare(ctx context.Context) (c rollout.Comparison, err error) {
	g.From, err = g.desired(ctx)
	c.Differs = "it is to grow"
	c.Plan = func(context.Context, record.Decision) (rollout.Plan, error) {
		return rollout.Plan{
			Summary:   journal.Summary{From: strconv.Itoa(int(g.From)), To: strconv.Itoa(int(g.From + 1))},
			Resources: []journal.Resource{journal.Service("prod", "api")},
			Work:      g,
		}, nil
	}
	return c, err
}

// Report has nothing to add, since a count is no version.
func (*grow) Report(*record.Result) {}

func (g *grow) Steps() []rollout.Step {
	return []rollout.Step{
		{Name: "room", Says: "make room", Do: g.setMax(5), Undo: g.setMax(0)},
		{Name: "add", Says: "add an instance", Undo: g.remove, Do: func(ctx context.Context, r *rollout.Run) error {
			return r.Once(ctx, g.add())
		}},
		{Name: "prove", Says: "prove it", Commit: true, Do: func(ctx context.Context, r *rollout.Run) error {
			if g.proof == nil {
				return nil
			}
			return r.Wait(ctx, "proof", waitLimit, g.proof)
		}},
		{Name: "tidy", Says: "take the room away", Do: g.setMax(1)},
	}
}

func (g *grow) desired(ctx context.Context) (int32, error) {
	out, err := g.api.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{group}})
	if err != nil {
		return 0, err
	}
	return *out.AutoScalingGroups[0].DesiredCapacity, nil
}

func (g *grow) setMax(above int32) func(context.Context, *rollout.Run) error {
	return func(ctx context.Context, _ *rollout.Run) error {
		_, err := g.api.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: aws.String(group), MaxSize: aws.Int32(g.From + above),
		})
		return err
	}
}

func (g *grow) setDesired(ctx context.Context, n int32) error {
	_, err := g.api.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: aws.String(group), DesiredCapacity: &n})
	return err
}

func (g *grow) add() rollout.Call {
	return rollout.Call{
		Name: "add",
		Find: func(ctx context.Context) (bool, error) {
			n, err := g.desired(ctx)
			return n > g.From, err
		},
		Send: func(ctx context.Context) error { return g.setDesired(ctx, g.From+1) },
	}
}

func (g *grow) remove(ctx context.Context, r *rollout.Run) error {
	if landed, err := r.Landed(ctx, g.add()); !landed {
		return err
	}
	return g.setDesired(ctx, g.From)
}

func (g *grow) Inspect(ctx context.Context) (seen rollout.Inspection, err error) {
	n, err := g.desired(ctx)
	if err != nil {
		return seen, err
	}
	if seen.Serves = text.Count(int(n), "instance"); n <= g.From {
		seen.Missing = "the instance is gone"
	}
	return seen, err
}

func restoreWith(proof rollout.Look) func(*rollout.Session, *journal.Journal) (rollout.Work, error) {
	return func(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
		g, err := journal.ReadState[grow](j)
		if err != nil {
			return nil, err
		}
		g.proof = proof
		return g.connect(s), nil
	}
}

func never(context.Context) (rollout.Move, error)  { return rollout.Await("the proof"), nil }
func broken(context.Context) (rollout.Move, error) { return rollout.Move{}, errors.New("it is broken") }

func until(at time.Time) rollout.Look {
	return func(ctx context.Context) (rollout.Move, error) {
		if time.Now().Before(at) {
			return never(ctx)
		}
		return rollout.Move{}, nil
	}
}

// account is a sandbox with the toy's group, of one instance.
type account struct {
	*sandbox.Sandbox
	t     *testing.T
	table *store.Table
	proof rollout.Look
}

func newAccount(t *testing.T, sb *sandbox.Sandbox) *account {
	sb.Do(func() { sb.AutoScaling.CreateGroup(simulated.GroupSpec{Name: group, Desired: 1, Max: 1}).FinishBoots() })
	sb.ForgetCalls()
	return &account{Sandbox: sb, t: t, table: store.Open(sb.Config(), rollouttest.Table)}
}

func inAccount(t *testing.T, test func(*testing.T, *account)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newAccount(t, rollouttest.Sandbox(t))) })
}

func (a *account) engine(operator string) *rollout.Engine {
	return rollout.New(rollout.Options{
		AWS: a.Config(), Table: rollouttest.Table, Operator: operator, Poll: poll,
		Restore: restoreWith(a.proof),
	})
}

func (a *account) start(ctx context.Context, operator string) (*journal.Journal, error) {
	e := a.engine(operator)
	return e.Start(ctx, &grow{proof: a.proof})
}

// interrupted leaves a rollout that waits for its proof.
func (a *account) interrupted(after time.Duration) *journal.Journal {
	time.Sleep(rollout.StaleFor) // or it would be stopped while it waits for the last rollout to show
	ctx, cancel := context.WithCancel(a.t.Context())
	time.AfterFunc(after, cancel)
	a.proof = never
	j, err := a.start(ctx, "first")
	a.stored(j, journal.Interrupted)
	says(a.t, err, "rollouts resume "+j.ID, "rollouts abort "+j.ID)
	return j
}

func (a *account) stored(j *journal.Journal, want journal.Status) *journal.Journal {
	a.t.Helper()
	stored, err := journal.History{Table: a.table}.Get(a.t.Context(), j.ID)
	must(a.t, err)
	if stored.Status != want {
		a.t.Fatalf("the journal says %s (%s), want %s", stored.Status, stored.Reason, want)
	}
	return stored
}

func (a *account) sized(desired, most int32) {
	a.t.Helper()
	out, err := autoscaling.NewFromConfig(a.Config()).DescribeAutoScalingGroups(a.t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{})
	must(a.t, err)
	if g := out.AutoScalingGroups[0]; *g.DesiredCapacity != desired || *g.MaxSize != most {
		a.t.Errorf("the group has desired %d and max %d, want %d and %d", *g.DesiredCapacity, *g.MaxSize, desired, most)
	}
}

func (a *account) original() { a.sized(1, 1) }

func (a *account) finished() {
	a.sized(2, 2)
	added := rollouttest.Accepted(a.Sandbox, addCall)
	if added != 1 {
		a.t.Errorf("the instance was added %d times", added)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
}
