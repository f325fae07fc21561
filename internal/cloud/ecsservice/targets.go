package ecsservice

import (
	"context"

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
