package drain

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// checkSpread is the time over which the hosts of one scale-out spread their checks.
	checkSpread = 5 * time.Second
	// followEvery is how often a host that was left DRAINING is looked at.
	followEvery = 30 * time.Second
	// handlerCheckEvery is how often the handler's file is looked at, which costs no call.
	handlerCheckEvery = 10 * time.Second
)

// checkFindings is what the reads that a drain will make have shown.
type checkFindings struct {
	// hook and cluster are what would go wrong, or "".
	hook, cluster string
	// draining is the host, if ECS showed it DRAINING.
	draining registration
}

// check is one thing that is tried until it has passed once. A hook or a policy often comes a little after the first hosts.
type check struct {
	passed  bool
	problem error
	next    time.Time
	tries   pace.Backoff
}

// run keeps only a refusal as a problem. An outage says nothing of the next drain.
func (c *check) run(try func() error) {
	if c.passed || time.Now().Before(c.next) {
		return
	}
	err := try()
	if c.passed, c.next = err == nil, time.Now().Add(c.tries.Next()); !cloud.Transient(err) && !errors.Is(err, errNotYet) {
		c.problem = err
	}
}

func (c *check) words() string {
	if c.problem == nil {
		return ""
	}
	return text.Head(cloud.Explain(c.problem), 400)
}

var errNotYet = errors.New("there is nothing to check yet")

// checkWorker finds out what would go wrong in a drain, before there is one.
type checkWorker struct {
	*Drainer
	scaling       *asg.Client
	api           *ecs.Client
	hook, cluster check
	group         string
	draining      registration
	followed      time.Time
}

func (d *Drainer) runChecks(ctx context.Context) {
	first := check{next: time.Now().Add(rand.N(checkSpread)), tries: pace.Backoff{Min: time.Minute, Max: 15 * time.Minute}}
	// A throttled check can wait, and must leave the rate limit to those who cannot.
	cfg := withoutRetries(d.opts.AWS)
	l := &checkWorker{Drainer: d, scaling: asg.New(cfg), api: ecs.NewFromConfig(cfg), hook: first, cluster: first}
	pace.Poll(ctx, d.checkOrder.changed, pace.Backoff{}, l.pass, func(error) {
		if ctx.Err() == nil {
			l.checked.set(checkFindings{hook: l.hook.words(), cluster: l.cluster.words(), draining: l.draining})
			d.opts.CheckLoop.Report(errors.Join(l.hook.problem, l.cluster.problem))
		}
	})
}

func (l *checkWorker) pass(ctx context.Context) (time.Duration, error) {
	order := l.checkOrder.get()
	if order.hook {
		l.hook.run(func() error { return l.readHook(ctx) })
	}
	if order.host != (registration{}) {
		l.cluster.run(func() error { return l.readCluster(ctx, order.host) })
	}
	if order.follow && time.Since(l.followed) >= followEvery {
		_ = l.readHost(ctx, order.host) // it stays as it was last seen
	}
	if soon := time.Until(l.hook.next); soon > 0 && soon <= checkSpread {
		return soon, nil
	}
	return followEvery, nil
}

func (l *checkWorker) readHook(ctx context.Context) (err error) {
	if l.group == "" {
		if l.group, _, err = l.scaling.Locate(ctx, l.opts.Instance); l.group == "" {
			return cmp.Or(err, errNotYet) // metadata can know of the group first
		}
	}
	hooks, err := l.scaling.Hooks(ctx, l.group)
	if ours, _ := terminateHooks(hooks, l.opts.Settings.Hook); err == nil && ours.Name == "" {
		return missingHook(l.group, l.opts.Settings.Hook)
	}
	return err
}

func (l *checkWorker) readCluster(ctx context.Context, host registration) error {
	if err := l.readHost(ctx, host); err != nil {
		return err
	}
	return ecscluster.In(l.api, host.Cluster).TryReads(ctx, host.ARN)
}

func (l *checkWorker) readHost(ctx context.Context, host registration) error {
	seen, err := ecscluster.In(l.api, host.Cluster).Host(ctx, host.ARN)
	if l.followed = time.Now(); err != nil {
		return err
	}
	if l.draining = (registration{}); seen.Status == ecscluster.Draining {
		l.draining = host
	}
	return nil
}

// watchHandler reports a handler that cannot be started, for as long as that lasts.
func (d *Drainer) watchHandler(ctx context.Context) {
	for wait := time.Duration(0); pace.Sleep(ctx, wait) == nil; wait = handlerCheckEvery {
		found := check{problem: d.opts.CheckHandler()}
		d.handlerProblem.set(found.words())
		d.opts.HandlerLoop.Report(found.problem)
	}
}
