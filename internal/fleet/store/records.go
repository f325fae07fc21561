package store

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"rollcall/internal/cloud"
)

// Part is one of a record's two documents. Each has one kind of writer, so the
// two never contend.
type Part string

// The parts.
const (
	Body Part = "body" // written by the record's subject
	Note Part = "note" // written about the subject, by whoever leads
)

// Record is any record but a lease.
type Record struct {
	Key        Key
	Body, Note string // JSON, or empty
	// Expires is when DynamoDB may delete it, or zero.
	Expires time.Time
	// Unreadable, if set, is an *UnreadableError, and the parts mean nothing.
	// One bad record must not hide its neighbours, so it is no error of a listing.
	Unreadable error
}

func decodeRecord(it item) Record {
	r := read(it)
	record := Record{Key: r.key, Body: r.text(string(Body)), Note: r.text(string(Note))}
	record.Unreadable = r.err
	// Only tidying depends on this, so an absent or bad value is no damage.
	if seconds := r.number("expires"); seconds > 0 {
		record.Expires = time.Unix(seconds, 0)
	}
	return record
}

// Record reads one record. An absent one has empty parts.
func (t *Table) Record(ctx context.Context, key Key) (Record, error) {
	it, err := t.get(ctx, key)
	if err != nil || len(it) == 0 {
		return Record{Key: key}, err
	}
	return decodeRecord(it), nil
}

// Records lists those of a partition whose names have the prefix, by name.
func (t *Table) Records(ctx context.Context, partition, prefix string) ([]Record, error) {
	return t.records(ctx, t.queryInput(partition, prefix))
}

// RecordsAfter is Records for those above a name that has the prefix and need not exist. With "" it starts at the first.
func (t *Table) RecordsAfter(ctx context.Context, partition, prefix, name string) ([]Record, error) {
	in := t.queryInput(partition, prefix)
	if name != "" {
		in.ExclusiveStartKey = Key{Partition: partition, Name: name}.item()
	}
	return t.records(ctx, in)
}

// RecordsBefore lists up to limit of them backwards, starting below a name that has
// the prefix and need not exist. With "" it starts at the last.
func (t *Table) RecordsBefore(ctx context.Context, partition, prefix, name string, limit int32) ([]Record, error) {
	in := t.queryInput(partition, prefix)
	in.ScanIndexForward, in.Limit = aws.Bool(false), &limit
	if name != "" {
		in.ExclusiveStartKey = Key{Partition: partition, Name: name}.item()
	}
	return t.records(ctx, in)
}

func (t *Table) records(ctx context.Context, in *dynamodb.QueryInput) ([]Record, error) {
	items, err := t.query(ctx, in)
	records := make([]Record, len(items))
	for i, it := range items {
		records[i] = decodeRecord(it)
	}
	return records, err
}

// Change replaces one part of a record.
type Change struct {
	Key      Key
	Part     Part
	Old, New string
	// Expires is when DynamoDB may delete the record; zero leaves that as it is.
	Expires time.Time
}

// Swap applies the change if the part holds Old, holds New already, or is
// absent. It returns the record as written or, with ErrConflict, as found. So
// nothing is replaced unread: not a damaged record, and not by a late write.
func (t *Table) Swap(ctx context.Context, c Change) (Record, error) {
	set := "SET #format = :format, #part = :new"
	values := item{":format": num(Format), ":old": str(c.Old), ":new": str(c.New)}
	if !c.Expires.IsZero() {
		set += ", expires = :expires"
		values[":expires"] = num(c.Expires.Unix())
	}
	it, err := t.update(ctx, c.Key, &dynamodb.UpdateItemInput{
		UpdateExpression: &set,
		ConditionExpression: aws.String("attribute_not_exists(pk) OR " +
			"(#format = :format AND (attribute_not_exists(#part) OR #part = :old OR #part = :new))"),
		ExpressionAttributeNames:  map[string]string{"#format": "format", "#part": string(c.Part)},
		ExpressionAttributeValues: values,
	})
	if err != nil && !errors.Is(err, ErrConflict) {
		return Record{Key: c.Key}, err
	}
	return decodeRecord(it), err
}

// Delete removes a record, unless it has been written with another expiry since it was read.
func (t *Table) Delete(ctx context.Context, key Key, expires time.Time) error {
	_, err := t.db.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName: t.name, Key: key.item(),
		ConditionExpression:       aws.String("#format = :format AND expires = :expires"),
		ExpressionAttributeNames:  map[string]string{"#format": "format"},
		ExpressionAttributeValues: item{":format": num(Format), ":expires": num(expires.Unix())},
	})
	if cloud.Is(err, "ConditionalCheckFailedException") {
		return nil
	}
	return t.explain(err)
}
