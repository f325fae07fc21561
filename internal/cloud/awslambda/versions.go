package awslambda

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"rollcall/internal/cloud"
	"rollcall/internal/usage"
)

const (
	// mark ends the description of each version that rollcall publishes. It deletes no other.
	mark           = "(published by rollcall)"
	maxDescription = 256
)

// Publish freezes $LATEST as it was read. With nothing changed since the last
// version, Lambda returns that one.
func (c *Client) Publish(ctx context.Context, read Function) (version string, err error) {
	description := strings.TrimSpace(read.description + " " + mark)
	if len(description) > maxDescription {
		description = mark
	}
	out, err := c.api.PublishVersion(ctx, &lambda.PublishVersionInput{
		FunctionName: c.name, RevisionId: &read.Revision, CodeSha256: &read.SHA256, Description: &description,
	})
	if err != nil {
		return "", adviseIfFull(err)
	}
	return aws.ToString(out.Version), nil
}

// Promote makes $LATEST, as it was read, what the bare name runs on Managed Instances.
func (c *Client) Promote(ctx context.Context, read Function) error {
	_, err := c.api.PublishVersion(ctx, &lambda.PublishVersionInput{
		FunctionName: c.name, RevisionId: &read.Revision, CodeSha256: &read.SHA256,
		PublishTo: types.FunctionVersionLatestPublishedLatestPublished,
	})
	return err
}

func adviseIfFull(err error) error {
	if cloud.Is(err, "CodeStorageExceededException", "FunctionVersionsPerCapacityProviderLimitExceededException") {
		const advice = "give %s, or lower it, to have rollcall's older versions deleted first. Otherwise delete some yourself"
		return fmt.Errorf("%w; %w", err, usage.Advise(advice, usage.KeepVersions))
	}
	return err
}

// Surplus lists the versions that rollcall has published and that no alias uses, but for its newest few. The oldest is first.
func (c *Client) Surplus(ctx context.Context, keep int) (surplus []string, _ error) {
	var own []int
	versions := lambda.NewListVersionsByFunctionPaginator(c.api, &lambda.ListVersionsByFunctionInput{FunctionName: c.name})
	for versions.HasMorePages() {
		page, err := versions.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, v := range page.Versions {
			if n, err := strconv.Atoi(aws.ToString(v.Version)); err == nil && strings.HasSuffix(aws.ToString(v.Description), mark) {
				own = append(own, n)
			}
		}
	}
	used, err := c.aliased(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(own)
	for _, n := range own[:max(len(own)-keep, 0)] {
		if version := strconv.Itoa(n); !slices.Contains(used, version) {
			surplus = append(surplus, version)
		}
	}
	return surplus, nil
}

// aliased lists the versions that get any share of an alias's calls.
func (c *Client) aliased(ctx context.Context) (used []string, _ error) {
	for pages := lambda.NewListAliasesPaginator(c.api, &lambda.ListAliasesInput{FunctionName: c.name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, a := range page.Aliases {
			if used = append(used, aws.ToString(a.FunctionVersion)); a.RoutingConfig != nil {
				used = slices.AppendSeq(used, maps.Keys(a.RoutingConfig.AdditionalVersionWeights))
			}
		}
	}
	return used, nil
}

// DeleteVersion takes one that Surplus has listed. With no version, the same call would delete the whole function.
func (c *Client) DeleteVersion(ctx context.Context, version string) error {
	if _, err := strconv.Atoi(version); err != nil {
		return err
	}
	_, err := c.api.DeleteFunction(ctx, &lambda.DeleteFunctionInput{FunctionName: c.name, Qualifier: &version})
	if cloud.Is(err, "ResourceNotFoundException") {
		return nil
	}
	return err
}
