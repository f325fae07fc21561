package owned

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scaling "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	deploying "github.com/aws/aws-sdk-go-v2/service/codedeploy/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	balancing "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

func (a Account) applications(ctx context.Context) (found []Resource, _ error) {
	api := codedeploy.NewFromConfig(a.aws)
	caller, err := sts.NewFromConfig(a.aws).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, err
	}
	// No call gives an application's ARN.
	arn := "arn:" + strings.Split(*caller.Arn, ":")[1] + ":codedeploy:" + a.aws.Region + ":" + *caller.Account + ":application:"
	names, err := every(ctx, codedeploy.NewListApplicationsPaginator(api, nil),
		func(p *codedeploy.ListApplicationsOutput) []string { return p.Applications })
	for _, name := range names {
		if !named(&name) {
			continue
		}
		out, err := api.ListTagsForResource(ctx, &codedeploy.ListTagsForResourceInput{ResourceArn: new(arn + name)})
		if err != nil {
			return nil, err
		}
		own := a.owns(tagValue(out.Tags, Tag, func(t deploying.Tag) (_, _ *string) { return t.Key, t.Value }))
		found = append(found, Resource{Name: name, Own: own, remove: func(ctx context.Context) error {
			return failure(api.DeleteApplication(ctx, &codedeploy.DeleteApplicationInput{ApplicationName: &name}))
		}})
	}
	return found, err
}

func (a Account) scalingGroups(ctx context.Context) (found []Resource, _ error) {
	api := autoscaling.NewFromConfig(a.aws)
	groups, err := every(ctx, autoscaling.NewDescribeAutoScalingGroupsPaginator(api, nil),
		func(p *autoscaling.DescribeAutoScalingGroupsOutput) []scaling.AutoScalingGroup {
			return p.AutoScalingGroups
		})
	for _, g := range groups {
		if !named(g.AutoScalingGroupName) {
			continue
		}
		// Terraform's default tags do not reach a group, so the tag that the examples give it stands in.
		own := named(new(tagValue(g.Tags, "rollcall", func(t scaling.TagDescription) (_, _ *string) { return t.Key, t.Value })))
		found = append(found, Resource{Name: *g.AutoScalingGroupName, Own: own, remove: func(ctx context.Context) error {
			return a.RemoveGroup(ctx, *g.AutoScalingGroupName)
		}})
	}
	return found, err
}

// RemoveGroup begins to remove an Auto Scaling group that the run has made, and its instances.
func (a Account) RemoveGroup(ctx context.Context, name string) error {
	in := autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &name, ForceDelete: new(true)}
	return failure(autoscaling.NewFromConfig(a.aws).DeleteAutoScalingGroup(ctx, &in))
}

func (a Account) launchTemplates(ctx context.Context) (found []Resource, _ error) {
	api := ec2.NewFromConfig(a.aws)
	templates, err := every(ctx, ec2.NewDescribeLaunchTemplatesPaginator(api, nil),
		func(p *ec2.DescribeLaunchTemplatesOutput) []types.LaunchTemplate { return p.LaunchTemplates })
	for _, t := range templates {
		if named(t.LaunchTemplateName) {
			found = append(found, Resource{Name: *t.LaunchTemplateName, Own: a.owns(ec2Tag(t.Tags, Tag)), remove: func(ctx context.Context) error {
				return failure(api.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: t.LaunchTemplateId}))
			}})
		}
	}
	return found, err
}

func (a Account) ownsInELB(ctx context.Context, api *elb.Client, arn string) (bool, error) {
	out, err := api.DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: []string{arn}})
	if err != nil || len(out.TagDescriptions) == 0 {
		return false, err
	}
	return a.owns(tagValue(out.TagDescriptions[0].Tags, Tag, func(t balancing.Tag) (_, _ *string) { return t.Key, t.Value })), nil
}

func (a Account) loadBalancers(ctx context.Context) (found []Resource, _ error) {
	api := elb.NewFromConfig(a.aws)
	balancers, err := every(ctx, elb.NewDescribeLoadBalancersPaginator(api, nil),
		func(p *elb.DescribeLoadBalancersOutput) []balancing.LoadBalancer { return p.LoadBalancers })
	for _, b := range balancers {
		if !named(b.LoadBalancerName) {
			continue
		}
		own, err := a.ownsInELB(ctx, api, *b.LoadBalancerArn)
		if err != nil {
			return nil, err
		}
		found = append(found, Resource{Name: *b.LoadBalancerName, Own: own, remove: func(ctx context.Context) error {
			return failure(api.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerArn: b.LoadBalancerArn}))
		}})
	}
	return found, err
}

func (a Account) targetGroups(ctx context.Context) (found []Resource, _ error) {
	api := elb.NewFromConfig(a.aws)
	groups, err := every(ctx, elb.NewDescribeTargetGroupsPaginator(api, nil),
		func(p *elb.DescribeTargetGroupsOutput) []balancing.TargetGroup { return p.TargetGroups })
	for _, g := range groups {
		if !named(g.TargetGroupName) {
			continue
		}
		own, err := a.ownsInELB(ctx, api, *g.TargetGroupArn)
		if err != nil {
			return nil, err
		}
		found = append(found, Resource{Name: *g.TargetGroupName, Own: own, remove: func(ctx context.Context) error {
			return failure(api.DeleteTargetGroup(ctx, &elb.DeleteTargetGroupInput{TargetGroupArn: g.TargetGroupArn}))
		}})
	}
	return found, err
}
