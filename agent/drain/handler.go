package drain

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/internal/text"
)

// Handler runs the operator's program to its end. When ctx ends, it ends the program.
type Handler func(ctx context.Context, args, variables []string, log hclog.Logger) error

// ErrNotStarted marks a Handler's error if the program never ran.
var ErrNotStarted = errors.New("it cannot be started")

// eventNames are a handler's first argument. The first three are as lifecycled gives them:
// Auto Scaling calls a return to the warm pool a termination too.
var eventNames = map[kind]string{
	termination: "autoscaling:EC2_INSTANCE_TERMINATING",
	warmPool:    "autoscaling:EC2_INSTANCE_TERMINATING",
	spot:        "ec2:SPOT_INSTANCE_TERMINATION",
	maintenance: "ec2:SCHEDULED_MAINTENANCE",
	rebalance:   "ec2:REBALANCE_RECOMMENDATION",
}

const cancelledName = "rollcall:NOTICE_CANCELLED"

// commandLine returns what the handler is told.
func (c call) commandLine(instance string) (args, variables []string) {
	n := c.Notice
	args = []string{eventNames[n.Kind], instance}
	switch {
	case c.Undo:
		args = []string{cancelledName, instance, eventNames[n.Kind]}
	case n.Kind == spot, n.Kind == maintenance:
		args = append(args, n.Deadline.UTC().Format(time.RFC3339))
	}
	return args, []string{
		"ROLLCALL_INSTANCE=" + instance, "ROLLCALL_NOTICE=" + string(n.Kind), "ROLLCALL_NOTICE_ID=" + text.Line(n.ID),
		"ROLLCALL_EVENT_CODE=" + text.Line(string(n.Code)), "ROLLCALL_DEADLINE=" + c.Deadline.UTC().Format(time.RFC3339),
	}
}

// runHandler makes the calls that are ordered, one at a time, until ctx ends.
func (d *Drainer) runHandler(ctx context.Context) {
	for ctx.Err() == nil {
		if c := d.callOrder.get(); !c.is(call{}) && !c.is(d.called.get()) {
			d.makeCall(ctx, c)
			continue
		}
		select {
		case <-d.callOrder.changed:
		case <-ctx.Done():
		}
	}
}

// makeCall ends the handler as soon as another call, or none, is ordered. One that is ended so has
// no result, whatever its exit status: a handler may well exit 0 on SIGTERM.
func (d *Drainer) makeCall(ctx context.Context, c call) {
	args, variables := c.commandLine(d.opts.Instance)
	log := d.log.Named("handler")
	log.Info("starting", "event", args[0], "deadline", c.Deadline)
	ctx, end := context.WithCancel(ctx)
	defer end()
	ended := make(chan error, 1)
	go func() { ended <- d.opts.Handler(ctx, args, variables, log) }()
	for {
		select {
		case <-d.callOrder.changed:
			if !c.is(d.callOrder.get()) {
				end()
			}
		case err := <-ended:
			if c.Result, c.Detail = succeeded, ""; err != nil {
				c.Result, c.Detail, c.NotStarted = failed, text.Head(err.Error(), 300), errors.Is(err, ErrNotStarted)
			}
			if ctx.Err() == nil {
				d.called.set(c)
			}
			return
		}
	}
}
