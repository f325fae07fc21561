package awscodedeploy

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud"
)

// Kind says whom a deployment is for.
type Kind int

// The kinds.
const (
	Release Kind = iota // a revision for the whole group: someone's own, or a rollback
	CatchUp             // the group's revision for outdated instances: rollcall's, or a follow-on
	Launch              // CodeDeploy's launch hook, for one instance
	Other               // installs nothing, as when an instance terminates
)

// Deployment is one deployment, as last read.
type Deployment struct {
	ID          string
	Kind        Kind
	Status      types.DeploymentStatus
	Description string
	Revision    Revision
	Created     time.Time
	Completed   time.Time
	ErrorCode   types.ErrorCode
	Error       string
	Options     InstallOptions
	// RollbackOf is the deployment that CodeDeploy made this one to take back, or "".
	RollbackOf string

	counts counts
}

// InstallOptions are the settings of a release that its revision may depend on.
type InstallOptions struct {
	FileExists         types.FileExistsBehavior `json:"file_exists,omitempty"`
	IgnoreStopFailures bool                     `json:"ignore_stop_failures,omitempty"`
}

// counts is a deployment's overview. It only says which lists are worth reading.
type counts struct {
	known             bool
	succeeded, failed int64
}

var activeStatuses = []types.DeploymentStatus{
	types.DeploymentStatusCreated, types.DeploymentStatusQueued, types.DeploymentStatusInProgress,
	types.DeploymentStatusBaking, types.DeploymentStatusReady,
}

// Ended reports whether the deployment has ended. A status that this build does
// not know is not an end.
func (d *Deployment) Ended() bool {
	return d.Succeeded() || d.Status == types.DeploymentStatusFailed || d.Stopped()
}

// Succeeded is the overall result, which says nothing of any one instance.
func (d *Deployment) Succeeded() bool { return d.Status == types.DeploymentStatusSucceeded }

// InstalledAnywhere reports whether any of its targets has succeeded so far.
func (d *Deployment) InstalledAnywhere() bool { return d.counts.succeeded > 0 }

// Stopped reports whether a person, an alarm or rollcall ended it.
func (d *Deployment) Stopped() bool { return d.Status == types.DeploymentStatusStopped }

// StoppedOnRequest reports whether a person or rollcall ended it.
func (d *Deployment) StoppedOnRequest() bool {
	return d.Stopped() && d.ErrorCode != types.ErrorCodeAlarmActive
}

// Done counts the targets that have succeeded or failed so far.
func (d *Deployment) Done() int { return int(d.counts.succeeded + d.counts.failed) }

// FoundNoInstances reports whether it failed only because it had nothing to deploy to.
func (d *Deployment) FoundNoInstances() bool { return d.ErrorCode == types.ErrorCodeNoInstances }

// Interrupted reports whether it ended for a reason that lies outside its
// instances: an alarm, a stop, or a fault in CodeDeploy or in the group's settings.
func (d *Deployment) Interrupted() bool {
	byInstances := []types.ErrorCode{types.ErrorCodeHealthConstraints, types.ErrorCodeAgentIssue, types.ErrorCodeNoInstances}
	return d.Stopped() ||
		d.Status == types.DeploymentStatusFailed && !slices.Contains(byInstances, d.ErrorCode)
}

// Alarms names the alarms that stopped it, or returns "". Only its message has them.
func (d *Deployment) Alarms() string {
	_, names, _ := strings.Cut(d.Error, "Activated alarms: <")
	if d.ErrorCode != types.ErrorCodeAlarmActive {
		return ""
	}
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimSpace(names), ">"), "> <", ", ")
}

func newDeployment(info types.DeploymentInfo) Deployment {
	d := Deployment{
		ID: aws.ToString(info.DeploymentId), Status: info.Status, Description: aws.ToString(info.Description),
		Revision: Revision{info.Revision}, Created: aws.ToTime(info.CreateTime), Completed: aws.ToTime(info.CompleteTime),
		Options: InstallOptions{info.FileExistsBehavior, info.IgnoreApplicationStopFailures},
	}
	// AWS's own pages spell these in more than one way.
	by := func(creator types.DeploymentCreator) bool {
		return strings.EqualFold(string(info.Creator), string(creator))
	}
	switch {
	case by(types.DeploymentCreatorAutoscaling):
		d.Kind = Launch
	case by(types.DeploymentCreatorAutoscalingTermination):
		d.Kind = Other
	case info.UpdateOutdatedInstancesOnly, by(types.DeploymentCreatorCodeDeployAutoUpdate):
		d.Kind = CatchUp
	}
	if info.RollbackInfo != nil {
		d.RollbackOf = aws.ToString(info.RollbackInfo.RollbackTriggeringDeploymentId)
	}
	if o := info.DeploymentOverview; o != nil {
		d.counts = counts{known: true, succeeded: o.Succeeded, failed: o.Failed}
	}
	if e := info.ErrorInformation; e != nil {
		d.ErrorCode, d.Error = e.Code, aws.ToString(e.Message)
	}
	return d
}

// batchSize is the most ids that CodeDeploy's batch calls take.
const batchSize = 25

// get reads up to batchSize deployments. It leaves out those of other groups, and
// those that CodeDeploy does not show yet, as can happen just after creation.
func (c *Client) get(ctx context.Context, ids []string) ([]Deployment, error) {
	out, err := c.api.BatchGetDeployments(ctx, &codedeploy.BatchGetDeploymentsInput{DeploymentIds: ids})
	var found []Deployment
	switch unknownID := isUnknownID(err); {
	case unknownID && len(ids) == 1:
		return nil, nil
	case unknownID:
		for half := range slices.Chunk(ids, (len(ids)+1)/2) {
			some, err := c.get(ctx, half)
			if err != nil {
				return nil, err
			}
			found = append(found, some...)
		}
		return found, nil
	case err != nil:
		return nil, err
	}
	for _, info := range out.DeploymentsInfo {
		if aws.ToString(info.ApplicationName) == c.application && aws.ToString(info.DeploymentGroupName) == c.group {
			found = append(found, newDeployment(info))
		}
	}
	return found, nil
}

// GroupOf names a deployment's application and deployment group. Both are "" if CodeDeploy does not show it.
func GroupOf(ctx context.Context, cfg aws.Config, id string) (application, group string, _ error) {
	out, err := codedeploy.NewFromConfig(cfg).BatchGetDeployments(ctx, &codedeploy.BatchGetDeploymentsInput{DeploymentIds: []string{id}})
	switch {
	case isUnknownID(err):
		return "", "", nil
	case err != nil || len(out.DeploymentsInfo) == 0:
		return "", "", err
	}
	return aws.ToString(out.DeploymentsInfo[0].ApplicationName), aws.ToString(out.DeploymentsInfo[0].DeploymentGroupName), nil
}

func isUnknownID(err error) bool {
	return cloud.Is(err, "DeploymentDoesNotExistException", "InvalidDeploymentIdException")
}

// list returns ids in no promised order, following every page.
func (c *Client) list(ctx context.Context, in codedeploy.ListDeploymentsInput, allowed *budget) ([]string, error) {
	in.ApplicationName, in.DeploymentGroupName = &c.application, &c.group
	var ids []string
	for pages := codedeploy.NewListDeploymentsPaginator(c.api, &in); pages.HasMorePages() && allowed.spend(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			allowed.refund()
			return nil, err
		}
		ids = append(ids, page.Deployments...)
	}
	return ids, nil
}

// budget is a number of calls that may still be made. A nil budget has no limit.
type budget int

func (b *budget) spend() bool {
	if b == nil {
		return true
	}
	if *b <= 0 {
		return false
	}
	*b--
	return true
}

// refund keeps an outage from using up the search for proof.
func (b *budget) refund() {
	if b != nil {
		*b++
	}
}
