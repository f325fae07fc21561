// Package awscodedeploy is what rollcall knows about CodeDeploy: reading a
// deployment group and its history, finding proof that an instance has its
// revision, and sending a deployment exactly once.
package awscodedeploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
)

// Client speaks for one deployment group.
type Client struct {
	api         *codedeploy.Client
	machines    *ec2instance.Client
	scaling     *asg.Client
	application string
	group       string
}

// New makes no call.
func New(cfg aws.Config, application, group string) *Client {
	return &Client{
		api: codedeploy.NewFromConfig(cfg, outlastThrottling), machines: ec2instance.New(cfg), scaling: asg.New(cfg),
		application: application, group: group,
	}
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
	// Config names its deployment configuration, which sets how many hosts install at once.
	Config string
	// ScalingGroups are the attached Auto Scaling groups.
	ScalingGroups []string
	// FollowsOn says that CodeDeploy itself updates instances that were launched
	// during a release.
	FollowsOn bool
	// HasAlarms says that an alarm can stop its deployments.
	HasAlarms bool
	// RollsBack says that CodeDeploy itself may take back a release that fails.
	RollsBack bool
	// LastTook is how long the last successful deployment ran.
	LastTook time.Duration
	// Latest is the id of its newest deployment, however that went.
	Latest string

	hooks          []string // in step with ScalingGroups
	platform       types.ComputePlatform
	blueGreen      bool
	onPremises     bool
	tagSets        [][]tagFilter
	lastSuccessful string
}

// Group reads the deployment group.
func (c *Client) Group(ctx context.Context) (Group, error) {
	out, err := c.api.GetDeploymentGroup(ctx, &codedeploy.GetDeploymentGroupInput{
		ApplicationName: &c.application, DeploymentGroupName: &c.group,
	})
	if err != nil {
		return Group{}, err
	}
	info := out.DeploymentGroupInfo
	g := Group{
		ID:        aws.ToString(info.DeploymentGroupId),
		Revision:  Revision{info.TargetRevision},
		Config:    aws.ToString(info.DeploymentConfigName),
		FollowsOn: info.OutdatedInstancesStrategy != types.OutdatedInstancesStrategyIgnore,
		HasAlarms: info.AlarmConfiguration != nil && info.AlarmConfiguration.Enabled,
		RollsBack: info.AutoRollbackConfiguration != nil && info.AutoRollbackConfiguration.Enabled,
		platform:  info.ComputePlatform,
		blueGreen: info.DeploymentStyle != nil && info.DeploymentStyle.DeploymentType == types.DeploymentTypeBlueGreen,
	}
	g.onPremises = len(info.OnPremisesInstanceTagFilters) > 0 ||
		info.OnPremisesTagSet != nil && len(info.OnPremisesTagSet.OnPremisesTagSetList) > 0
	for _, attached := range info.AutoScalingGroups {
		g.ScalingGroups = append(g.ScalingGroups, aws.ToString(attached.Name))
		g.hooks = append(g.hooks, aws.ToString(attached.Hook))
	}
	if info.Ec2TagSet != nil && len(info.Ec2TagSet.Ec2TagSetList) > 0 {
		for _, filters := range info.Ec2TagSet.Ec2TagSetList {
			g.tagSets = append(g.tagSets, newTagSet(filters))
		}
	} else if len(info.Ec2TagFilters) > 0 {
		g.tagSets = [][]tagFilter{newTagSet(info.Ec2TagFilters)}
	}
	if last := info.LastAttemptedDeployment; last != nil {
		g.Latest = aws.ToString(last.DeploymentId)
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

// InPlaceOnEC2 is nil for the one sort of group whose instances rollcall can follow.
func (g Group) InPlaceOnEC2() error {
	switch {
	case g.platform != "" && g.platform != types.ComputePlatformServer:
		return fmt.Errorf("it deploys to %s, and not to EC2 instances", g.platform)
	case g.blueGreen:
		return errors.New("it is blue/green, where a deployment copies the fleet behind Terraform's back: use an in-place group")
	}
	return nil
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

// IsHook reports whether a lifecycle hook is one that CodeDeploy put on an attached group.
func IsHook(name string) bool { return strings.HasPrefix(name, "CodeDeploy-managed-") }

// AllAtOnce is the deployment configuration that installs on every target together.
const AllAtOnce = "CodeDeployDefault.AllAtOnce"

// InBatches reports whether the group's own configuration may make new hosts wait for each other.
func (g Group) InBatches() bool { return g.Config != AllAtOnce }
