package owned

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"rollcall/internal/cloud"
)

func (a Account) ownsInIAM(tags []types.Tag) bool {
	return a.owns(tagValue(tags, Tag, func(t types.Tag) (_, _ *string) { return t.Key, t.Value }))
}

// ErrTaken means that another run is under way.
var ErrTaken = errors.New("nothing was made, because another run has just begun in this account")

// Claim lets one run go ahead, of any that have found the account empty. It makes a role that allows nothing, which Remove removes.
func (a Account) Claim(ctx context.Context) error {
	const nobody = `{"Version": "2012-10-17", "Statement": [
		{"Effect": "Deny", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}]}`
	_, err := iam.NewFromConfig(a.aws).CreateRole(ctx, &iam.CreateRoleInput{
		RoleName: new(Prefix + "lock"), AssumeRolePolicyDocument: new(nobody), Tags: []types.Tag{{Key: new(Tag), Value: &a.aws.Region}},
	})
	if cloud.Is(err, "EntityAlreadyExists") {
		return ErrTaken
	}
	return err
}

func (a Account) instanceProfiles(ctx context.Context) (found []Resource, _ error) {
	api := iam.NewFromConfig(a.aws)
	profiles, err := every(ctx, iam.NewListInstanceProfilesPaginator(api, nil),
		func(p *iam.ListInstanceProfilesOutput) []types.InstanceProfile { return p.InstanceProfiles })
	for _, p := range profiles {
		name := p.InstanceProfileName
		if !named(name) {
			continue
		}
		out, err := api.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: name}) // a list has no tags
		if err != nil {
			return nil, err
		}
		found = append(found, Resource{Name: *name, Own: a.ownsInIAM(out.InstanceProfile.Tags), remove: func(ctx context.Context) (err error) {
			for _, role := range p.Roles {
				in := iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: role.RoleName}
				err = failure(api.RemoveRoleFromInstanceProfile(ctx, &in))
			}
			return errors.Join(err, failure(api.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: name})))
		}})
	}
	return found, err
}

func (a Account) roles(ctx context.Context) (found []Resource, _ error) {
	api := iam.NewFromConfig(a.aws)
	roles, err := every(ctx, iam.NewListRolesPaginator(api, nil), func(p *iam.ListRolesOutput) []types.Role { return p.Roles })
	for _, r := range roles {
		if !named(r.RoleName) {
			continue
		}
		out, err := api.GetRole(ctx, &iam.GetRoleInput{RoleName: r.RoleName})
		if err != nil {
			return nil, err
		}
		found = append(found, Resource{Name: *r.RoleName, Own: a.ownsInIAM(out.Role.Tags), remove: func(ctx context.Context) error {
			return removeRole(ctx, api, r.RoleName)
		}})
	}
	return found, err
}

func removeRole(ctx context.Context, api *iam.Client, role *string) error {
	inline, inlineErr := every(ctx, iam.NewListRolePoliciesPaginator(api, &iam.ListRolePoliciesInput{RoleName: role}),
		func(p *iam.ListRolePoliciesOutput) []string { return p.PolicyNames })
	attached, attachedErr := every(ctx, iam.NewListAttachedRolePoliciesPaginator(api, &iam.ListAttachedRolePoliciesInput{RoleName: role}),
		func(p *iam.ListAttachedRolePoliciesOutput) []types.AttachedPolicy { return p.AttachedPolicies })
	err := errors.Join(inlineErr, attachedErr)
	for _, name := range inline {
		err = errors.Join(err, failure(api.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: role, PolicyName: &name})))
	}
	for _, p := range attached {
		err = errors.Join(err, failure(api.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: role, PolicyArn: p.PolicyArn})))
	}
	return errors.Join(err, failure(api.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: role})))
}
