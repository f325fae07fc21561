package ecsservice

import (
	"context"
	"fmt"
	"slices"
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
		passing := slices.DeleteFunc(out.TargetHealthDescriptions, func(t types.TargetHealthDescription) bool { return !healthy(t.TargetHealth) })
		most = max(most, len(passing))
	}
	return most, nil
}

// PassingTargets lists the ids in a target group that are healthy, or that no load balancer checks.
func PassingTargets(ctx context.Context, api *elb.Client, targetGroup string) (ids []string, _ error) {
	out, err := api.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &targetGroup})
	if err != nil {
		return nil, err
	}
	for _, target := range out.TargetHealthDescriptions {
		if h := target.TargetHealth; healthy(h) || h != nil && h.Reason == types.TargetHealthReasonEnumNotInUse {
			ids = append(ids, aws.ToString(target.Target.Id))
		}
	}
	return ids, nil
}

// healthy includes "unavailable", which is a target whose group has health checks off.
func healthy(h *types.TargetHealth) bool {
	return h != nil && (h.State == types.TargetHealthStateEnumHealthy || h.State == types.TargetHealthStateEnumUnavailable)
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
