package drain

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/agent/turns"
	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

// turnFindings is the latest answer to one request for a turn.
type turnFindings struct {
	request int
	refusal turns.Refusal
	// problem is why the look failed. By itself that neither starts a drain nor ends one.
	problem string
}

func (f turnFindings) granted() bool { return f.request != 0 && f.refusal == "" && f.problem == "" }

// turnWorker is the drain's dealings with the other hosts of its group.
type turnWorker struct {
	*Drainer
	scaling *asg.Client
	api     *ecs.Client
	taker   *turns.Taker
	request int
	nextTry time.Time
}

func (d *Drainer) takeTurns(ctx context.Context) {
	l := &turnWorker{Drainer: d, scaling: asg.New(d.opts.AWS), api: ecs.NewFromConfig(d.opts.AWS)}
	pace.Poll(ctx, d.turnOrder.changed, pace.Backoff{Min: 2 * time.Second, Max: 30 * time.Second}, l.pass, d.opts.TurnLoop.Report)
}

func (l *turnWorker) pass(ctx context.Context) (time.Duration, error) {
	order := l.turnOrder.get()
	if order.request == 0 {
		return idlePoll, nil
	}
	if order.request != l.request {
		l.taker = &turns.Taker{Roster: l.opts.Roster, Scaling: l.scaling, ECS: l.api, Instance: l.opts.Instance}
		if l.request, l.nextTry = order.request, time.Now(); !order.underWay {
			l.nextTry = l.nextTry.Add(rand.N(turns.Spread)) // one window comes due on every host at once
		}
	}
	if until := time.Until(l.nextTry); until > 0 {
		return min(until, idlePoll), nil
	}
	// A rebalance has no event, so it comes after any that is near.
	due := cmp.Or(order.due, l.opts.Now().Add(l.opts.Settings.MaintenanceLead))
	refusal, again, err := l.taker.Look(ctx, turns.Request{UnderWay: order.underWay, Due: due, Cluster: order.cluster})
	found := turnFindings{request: order.request, refusal: refusal}
	if err != nil {
		found.problem = text.Head(cloud.Explain(err), 400)
	}
	if ctx.Err() == nil {
		l.turnFound.set(found)
	}
	l.nextTry = time.Now().Add(again)
	return 0, err
}
