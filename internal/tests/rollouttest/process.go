package rollouttest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/store"
)

// point is a moment to crash at. Writes count from 1, so the zero point never comes.
type point struct {
	write int
	after bool
}

var errKilled = errors.New("the process was killed")

// process stands for one run of the CLI. Once it is dead none of its calls
// reaches AWS, so it leaves just what `kill -9` would, held leases included.
type process struct {
	dieAt point
	// stop ends its goroutines, which a real kill would not need.
	stop context.CancelFunc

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
		return !p.dead, !p.dead
	}
	p.writes = append(p.writes, write)
	p.dead = len(p.writes) == p.dieAt.write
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
