package store

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// Lease is a lease record. It holds no time of day: a rival times how long
// Epoch and Beat stay the same. It is never deleted, so Epoch only rises and
// Payload passes from each holder to the next.
type Lease struct {
	Owner   string // one run of one process; empty when the lease is free
	Holder  string // the owner, for people: an instance id or an operator
	Epoch   int64  // raised by each acquisition; zero if there is no record
	Beat    int64  // raised by each write within an epoch
	TTL     time.Duration
	Payload string
}

// Lease reads a lease. An absent one is free.
func (t *Table) Lease(ctx context.Context, key Key) (Lease, error) {
	it, err := t.get(ctx, key)
	if err != nil {
		return Lease{}, err
	}
	return decodeLease(it)
}

// Payloads lists what the leases of a partition carry. It leaves out those that cannot be read.
func (t *Table) Payloads(ctx context.Context, partition string) ([]string, error) {
	items, err := t.query(ctx, t.queryInput(partition, ""))
	var payloads []string
	for _, it := range items {
		if l, bad := decodeLease(it); bad == nil && l.Payload != "" {
			payloads = append(payloads, l.Payload)
		}
	}
	return payloads, err
}

func decodeLease(it item) (Lease, error) {
	if len(it) == 0 {
		return Lease{}, nil
	}
	r := read(it)
	l := Lease{
		Owner: r.text("owner"), Holder: r.text("holder"), Epoch: r.number("epoch"), Beat: r.number("beat"),
		TTL: time.Duration(r.number("ttl_ms")) * time.Millisecond, Payload: r.text("payload"),
	}
	if l.Epoch == 0 {
		r.damaged("epoch", "above zero")
	}
	if l.TTL <= 0 || l.TTL > time.Hour {
		r.damaged("ttl_ms", "between a millisecond and an hour")
	}
	return l, r.err
}

// TakeLease writes next if the record is still exactly as seen.
func (t *Table) TakeLease(ctx context.Context, key Key, seen, next Lease) error {
	if seen.Epoch == 0 {
		return t.writeLease(ctx, key, next, "attribute_not_exists(pk)", item{})
	}
	return t.writeLease(ctx, key, next, "#format = :format AND #epoch = :seenEpoch AND #beat = :seenBeat",
		item{":seenEpoch": num(seen.Epoch), ":seenBeat": num(seen.Beat)})
}

// KeepLease writes next if owner still holds that epoch. The beat orders the
// owner's own writes, so one that lands late cannot undo a newer one.
func (t *Table) KeepLease(ctx context.Context, key Key, owner string, next Lease) error {
	return t.writeLease(ctx, key, next, "#format = :format AND #owner = :me AND #epoch = :epoch AND #beat < :beat", item{":me": str(owner)})
}

func (t *Table) writeLease(ctx context.Context, key Key, next Lease, condition string, values item) error {
	values[":format"], values[":epoch"], values[":beat"] = num(Format), num(next.Epoch), num(next.Beat)
	values[":owner"], values[":holder"] = str(next.Owner), str(next.Holder)
	values[":ttl"], values[":payload"] = num(next.TTL.Milliseconds()), str(next.Payload)
	found, err := t.update(ctx, key, &dynamodb.UpdateItemInput{
		UpdateExpression: aws.String("SET #format = :format, #owner = :owner, " +
			"holder = :holder, #epoch = :epoch, #beat = :beat, ttl_ms = :ttl, payload = :payload"),
		ConditionExpression: &condition,
		ExpressionAttributeNames: map[string]string{
			"#format": "format", "#owner": "owner", "#epoch": "epoch", "#beat": "beat",
		},
		ExpressionAttributeValues: values,
	})
	if errors.Is(err, ErrConflict) {
		// The SDK's resend fails its condition against its own first try.
		if l, bad := decodeLease(found); bad == nil && l.Owner == next.Owner && l.Epoch == next.Epoch && l.Beat == next.Beat {
			return nil
		}
	}
	return err
}
