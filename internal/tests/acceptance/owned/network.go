package owned

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func ec2Tag(tags []types.Tag, key string) string {
	return tagValue(tags, key, func(t types.Tag) (_, _ *string) { return t.Key, t.Value })
}

// byNameTag is for what has no name of its own. It returns nothing for a resource of another name.
func (a Account) byNameTag(id *string, tags []types.Tag, remove func(context.Context) error) []Resource {
	name := ec2Tag(tags, "Name")
	if !named(&name) {
		return nil
	}
	return []Resource{{Name: name + " (" + *id + ")", Own: a.owns(ec2Tag(tags, Tag)), remove: remove}}
}

func (a Account) securityGroups(ctx context.Context) (found []Resource, _ error) {
	api := ec2.NewFromConfig(a.aws)
	groups, err := every(ctx, ec2.NewDescribeSecurityGroupsPaginator(api, nil),
		func(p *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return p.SecurityGroups })
	for _, g := range groups {
		if named(g.GroupName) {
			found = append(found, Resource{Name: *g.GroupName, Own: a.owns(ec2Tag(g.Tags, Tag)), remove: func(ctx context.Context) error {
				return failure(api.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: g.GroupId}))
			}})
		}
	}
	return found, err
}

func (a Account) subnets(ctx context.Context) (found []Resource, _ error) {
	api := ec2.NewFromConfig(a.aws)
	subnets, err := every(ctx, ec2.NewDescribeSubnetsPaginator(api, nil),
		func(p *ec2.DescribeSubnetsOutput) []types.Subnet { return p.Subnets })
	for _, s := range subnets {
		found = append(found, a.byNameTag(s.SubnetId, s.Tags, func(ctx context.Context) error {
			return failure(api.DeleteSubnet(ctx, &ec2.DeleteSubnetInput{SubnetId: s.SubnetId}))
		})...)
	}
	return found, err
}

func (a Account) gateways(ctx context.Context) (found []Resource, _ error) {
	api := ec2.NewFromConfig(a.aws)
	gateways, err := every(ctx, ec2.NewDescribeInternetGatewaysPaginator(api, nil),
		func(p *ec2.DescribeInternetGatewaysOutput) []types.InternetGateway { return p.InternetGateways })
	for _, g := range gateways {
		found = append(found, a.byNameTag(g.InternetGatewayId, g.Tags, func(ctx context.Context) (err error) {
			id := g.InternetGatewayId
			for _, to := range g.Attachments {
				err = failure(api.DetachInternetGateway(ctx, &ec2.DetachInternetGatewayInput{InternetGatewayId: id, VpcId: to.VpcId}))
			}
			return errors.Join(err, failure(api.DeleteInternetGateway(ctx, &ec2.DeleteInternetGatewayInput{InternetGatewayId: id})))
		})...)
	}
	return found, err
}

func (a Account) vpcs(ctx context.Context) (found []Resource, _ error) {
	api := ec2.NewFromConfig(a.aws)
	vpcs, err := every(ctx, ec2.NewDescribeVpcsPaginator(api, nil), func(p *ec2.DescribeVpcsOutput) []types.Vpc { return p.Vpcs })
	for _, v := range vpcs {
		found = append(found, a.byNameTag(v.VpcId, v.Tags, func(ctx context.Context) error {
			return failure(api.DeleteVpc(ctx, &ec2.DeleteVpcInput{VpcId: v.VpcId}))
		})...)
	}
	return found, err
}
