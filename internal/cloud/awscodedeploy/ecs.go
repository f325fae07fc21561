package awscodedeploy

import (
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
	// Waits is the most that the group itself adds to a deployment: for an
	// approval, and before it removes the old tasks.
	Waits time.Duration `json:"waits,omitempty"`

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
	g := ServiceGroup{Application: application, Name: name, revision: info.TargetRevision}
	if c := info.BlueGreenDeploymentConfiguration; c != nil {
		if ready := c.DeploymentReadyOption; ready != nil {
			g.Waits += time.Duration(ready.WaitTimeInMinutes) * time.Minute
		}
		if blue := c.TerminateBlueInstancesOnDeploymentSuccess; blue != nil {
			g.Waits += time.Duration(blue.TerminationWaitTimeInMinutes) * time.Minute
		}
	}
	return g, nil
}

// LastAppSpec returns the text of the group's current revision, or "" if it has
// none. If that is a file in S3, it returns where instead.
func (c *Client) LastAppSpec(ctx context.Context, g ServiceGroup) (text, elsewhere string, err error) {
	if g.revision == nil {
		return "", "", nil
	}
	if g.revision.S3Location != nil {
		return "", Revision{g.revision}.String(), nil
	}
	out, err := c.api.GetApplicationRevision(ctx, &codedeploy.GetApplicationRevisionInput{
		ApplicationName: &c.application, Revision: g.revision,
	})
	if err != nil || out.Revision == nil {
		return "", "", err
	}
	if raw := out.Revision.String_; raw != nil { //nolint:staticcheck // older tools still make these
		return aws.ToString(raw.Content), "", nil
	}
	if spec := out.Revision.AppSpecContent; spec != nil {
		return aws.ToString(spec.Content), "", nil
	}
	return "", "", nil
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
