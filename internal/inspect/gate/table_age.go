package gate

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"rollcall/internal/cloud"
)

// tableAge learns when the table was made.
type tableAge struct {
	db   *dynamodb.Client
	name string
	// created is zero until it has been read.
	created time.Time
}

func (t *tableAge) read(ctx context.Context, now time.Time) error {
	out, err := t.db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &t.name})
	switch {
	case err == nil:
		t.created = aws.ToTime(out.Table.CreationDateTime)
	case cloud.Classify(err) != cloud.Denied:
		return err
	case t.created.IsZero():
		t.created = now // it may have been made just now, so the wait must outlast that doubt
	}
	return nil
}
