package asg

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
)

// Policy is a scaling policy that is switched on.
type Policy struct {
	Name string
	// ManagedByECS says that it is a capacity provider's.
	ManagedByECS bool
}

// Policies lists a group's.
func (c *Client) Policies(ctx context.Context, group string) ([]Policy, error) {
	var policies []Policy
	pages := autoscaling.NewDescribePoliciesPaginator(c.api, &autoscaling.DescribePoliciesInput{AutoScalingGroupName: &group})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, p := range page.ScalingPolicies {
			tracking := p.TargetTrackingConfiguration
			managed := tracking != nil && tracking.CustomizedMetricSpecification != nil &&
				aws.ToString(tracking.CustomizedMetricSpecification.MetricName) == "CapacityProviderReservation"
			if p.Enabled == nil || *p.Enabled {
				policies = append(policies, Policy{aws.ToString(p.PolicyName), managed})
			}
		}
	}
	return policies, nil
}
