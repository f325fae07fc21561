package rollouttest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
)

// point is a moment to crash at. Writes count from 1, so the zero point never comes.
type point struct {
	write int
	after bool
	// late makes it a SIGTERM while the write is on its way, and not a kill.
	late bool
}

// lateBy is how long after the SIGTERM such a write lands.
const lateBy = 1500 * time.Millisecond

var errKilled = errors.New("the process was killed")

// process stands for one run of the CLI. Once it is dead none of its calls
// reaches AWS, so it leaves just what `kill -9` would, held leases included.
type process struct {
	dieAt point
	// stop ends its goroutines, which a real kill would not need.
	stop    context.CancelFunc
	sandbox *sandbox.Sandbox

	mu     sync.Mutex
	writes []string
	dead   bool
}

func (p *process) config(cfg aws.Config) aws.Config {
	cfg.APIOptions = append(slices.Clone(cfg.APIOptions), func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("rollouttest.crash", p.call), middleware.After)
	})
	return cfg
}

func (p *process) call(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (out middleware.InitializeOutput, meta middleware.Metadata, err error) {
	send, reply := p.admit(writeName(ctx, in))
	if send {
		out, meta, err = next.HandleInitialize(ctx, in)
	}
	if !reply {
		p.stop()
		return middleware.InitializeOutput{}, meta, errKilled
	}
	return out, meta, err
}

// admit says whether a call is sent, and whether its reply is seen.
func (p *process) admit(write string) (send, reply bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead || write == "" {
		return !p.dead || p.dieAt.late, !p.dead || p.dieAt.late
	}
	p.writes = append(p.writes, write)
	p.dead = len(p.writes) == p.dieAt.write
	if p.dead && p.dieAt.late {
		service, operation, _ := strings.Cut(write, ":")
		p.sandbox.Inject(gateway.Fault{Service: service, Operation: operation, Times: 1, Delay: lateBy + time.Millisecond})
		time.AfterFunc(time.Millisecond, p.stop)
		return true, true
	}
	return !p.dead || p.dieAt.after, !p.dead
}

// writeName is "" for reads and for leases, whose renewals follow only the clock.
func writeName(ctx context.Context, in middleware.InitializeInput) string {
	if update, ok := in.Parameters.(*dynamodb.UpdateItemInput); ok {
		if pk, ok := update.Key["pk"].(*types.AttributeValueMemberS); ok && pk.Value == store.JournalPartition {
			return "journal"
		}
	}
	action := cloud.Action(awsmiddleware.GetServiceID(ctx), middleware.GetOperationName(ctx))
	if cloud.IsRead(action) || strings.HasPrefix(action, "dynamodb:") {
		return ""
	}
	return action
}
