package awscodedeploy

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud"
)

// CatchUpRequest is an outdated-only deployment, ready to send.
type CatchUpRequest struct {
	// Revision is best left zero. One that was read earlier can undo a release
	// that finished in between.
	Revision Revision
	// AllAtOnce sets the group's own deployment configuration aside, and IgnoreAlarms its alarms.
	// Either is safe only just after it has been established that no outdated instance is serving.
	AllAtOnce, IgnoreAlarms bool
	options                 InstallOptions
}

// PrepareCatchUp copies what a catch-up must share with the last release. With
// CodeDeploy's defaults, a file that is already in the image fails the install, and
// so does a stop script that the release was told to ignore.
func (h *History) PrepareCatchUp(ctx context.Context, g Group) (CatchUpRequest, error) {
	for more := true; more && (h.LastRelease() == nil || h.LastRelease().Created.Before(h.horizon)); {
		var err error
		if more, err = h.deepen(ctx); err != nil {
			return CatchUpRequest{}, err
		}
	}
	model := h.LastRelease()
	if model == nil {
		// The release is out of reach. Later deployments will have copied from it.
		if err := h.loadHints(ctx, []string{g.lastSuccessful}); err != nil {
			return CatchUpRequest{}, err
		}
		if model = h.Get(g.lastSuccessful); model == nil {
			return CatchUpRequest{}, nil
		}
	}
	return CatchUpRequest{options: model.Options}, nil
}

// SendCatchUp sends the request once, with the token as its description.
func (c *Client) SendCatchUp(ctx context.Context, r CatchUpRequest, token string) (id string, err error) {
	var config *string
	if r.AllAtOnce {
		config = aws.String(AllAtOnce)
	}
	var alarms *types.AlarmConfiguration
	if r.IgnoreAlarms {
		alarms = &types.AlarmConfiguration{Enabled: false}
	}
	return c.sendOnce(ctx, token, &codedeploy.CreateDeploymentInput{
		OverrideAlarmConfiguration:    alarms,
		UpdateOutdatedInstancesOnly:   true,
		Revision:                      r.Revision.location,
		DeploymentConfigName:          config,
		FileExistsBehavior:            r.options.FileExists,
		IgnoreApplicationStopFailures: r.options.IgnoreStopFailures,
		// A newcomer's failure is no reason to redeploy the fleet.
		AutoRollbackConfiguration: &types.AutoRollbackConfiguration{Enabled: false},
	})
}

// sendOnce marks the deployment with the token, by which it can be found after a lost reply.
func (c *Client) sendOnce(ctx context.Context, token string, in *codedeploy.CreateDeploymentInput) (string, error) {
	in.ApplicationName, in.DeploymentGroupName, in.Description = &c.application, &c.group, &token
	out, err := c.api.CreateDeployment(ctx, in, codedeploy.WithAPIOptions(cloud.SendOnce))
	if err != nil {
		return "", err
	}
	return aws.ToString(out.DeploymentId), nil
}

// IsBusy reports whether a deployment was refused because of others that run,
// in this group or across the account.
func IsBusy(err error) bool { return cloud.Is(err, "DeploymentLimitExceededException") }

// NeedsRevision reports whether a deployment was refused for naming no revision.
func NeedsRevision(err error) bool { return cloud.Is(err, "RevisionRequiredException") }
