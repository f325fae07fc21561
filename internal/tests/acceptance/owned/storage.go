package owned

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	logging "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	tables "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	functions "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	objects "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"rollcall/internal/cloud"
)

func (a Account) functions(ctx context.Context) (found []Resource, _ error) {
	api := lambda.NewFromConfig(a.aws)
	all, err := every(ctx, lambda.NewListFunctionsPaginator(api, nil),
		func(p *lambda.ListFunctionsOutput) []functions.FunctionConfiguration { return p.Functions })
	for _, f := range all {
		if !named(f.FunctionName) {
			continue
		}
		out, err := api.GetFunction(ctx, &lambda.GetFunctionInput{FunctionName: f.FunctionName})
		if err != nil {
			return nil, err
		}
		found = append(found, Resource{Name: *f.FunctionName, Own: a.owns(out.Tags[Tag]), remove: func(ctx context.Context) error {
			return failure(api.DeleteFunction(ctx, &lambda.DeleteFunctionInput{FunctionName: f.FunctionName}))
		}})
	}
	return found, err
}

func (a Account) logGroups(ctx context.Context) (found []Resource, _ error) {
	api := cloudwatchlogs.NewFromConfig(a.aws)
	const folder = "/ecs/"
	inFolder := cloudwatchlogs.DescribeLogGroupsInput{LogGroupNamePrefix: new(folder)}
	groups, err := every(ctx, cloudwatchlogs.NewDescribeLogGroupsPaginator(api, &inFolder),
		func(p *cloudwatchlogs.DescribeLogGroupsOutput) []logging.LogGroup { return p.LogGroups })
	for _, g := range groups {
		if !named(new(strings.TrimPrefix(*g.LogGroupName, folder))) {
			continue
		}
		out, err := api.ListTagsForResource(ctx, &cloudwatchlogs.ListTagsForResourceInput{ResourceArn: new(strings.TrimSuffix(*g.Arn, ":*"))})
		if err != nil {
			return nil, err
		}
		found = append(found, Resource{Name: *g.LogGroupName, Own: a.owns(out.Tags[Tag]), remove: func(ctx context.Context) error {
			return failure(api.DeleteLogGroup(ctx, &cloudwatchlogs.DeleteLogGroupInput{LogGroupName: g.LogGroupName}))
		}})
	}
	return found, err
}

func (a Account) tables(ctx context.Context) (found []Resource, _ error) {
	api := dynamodb.NewFromConfig(a.aws)
	names, err := every(ctx, dynamodb.NewListTablesPaginator(api, nil), func(p *dynamodb.ListTablesOutput) []string { return p.TableNames })
	for _, name := range names {
		if !named(&name) {
			continue
		}
		table, err := api.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &name})
		if err != nil {
			return nil, err
		}
		out, err := api.ListTagsOfResource(ctx, &dynamodb.ListTagsOfResourceInput{ResourceArn: table.Table.TableArn})
		if err != nil {
			return nil, err
		}
		own := a.owns(tagValue(out.Tags, Tag, func(t tables.Tag) (_, _ *string) { return t.Key, t.Value }))
		found = append(found, Resource{Name: name, Own: own, remove: func(ctx context.Context) error {
			return failure(api.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &name}))
		}})
	}
	return found, err
}

func (a Account) buckets(ctx context.Context) (found []Resource, _ error) {
	api := s3.NewFromConfig(a.aws, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
	buckets, err := every(ctx, s3.NewListBucketsPaginator(api, &s3.ListBucketsInput{Prefix: new(Prefix), BucketRegion: &a.aws.Region}),
		func(p *s3.ListBucketsOutput) []objects.Bucket { return p.Buckets })
	for _, b := range buckets {
		if !named(b.Name) {
			continue
		}
		out, err := api.GetBucketTagging(ctx, &s3.GetBucketTaggingInput{Bucket: b.Name})
		if err != nil && !cloud.Is(err, "NoSuchTagSet") {
			return nil, err
		}
		own := err == nil && a.owns(tagValue(out.TagSet, Tag, func(t objects.Tag) (_, _ *string) { return t.Key, t.Value }))
		found = append(found, Resource{Name: *b.Name, Own: own, remove: func(ctx context.Context) error {
			return removeBucket(ctx, api, b.Name)
		}})
	}
	return found, err
}

func removeBucket(ctx context.Context, api *s3.Client, bucket *string) error {
	content, err := every(ctx, s3.NewListObjectsV2Paginator(api, &s3.ListObjectsV2Input{Bucket: bucket}),
		func(p *s3.ListObjectsV2Output) []objects.Object { return p.Contents })
	for _, o := range content {
		err = errors.Join(err, failure(api.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: o.Key})))
	}
	return errors.Join(err, failure(api.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: bucket})))
}
