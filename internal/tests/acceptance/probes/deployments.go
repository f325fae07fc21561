package probes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"rollcall/internal/cloud"
	"rollcall/internal/pace"
)

const (
	allAtOnce   = "CodeDeployDefault.AllAtOnce"
	halfAtATime = "CodeDeployDefault.HalfAtATime"
	oneAtATime  = "CodeDeployDefault.OneAtATime"
	// tagsSpread is how long CodeDeploy is given to see a tag.
	tagsSpread = 20 * time.Second
)

func (t *trial) codeDeploy() *codedeploy.Client { return codedeploy.NewFromConfig(t.AWS) }

func (t *trial) tag(ctx context.Context, key, value string, hosts ...string) error {
	tags := []ec2types.Tag{{Key: &key, Value: &value}}
	_, err := ec2.NewFromConfig(t.AWS).CreateTags(ctx, &ec2.CreateTagsInput{Resources: hosts, Tags: tags})
	return err
}

// choose puts hosts in the probe's deployment group with "yes", and takes them out with "no".
func (t *trial) choose(ctx context.Context, value string, hosts ...string) error {
	if err := t.tag(ctx, t.name, value, hosts...); err != nil {
		return err
	}
	return pace.Sleep(ctx, tagsSpread/t.Speed)
}

// request is a deployment. One that has no revision, or that says so, is a catch-up as the daemon sends it.
type request struct {
	revision, config string
	catchUp, asHost  bool
}

func (t *trial) send(ctx context.Context, r request) (id string, _ error) {
	in := codedeploy.CreateDeploymentInput{ApplicationName: new(Name), DeploymentGroupName: &t.name, DeploymentConfigName: &r.config}
	if r.revision != "" {
		in.Revision = &types.RevisionLocation{
			RevisionType: types.RevisionLocationTypeS3,
			S3Location:   &types.S3Location{Bucket: &t.Bucket, Key: &r.revision, BundleType: types.BundleTypeZip},
		}
	}
	if r.catchUp || r.revision == "" {
		in.UpdateOutdatedInstancesOnly, in.AutoRollbackConfiguration = true, &types.AutoRollbackConfiguration{Enabled: false}
	}
	api := t.codeDeploy()
	if r.asHost {
		api = codedeploy.NewFromConfig(t.AsHost)
	}
	out, err := api.CreateDeployment(ctx, &in)
	if err != nil {
		return "", err
	}
	return *out.DeploymentId, nil
}

func (t *trial) read(ctx context.Context, id string) (types.DeploymentInfo, error) {
	out, err := t.codeDeploy().GetDeployment(ctx, &codedeploy.GetDeploymentInput{DeploymentId: &id})
	if cloud.Is(err, "DeploymentDoesNotExistException") { // it is only just made
		return types.DeploymentInfo{Status: types.DeploymentStatusCreated}, nil
	}
	if err != nil {
		return types.DeploymentInfo{}, err
	}
	return *out.DeploymentInfo, nil
}

func hasEnded(d types.DeploymentInfo) bool {
	return d.Status == types.DeploymentStatusSucceeded || d.Status == types.DeploymentStatusFailed || d.Status == types.DeploymentStatusStopped
}

// outcome is a deployment that has ended.
type outcome struct {
	id     string
	status types.DeploymentStatus
	// together is the most installs that were seen under way.
	together int64
	targets  map[string]types.TargetStatus
}

// tried reports whether an install on the host was begun.
func (o outcome) tried(host string) bool {
	return o.targets[host] == types.TargetStatusSucceeded || o.targets[host] == types.TargetStatusFailed
}

func (o outcome) require(status types.DeploymentStatus) error {
	if o.status != status {
		return fmt.Errorf("deployment %s was meant to end as %s, and ended as %s", o.id, status, o.status)
	}
	return nil
}

func (t *trial) follow(ctx context.Context, id string) (o outcome, err error) {
	o.id = id
	err = t.await(ctx, "the end of deployment "+id, func() (bool, error) {
		d, err := t.read(ctx, id)
		if o.status = d.Status; d.DeploymentOverview != nil {
			o.together = max(o.together, d.DeploymentOverview.InProgress)
		}
		return hasEnded(d), err
	})
	if err == nil {
		o.targets, err = t.targets(ctx, id)
	}
	return o, err
}

func (t *trial) targets(ctx context.Context, id string) (map[string]types.TargetStatus, error) {
	var ids []string
	for in, more := (codedeploy.ListDeploymentTargetsInput{DeploymentId: &id}), true; more; {
		page, err := t.codeDeploy().ListDeploymentTargets(ctx, &in)
		if err != nil {
			return nil, err
		}
		ids, in.NextToken, more = append(ids, page.TargetIds...), page.NextToken, aws.ToString(page.NextToken) != ""
	}
	statuses := map[string]types.TargetStatus{}
	for _, host := range ids {
		out, err := t.codeDeploy().GetDeploymentTarget(ctx, &codedeploy.GetDeploymentTargetInput{DeploymentId: &id, TargetId: &host})
		if err != nil {
			return nil, err
		}
		statuses[host] = out.DeploymentTarget.InstanceTarget.Status
	}
	return statuses, nil
}

func (t *trial) deploy(ctx context.Context, r request) (outcome, error) {
	id, err := t.send(ctx, r)
	if err != nil {
		return outcome{}, err
	}
	return t.follow(ctx, id)
}

// succeed is deploy for one that has to succeed on exactly these hosts.
func (t *trial) succeed(ctx context.Context, r request, hosts ...string) (outcome, error) {
	o, err := t.deploy(ctx, r)
	if err != nil {
		return o, err
	}
	for _, host := range t.hosts {
		if (o.targets[host] == types.TargetStatusSucceeded) != slices.Contains(hosts, host) {
			return o, fmt.Errorf("deployment %s was meant for %v, and its targets ended as %v", o.id, hosts, o.targets)
		}
	}
	return o, o.require(types.DeploymentStatusSucceeded)
}

// release gives the first revision to some hosts, and then adds others to the group with nothing on them.
func (t *trial) release(ctx context.Context, served, fresh []string) error {
	if err := t.choose(ctx, "yes", served...); err != nil {
		return err
	}
	if _, err := t.succeed(ctx, request{revision: First, config: allAtOnce}, served...); err != nil || len(fresh) == 0 {
		return err
	}
	return t.choose(ctx, "yes", fresh...)
}

// firstToInstall waits until an install is under way, and returns its host.
func (t *trial) firstToInstall(ctx context.Context, id string) (first string, _ error) {
	err := t.await(ctx, "an install of deployment "+id, func() (bool, error) {
		d, err := t.read(ctx, id)
		if hasEnded(d) {
			return false, fmt.Errorf("deployment %s ended as %s before an install was seen", id, d.Status)
		}
		if err != nil || d.DeploymentOverview == nil || d.DeploymentOverview.InProgress == 0 {
			return false, err
		}
		targets, err := t.targets(ctx, id)
		for host, status := range targets {
			if status == types.TargetStatusInProgress {
				first = host
			}
		}
		return first != "", err
	})
	return first, err
}

// failAfterOne has a deployment succeed on one host and then fail, in whatever order CodeDeploy takes them. It returns that host.
func (t *trial) failAfterOne(ctx context.Context, r request) (string, error) {
	id, err := t.send(ctx, r)
	if err != nil {
		return "", err
	}
	first, err := t.firstToInstall(ctx, id)
	if err == nil {
		err = t.tag(ctx, FailTag, "yes", slices.DeleteFunc(slices.Clone(t.hosts), func(host string) bool { return host == first })...)
	}
	if err != nil {
		return "", err
	}
	o, err := t.follow(ctx, id)
	switch {
	case err != nil:
		return "", err
	case o.targets[first] != types.TargetStatusSucceeded:
		return "", fmt.Errorf("deployment %s was meant to succeed on %s, and its targets ended as %v", id, first, o.targets)
	}
	if err := o.require(types.DeploymentStatusFailed); err != nil {
		return "", err
	}
	return first, t.tag(ctx, FailTag, "no", t.hosts...)
}
