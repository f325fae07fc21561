package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	"rollcall/internal/pace"
	"rollcall/internal/rollout/journal"
)

// A run reads its orders at each poll, within these bounds.
const leastOrdersGap, mostOrdersGap = time.Second, DefaultPoll

var (
	errNewOrders = errors.New("someone has given the rollout an order")
	// errTurnedBack means that an order has set the phase to an undo.
	errTurnedBack = errors.New("the rollout is to be undone")
)

// listen returns a context that ends when there are new orders. The function ends the listening, and reports whether there are.
func (r *Run) listen() (context.Context, func() bool) {
	ctx, cancel := context.WithCancelCause(r.locks.ctx)
	heard, result := r.orders, make(chan journal.Orders)
	go func() {
		orders, gap := heard, min(max(r.session.Poll(), leastOrdersGap), mostOrdersGap)
		for orders == heard && pace.Sleep(ctx, gap) == nil {
			orders = heard.With(r.readOrders(ctx))
		}
		cancel(errNewOrders)
		result <- orders
	}()
	return ctx, func() bool {
		cancel(context.Canceled)
		r.orders = r.orders.With(<-result)
		return errors.Is(context.Cause(ctx), errNewOrders)
	}
}

// readOrders finds none if the table cannot be read. A lasting outage stops the rollout by its leases.
func (r *Run) readOrders(ctx context.Context) journal.Orders {
	record, _ := r.session.engine.table.Record(ctx, journal.Key(r.ID()))
	return journal.OrdersOf(record)
}

// obey goes by the orders, as far as the present step allows. It returns nil if that step is to go on.
func (r *Run) obey() error {
	j, o := r.journal, r.orders
	j.Heard = o
	if o.ApprovedBy != "" && !j.Approved {
		j.Approved = true
		r.Record("approved by %s", o.ApprovedBy)
	}
	if j.Approved && j.Phase == journal.AwaitingApproval {
		j.Phase = journal.Forward
	}
	switch {
	case o.Stop == "" && r.superseded && r.inStage && !j.Phase.Undoes():
		j.Phase, j.Stage, j.Cause = journal.UndoingStage, r.stageName(), "the configuration no longer asks for it"
		return errTurnedBack
	case o.Stop == "":
	case o.Stop == journal.Leave:
		r.noteStop()
		return Abandon("abandoned by %s, with nothing undone", o.StoppedBy)
	case j.Phase.Undoes():
		if o.Stop == journal.RollBack {
			r.noteStop()
		}
	case !j.Phase.PastCommit():
		return r.turnBackAs(journal.Aborting)
	case o.Stop == journal.Abort: // it has come too late
	case r.inStage:
		j.Stage = r.stageName()
		return r.turnBackAs(journal.UndoingStage)
	case r.reversible():
		return r.turnBackAs(journal.Aborting)
	}
	return nil
}

func (r *Run) stageName() string {
	steps := r.steps()
	return steps[stageOf(steps, r.step)].Name
}

// reversible reports whether nothing behind the commit point has yet been done that a rollback could not undo.
func (r *Run) reversible() bool {
	steps := r.steps()
	commit := slices.IndexFunc(steps, func(s Step) bool { return s.Commit })
	return commit < r.step && !slices.ContainsFunc(steps[commit+1:r.step+1], func(s Step) bool { return !s.Reversible })
}

func (r *Run) turnBackAs(phase journal.Phase) error {
	j := r.journal
	r.noteStop()
	j.Phase, j.Trouble, j.Details, j.Cause = phase, "", nil, "aborted by "+j.StoppedBy
	if j.RolledBack {
		j.Cause = "rolled back by " + j.StoppedBy
	}
	r.session.overruled = r.orders.Stop != r.own.Stop
	return errTurnedBack
}

// noteStop says who has stopped the rollout. A rollback is evidence against what it ships.
func (r *Run) noteStop() {
	j, o := r.journal, r.orders
	j.StoppedBy, j.RolledBack = o.StoppedBy, j.RolledBack || o.Stop == journal.RollBack
	if j.RolledBack && j.Blame == "" {
		j.Blame = o.StoppedBy + " rolled it back while it was under way"
	}
}

// Hurried reports whether a rollback waits for the rollout to end. A step should then wait for nothing that it can do without.
func (r *Run) Hurried() bool { return r.orders.Stop == journal.RollBack }
