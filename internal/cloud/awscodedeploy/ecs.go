package awscodedeploy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud"
)

// ServiceGroup is the deployment group of an ECS service.
type ServiceGroup struct {
	Application string `json:"application"`
	Name        string `json:"name"`
	// Longest is the total of the group's Waits.
	Longest time.Duration `json:"waits,omitempty"`

	config   string
	waits    cloud.Waits
	revision *types.RevisionLocation
}

// FindServiceGroup finds the group that deploys a service. The hint, if any, is a
// deployment of it; without one, every application is searched.
func FindServiceGroup(ctx context.Context, cfg aws.Config, cluster, service, hint string) (ServiceGroup, error) {
	api := codedeploy.NewFromConfig(cfg)
	if IsID(hint) {
		out, err := api.BatchGetDeployments(ctx, &codedeploy.BatchGetDeploymentsInput{DeploymentIds: []string{hint}})
		if cloud.Transient(err) {
			return ServiceGroup{}, err
		}
		if err == nil && len(out.DeploymentsInfo) == 1 {
			info := out.DeploymentsInfo[0]
			g, err := serviceGroup(ctx, api, aws.ToString(info.ApplicationName), aws.ToString(info.DeploymentGroupName), cluster, service)
			if g.Name != "" || err != nil {
				return g, err
			}
		}
	}
	for applications := codedeploy.NewListApplicationsPaginator(api, &codedeploy.ListApplicationsInput{}); applications.HasMorePages(); {
		page, err := applications.NextPage(ctx)
		if err != nil {
			return ServiceGroup{}, err
		}
		for _, application := range page.Applications {
			if g, err := searchApplication(ctx, api, application, cluster, service); g.Name != "" || err != nil {
				return g, err
			}
		}
	}
	return ServiceGroup{}, fmt.Errorf("no CodeDeploy deployment group that these credentials may read deploys %s/%s: create one",
		cluster, service)
}

func searchApplication(ctx context.Context, api *codedeploy.Client, application, cluster, service string) (ServiceGroup, error) {
	groups := codedeploy.NewListDeploymentGroupsPaginator(api, &codedeploy.ListDeploymentGroupsInput{ApplicationName: &application})
	for groups.HasMorePages() {
		page, err := groups.NextPage(ctx)
		if cloud.Classify(err) == cloud.Denied {
			break // someone else's
		}
		if err != nil {
			return ServiceGroup{}, err
		}
		for _, name := range page.DeploymentGroups {
			g, err := serviceGroup(ctx, api, application, name, cluster, service)
			if g.Name != "" || err != nil && cloud.Classify(err) != cloud.Denied {
				return g, err
			}
		}
	}
	return ServiceGroup{}, nil
}

// serviceGroup returns the zero value for a group that deploys something else.
func serviceGroup(ctx context.Context, api *codedeploy.Client, application, name, cluster, service string) (ServiceGroup, error) {
	out, err := api.GetDeploymentGroup(ctx, &codedeploy.GetDeploymentGroupInput{ApplicationName: &application, DeploymentGroupName: &name})
	if IsMissingGroup(err) {
		return ServiceGroup{}, nil
	}
	if err != nil {
		return ServiceGroup{}, err
	}
	info := out.DeploymentGroupInfo
	if !slices.ContainsFunc(info.EcsServices, func(s types.ECSService) bool {
		return aws.ToString(s.ClusterName) == cluster && aws.ToString(s.ServiceName) == service
	}) {
		return ServiceGroup{}, nil
	}
	g := ServiceGroup{Application: application, Name: name, revision: info.TargetRevision, config: aws.ToString(info.DeploymentConfigName)}
	if c := info.BlueGreenDeploymentConfiguration; c != nil {
		if ready := c.DeploymentReadyOption; ready != nil {
			g.waits.Add("approval", time.Duration(ready.WaitTimeInMinutes)*time.Minute)
		}
		if blue := c.TerminateBlueInstancesOnDeploymentSuccess; blue != nil {
			g.waits.Add("termination wait", time.Duration(blue.TerminationWaitTimeInMinutes)*time.Minute)
		}
	}
	return g, nil
}

// Waits lists what the group itself adds to a deployment.
func (c *Client) Waits(ctx context.Context, g ServiceGroup) (waits cloud.Waits, _ error) {
	if g.config == "" || g.config == "CodeDeployDefault.ECSAllAtOnce" {
		return g.waits, nil
	}
	out, err := c.api.GetDeploymentConfig(ctx, &codedeploy.GetDeploymentConfigInput{DeploymentConfigName: &g.config})
	if err != nil {
		return nil, err
	}
	switch routing := cmp.Or(out.DeploymentConfigInfo.TrafficRoutingConfig, &types.TrafficRoutingConfig{}); {
	case routing.TimeBasedCanary != nil:
		waits.Add("canary", time.Duration(routing.TimeBasedCanary.CanaryInterval)*time.Minute)
	case routing.TimeBasedLinear != nil:
		step := routing.TimeBasedLinear
		waits.Add("traffic shifts", time.Duration(99/max(step.LinearPercentage, 1)*step.LinearInterval)*time.Minute)
	}
	return append(waits, g.waits...), nil
}

// After returns the group as it will be once a deployment has succeeded.
func (g ServiceGroup) After(d *Deployment) ServiceGroup {
	g.revision = d.Revision.location
	return g
}

// AppSpecInS3 returns where the group's current revision is, or nil if CodeDeploy itself has it.
func (g ServiceGroup) AppSpecInS3() *types.S3Location {
	if g.revision == nil {
		return nil
	}
	return g.revision.S3Location
}

// LastAppSpec returns the text of the group's current revision, or "" if it has none.
func (c *Client) LastAppSpec(ctx context.Context, g ServiceGroup) (string, error) {
	if g.revision == nil {
		return "", nil
	}
	out, err := c.api.GetApplicationRevision(ctx, &codedeploy.GetApplicationRevisionInput{
		ApplicationName: &c.application, Revision: g.revision,
	})
	if err != nil || out.Revision == nil {
		return "", err
	}
	if raw := out.Revision.String_; raw != nil { //nolint:staticcheck // older tools still make these
		return aws.ToString(raw.Content), nil
	}
	if spec := out.Revision.AppSpecContent; spec != nil {
		return aws.ToString(spec.Content), nil
	}
	return "", nil
}

// SendAppSpec starts an ECS deployment once, with the token as its description.
// Rollback is on, since a failure without it leaves traffic wherever it was.
func (c *Client) SendAppSpec(ctx context.Context, appSpec, token string) (string, error) {
	sum := sha256.Sum256([]byte(appSpec))
	return c.sendOnce(ctx, token, &codedeploy.CreateDeploymentInput{
		Revision: &types.RevisionLocation{
			RevisionType:   types.RevisionLocationTypeAppSpecContent,
			AppSpecContent: &types.AppSpecContent{Content: &appSpec, Sha256: aws.String(hex.EncodeToString(sum[:]))},
		},
		AutoRollbackConfiguration: &types.AutoRollbackConfiguration{Enabled: true, Events: []types.AutoRollbackEvent{
			types.AutoRollbackEventDeploymentFailure, types.AutoRollbackEventDeploymentStopOnAlarm, types.AutoRollbackEventDeploymentStopOnRequest,
		}},
	})
}

// StopAndRollBack stops a deployment. One that has just ended is no error.
func (c *Client) StopAndRollBack(ctx context.Context, id string) error {
	_, err := c.api.StopDeployment(ctx, &codedeploy.StopDeploymentInput{DeploymentId: &id, AutoRollbackEnabled: aws.Bool(true)})
	if cloud.Is(err, "DeploymentAlreadyCompletedException") {
		return nil
	}
	return err
}

// AwaitsApproval reports whether the deployment waits for a person to move traffic.
func (d *Deployment) AwaitsApproval() bool { return d.Status == types.DeploymentStatusReady }
