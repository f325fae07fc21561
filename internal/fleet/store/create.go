package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"rollcall/internal/cloud"
	"rollcall/internal/pace"
	"rollcall/internal/usage"
)

// Create makes the table if it is missing, and waits until it can be used. It
// finishes the job of an earlier call that was cut short.
func (t *Table) Create(ctx context.Context, poll time.Duration) (created bool, err error) {
	err = t.Check(ctx)
	if _, missing := errors.AsType[*MissingTableError](err); missing {
		_, err = t.db.CreateTable(ctx, &dynamodb.CreateTableInput{
			TableName:   t.name,
			BillingMode: types.BillingModePayPerRequest,
			// Rollout history lives nowhere else.
			DeletionProtectionEnabled: aws.Bool(true),
			KeySchema: []types.KeySchemaElement{
				{AttributeName: aws.String("pk"), KeyType: types.KeyTypeHash},
				{AttributeName: aws.String("sk"), KeyType: types.KeyTypeRange},
			},
			AttributeDefinitions: []types.AttributeDefinition{
				{AttributeName: aws.String("pk"), AttributeType: types.ScalarAttributeTypeS},
				{AttributeName: aws.String("sk"), AttributeType: types.ScalarAttributeTypeS},
			},
		})
		created = err == nil
		if err != nil && !cloud.Is(err, "ResourceInUseException") {
			return false, err
		}
		err = errCreating
	}
	// A new table can still read as missing for a moment.
	for missing := false; errors.Is(err, errCreating) || missing; {
		if err := pace.Sleep(ctx, poll); err != nil {
			return created, fmt.Errorf("wait for table %q: %w", *t.name, err)
		}
		err = t.Check(ctx)
		_, missing = errors.AsType[*MissingTableError](err)
	}
	if err != nil {
		return created, err
	}
	return created, t.enableExpiry(ctx)
}

var errCreating = errors.New("the table is still being created")

// Created returns when the table was made.
func (t *Table) Created(ctx context.Context) (time.Time, error) {
	out, err := t.db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: t.name})
	if err != nil {
		return time.Time{}, t.explain(err)
	}
	return aws.ToTime(out.Table.CreationDateTime), nil
}

// Check returns nil if the table exists, is usable and has rollcall's keys.
func (t *Table) Check(ctx context.Context) error {
	out, err := t.db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: t.name})
	if err != nil {
		return t.explain(err)
	}
	hasKey := func(name string, role types.KeyType) bool {
		return slices.ContainsFunc(out.Table.KeySchema, func(k types.KeySchemaElement) bool {
			return aws.ToString(k.AttributeName) == name && k.KeyType == role
		}) && slices.ContainsFunc(out.Table.AttributeDefinitions, func(a types.AttributeDefinition) bool {
			return aws.ToString(a.AttributeName) == name && a.AttributeType == types.ScalarAttributeTypeS
		})
	}
	switch status := out.Table.TableStatus; {
	case !hasKey("pk", types.KeyTypeHash) || !hasKey("sk", types.KeyTypeRange):
		return fmt.Errorf("table %q exists, but lacks the string keys pk and sk: choose another name with %s", *t.name, usage.Table)
	case status == types.TableStatusCreating:
		return errCreating
	case status != types.TableStatusActive && status != types.TableStatusUpdating:
		return fmt.Errorf("table %q is %s", *t.name, status)
	}
	return nil
}

// enableExpiry lets DynamoDB tidy away the records of instances that are gone.
func (t *Table) enableExpiry(ctx context.Context) error {
	if on, err := t.ExpiryOn(ctx); err != nil || on {
		return err
	}
	_, err := t.db.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
		TableName:               t.name,
		TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: aws.String("expires"), Enabled: aws.Bool(true)},
	})
	if cloud.Is(err, "ValidationException") {
		// DynamoDB refuses a repeat: the SDK's resend, or another init at the same time.
		if on, _ := t.ExpiryOn(ctx); on {
			return nil
		}
	}
	return err
}

// ExpiryOn reports whether TTL is on, or being turned on, for the attribute that rollcall writes.
func (t *Table) ExpiryOn(ctx context.Context) (bool, error) {
	out, err := t.db.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: t.name})
	if err != nil {
		return false, err
	}
	ttl := out.TimeToLiveDescription
	on := ttl.TimeToLiveStatus == types.TimeToLiveStatusEnabled || ttl.TimeToLiveStatus == types.TimeToLiveStatusEnabling
	return on && aws.ToString(ttl.AttributeName) == "expires", nil
}
