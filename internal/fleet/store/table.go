// Package store is the only code that knows DynamoDB. It gives the table's
// records types, guards their format version, and makes every write safe to
// repeat, because a write that reports an error may still have happened.
package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"rollcall/internal/cloud"
	"rollcall/internal/usage"
)

// Format is the version of the records that this build reads and writes. Adding
// an optional field keeps it; a change that an older build would misread raises it.
const Format = 1

// DefaultName is the table's name unless another is given.
const DefaultName = "rollcall"

// The partitions that rollouts use. Nothing in either ever expires.
const (
	JournalPartition = "rollouts"
	LeasePartition   = "rollout-leases"
)

// NotAJournal begins the name of every other item in the journals' partition. A journal's name never does.
const NotAJournal = "#"

// ErrConflict means that a conditional write found the record changed.
var ErrConflict = errors.New("the record was changed by someone else")

// Key names a record.
type Key struct{ Partition, Name string }

// MissingTableError means that the table has not been made, in this region at least.
type MissingTableError struct{ Table, Region string }

func (e *MissingTableError) Error() string {
	return fmt.Sprintf("DynamoDB table %q does not exist in %s: create it with %s", e.Table, e.Region, usage.Init)
}

// UnreadableError is a record that this build must neither trust nor replace.
type UnreadableError struct {
	Key   Key
	Newer bool
	Cause error
}

func (e *UnreadableError) Error() string {
	if e.Newer {
		return fmt.Sprintf("record pk=%q sk=%q was written by a newer rollcall (%v): upgrade this one", e.Key.Partition, e.Key.Name, e.Cause)
	}
	return fmt.Sprintf("record pk=%q sk=%q is damaged (%v): inspect it, then delete it from the table", e.Key.Partition, e.Key.Name, e.Cause)
}

// Table is rollcall's DynamoDB table.
type Table struct {
	// Clock is DynamoDB's. Every time that is stored for others to compare comes from it.
	Clock cloud.Clock

	db     *dynamodb.Client
	name   *string
	region string
}

// Open makes no call.
func Open(cfg aws.Config, name string) *Table {
	t := &Table{name: &name, region: cfg.Region}
	t.db = dynamodb.NewFromConfig(t.Clock.Watch(cfg))
	return t
}

// Name is the table's.
func (t *Table) Name() string { return *t.name }

// item is a record in DynamoDB's terms.
type item map[string]types.AttributeValue

func str(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func num(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func (k Key) item() item { return item{"pk": str(k.Partition), "sk": str(k.Name)} }

// reader takes typed attributes from an item and keeps the first fault.
type reader struct {
	item item
	key  Key
	err  error
}

func read(it item) *reader {
	r := &reader{item: it}
	r.key = Key{r.text("pk"), r.text("sk")}
	switch format := r.number("format"); {
	case format > Format:
		r.err = &UnreadableError{Key: r.key, Newer: true, Cause: fmt.Errorf("format %d, and this build reads %d", format, Format)}
	case format < 1:
		r.damaged("format", "a version")
	}
	return r
}

// text returns "" for an absent attribute.
func (r *reader) text(name string) string {
	switch v := r.item[name].(type) {
	case *types.AttributeValueMemberS:
		return v.Value
	case nil:
	default:
		r.damaged(name, "a string")
	}
	return ""
}

func (r *reader) number(name string) int64 {
	if v, ok := r.item[name].(*types.AttributeValueMemberN); ok {
		if n, err := strconv.ParseInt(v.Value, 10, 64); err == nil && n >= 0 {
			return n
		}
	}
	r.damaged(name, "a whole number")
	return 0
}

func (r *reader) damaged(name, want string) {
	if r.err == nil {
		r.err = &UnreadableError{Key: r.key, Cause: fmt.Errorf("attribute %q is not %s", name, want)}
	}
}

// get returns nil for an absent record. All reads are consistent, because all
// of them feed decisions.
func (t *Table) get(ctx context.Context, key Key) (item, error) {
	out, err := t.db.GetItem(ctx, &dynamodb.GetItemInput{TableName: t.name, Key: key.item(), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return nil, t.explain(err)
	}
	return out.Item, nil
}

// query returns the partition's records whose names have the prefix, in order.
func (t *Table) queryInput(partition, prefix string) *dynamodb.QueryInput {
	condition, values := "pk = :pk", item{":pk": str(partition)}
	if prefix != "" {
		condition, values[":prefix"] = condition+" AND begins_with(sk, :prefix)", str(prefix)
	}
	return &dynamodb.QueryInput{
		TableName: t.name, ConsistentRead: aws.Bool(true), KeyConditionExpression: &condition, ExpressionAttributeValues: values,
	}
}

// query follows pages to the end, or until it has the input's Limit of items.
func (t *Table) query(ctx context.Context, in *dynamodb.QueryInput) ([]item, error) {
	limit := int(aws.ToInt32(in.Limit))
	var items []item
	for pages := dynamodb.NewQueryPaginator(t.db, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, t.explain(err)
		}
		for _, it := range page.Items {
			items = append(items, it)
		}
		if limit > 0 && len(items) >= limit {
			return items[:limit], nil
		}
	}
	return items, nil
}

// update returns the record as written or, with ErrConflict, as it was found.
func (t *Table) update(ctx context.Context, key Key, in *dynamodb.UpdateItemInput) (item, error) {
	in.TableName, in.Key = t.name, key.item()
	in.ReturnValues = types.ReturnValueAllNew
	in.ReturnValuesOnConditionCheckFailure = types.ReturnValuesOnConditionCheckFailureAllOld
	out, err := t.db.UpdateItem(ctx, in)
	if failed, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
		return failed.Item, ErrConflict
	}
	if err != nil {
		return nil, t.explain(err)
	}
	return out.Attributes, nil
}

func (t *Table) explain(err error) error {
	if cloud.Is(err, "ResourceNotFoundException") {
		return &MissingTableError{*t.name, t.region}
	}
	return err
}
