package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/pace"
)

// Gate waits for groups.
type Gate struct {
	AWS           aws.Config
	Table         *store.Table
	Adviser       *advice.Adviser
	Poll, Timeout time.Duration
	// Progress hears each decision to go on waiting, and Retrying each transient error.
	Progress func(Decision)
	Retrying func(error)
}

// Wait returns a decision other than Waiting, or an error that waiting would not cure.
func (g Gate) Wait(ctx context.Context, r Request) (Decision, error) {
	b := g.newObserver(r, awscodedeploy.NewCatalog(g.AWS))
	if r.Deployment != "" {
		b.release = &releaseReader{
			aws: g.AWS, began: time.Now(), backoff: pace.Backoff{Min: g.Poll, Max: slowestLook * g.Poll}, last: Release{ID: r.Deployment},
		}
	}
	d, err := g.watch(ctx, b, r)
	if err != nil || d.Outcome == Passed {
		return d, err
	}
	for fleet := range b.groups {
		found, err := g.advise(ctx, fleet, d.Members)
		if err != nil {
			d.Reason += "; cannot tell whether an Auto Scaling group is broken: " + cloud.Explain(err)
		}
		d.Advice = append(d.Advice, found...)
	}
	return d, nil
}

func (g Gate) newObserver(r Request, catalog *awscodedeploy.Catalog) *observer {
	return &observer{
		aws: g.AWS, table: g.Table, records: newRecordReader(g.Table, r.Fleet), scaling: asg.New(g.AWS),
		poll: g.Poll, groups: map[roster.Fleet]*groupReader{},
		serving: servingReader{catalog: catalog, ec2: ec2instance.New(g.AWS)},
	}
}

func (g Gate) advise(ctx context.Context, fleet roster.Fleet, members []Member) ([]advice.Advice, error) {
	snapshot, err := roster.ReadSnapshot(ctx, g.Table, fleet)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, m := range members {
		if !m.Passes && !m.misconfigured {
			ids = append(ids, m.ID)
		}
	}
	return g.Adviser.AboutMembers(ctx, snapshot, ids)
}

func (g Gate) watch(ctx context.Context, b *observer, r Request) (Decision, error) {
	limited, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	last := Decision{ScalingGroup: r.ScalingGroup, Reason: "AWS gave no full answer", Members: []Member{}}
	retry := pace.Backoff{Min: g.Poll, Max: slowestLook * g.Poll}
	var failure string
	for limited.Err() == nil {
		pause := g.Poll
		switch d, err := b.decide(limited, r); {
		case err == nil && d.Outcome != Waiting:
			return d, nil
		case err == nil:
			last = d
			failure = ""
			retry.Reset()
			g.Progress(last)
		case limited.Err() != nil: // the call was cut short, which says nothing of AWS
		case cloud.Transient(err):
			failure, pause = "; the last look failed: "+cloud.Explain(err), retry.Next()
			g.Retrying(err)
		default:
			return Decision{}, err
		}
		_ = pace.Sleep(limited, pause) // the loop's condition sees the same error
	}
	if ctx.Err() != nil {
		return Decision{}, ctx.Err()
	}
	return last.because(TimedOut, fmt.Sprintf("not ready after %s: %s%s", g.Timeout, last.Reason, failure)), nil
}
