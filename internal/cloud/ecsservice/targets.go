package ecsservice

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// HealthyTargets returns the most healthy targets in any one of the groups. Of a
// blue/green pair, only one is in use.
func HealthyTargets(ctx context.Context, cfg aws.Config, targetGroups []string) (int, error) {
	api, most := elb.NewFromConfig(cfg), 0
	for _, arn := range targetGroups {
		out, err := api.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &arn})
		if err != nil {
			return 0, err
		}
		healthy := 0
		for _, target := range out.TargetHealthDescriptions {
			// "unavailable" is a target whose group has health checks off.
			h := target.TargetHealth
			if h != nil && (h.State == types.TargetHealthStateEnumHealthy || h.State == types.TargetHealthStateEnumUnavailable) {
				healthy++
			}
		}
		most = max(most, healthy)
	}
	return most, nil
}

// usualDelay is a target group's default deregistration delay, for which any time-out leaves room.
const usualDelay = 5 * time.Minute

// ExtraDelay returns by how much the longest of the groups' deregistration delays exceeds the default.
func ExtraDelay(ctx context.Context, cfg aws.Config, targetGroups []string) (extra time.Duration, _ error) {
	api := elb.NewFromConfig(cfg)
	for _, arn := range targetGroups {
		out, err := api.DescribeTargetGroupAttributes(ctx, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: &arn})
		if err != nil {
			return 0, err
		}
		for _, a := range out.Attributes {
			if aws.ToString(a.Key) != "deregistration_delay.timeout_seconds" {
				continue
			}
			delay, err := time.ParseDuration(aws.ToString(a.Value) + "s")
			if err != nil {
				return 0, fmt.Errorf("the deregistration delay of %s: %w", arn, err)
			}
			extra = max(extra, delay-usualDelay)
		}
	}
	return extra, nil
}
