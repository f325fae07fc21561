// Package deployments is what rollcall knows about CodeDeploy: reading a
// deployment group and its history, finding proof that an instance has its
// revision, and sending a deployment exactly once.
package deployments

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud"
)

// Client speaks for one deployment group.
type Client struct {
	api         *codedeploy.Client
	application string
	group       string
}

// New makes no call.
func New(cfg aws.Config, application, group string) *Client {
	return &Client{api: codedeploy.NewFromConfig(cfg, outlastThrottling), application: application, group: group}
}

// outlastThrottling lets a long run of reads finish under a low rate limit. With
// the SDK's retry quota, throttling would end all retries, and each new attempt
// at the run would spend the limit on the calls that had already succeeded.
func outlastThrottling(o *codedeploy.Options) {
	o.Retryer, o.RetryMaxAttempts = cloud.PatientRetryer(), 0
}

// Group is a deployment group.
type Group struct {
	ID string
	// Revision is zero until a deployment has succeeded.
	Revision Revision
	// ScalingGroups are the attached Auto Scaling groups.
	ScalingGroups []string
	// FollowsOn says that CodeDeploy itself updates instances that were launched
	// during a release.
	FollowsOn bool
	// LastTook is how long the last successful deployment ran.
	LastTook time.Duration

	hooks          []string // in step with ScalingGroups
	platform       types.ComputePlatform
	blueGreen      bool
	tagSets        [][]types.EC2TagFilter
	lastSuccessful string
}

// Group reads the deployment group.
func (c *Client) Group(ctx context.Context) (Group, error) {
	out, err := c.api.GetDeploymentGroup(ctx, &codedeploy.GetDeploymentGroupInput{ApplicationName: &c.application, DeploymentGroupName: &c.group})
	if err != nil {
		return Group{}, err
	}
	info := out.DeploymentGroupInfo
	g := Group{
		ID:        aws.ToString(info.DeploymentGroupId),
		Revision:  Revision{info.TargetRevision},
		FollowsOn: info.OutdatedInstancesStrategy != types.OutdatedInstancesStrategyIgnore,
		platform:  info.ComputePlatform,
		blueGreen: info.DeploymentStyle != nil && info.DeploymentStyle.DeploymentType == types.DeploymentTypeBlueGreen,
	}
	for _, attached := range info.AutoScalingGroups {
		g.ScalingGroups = append(g.ScalingGroups, aws.ToString(attached.Name))
		g.hooks = append(g.hooks, aws.ToString(attached.Hook))
	}
	if info.Ec2TagSet != nil && len(info.Ec2TagSet.Ec2TagSetList) > 0 {
		g.tagSets = info.Ec2TagSet.Ec2TagSetList
	} else if len(info.Ec2TagFilters) > 0 {
		g.tagSets = [][]types.EC2TagFilter{info.Ec2TagFilters}
	}
	if last := info.LastSuccessfulDeployment; last != nil {
		g.lastSuccessful = aws.ToString(last.DeploymentId)
		g.LastTook = max(aws.ToTime(last.EndTime).Sub(aws.ToTime(last.CreateTime)), 0)
	}
	return g, nil
}

// IsMissingGroup reports whether err says that the group or its application
// does not exist.
func IsMissingGroup(err error) bool {
	return cloud.Is(err, "DeploymentGroupDoesNotExistException", "ApplicationDoesNotExistException")
}

// Unfit says why the group must never get a catch-up, or returns "".
func (g Group) Unfit() string {
	switch {
	case g.platform != "" && g.platform != types.ComputePlatformServer:
		return "the deployment group deploys to " + string(g.platform) + ", and the roll call is for EC2 instances"
	case g.blueGreen:
		// The copies would run the same user-data, and ask for copies in turn.
		return "the deployment group is blue/green, where a catch-up could copy the whole fleet; the roll call needs an in-place group"
	}
	return ""
}

// Attaches reports whether the Auto Scaling group is attached.
func (g Group) Attaches(scalingGroup string) bool {
	return slices.Contains(g.ScalingGroups, scalingGroup)
}

// LaunchHook names the hook that CodeDeploy believes it has on an attached group,
// or returns "". It is not told when the hook is deleted.
func (g Group) LaunchHook(scalingGroup string) string {
	if i := slices.Index(g.ScalingGroups, scalingGroup); i >= 0 {
		return g.hooks[i]
	}
	return ""
}

// SelectsByTag reports whether the group has tag filters at all.
func (g Group) SelectsByTag() bool { return len(g.tagSets) > 0 }

// Matches reports whether the group's tag filters select an instance: some
// filter of every set must match some tag.
func (g Group) Matches(tags cloud.Tags) bool {
	for _, set := range g.tagSets {
		if !slices.ContainsFunc(set, func(f types.EC2TagFilter) bool { return matches(f, tags) }) {
			return false
		}
	}
	return g.SelectsByTag()
}

func matches(f types.EC2TagFilter, tags cloud.Tags) bool {
	return slices.ContainsFunc(tags, func(tag cloud.Tag) bool {
		return (f.Type == types.EC2TagFilterTypeValueOnly || tag.Key == aws.ToString(f.Key)) &&
			(f.Type == types.EC2TagFilterTypeKeyOnly || tag.Value == aws.ToString(f.Value))
	})
}
