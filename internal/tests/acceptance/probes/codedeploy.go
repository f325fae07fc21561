package probes

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awscodedeploy"
)

func revisionRequired(ctx context.Context, t *trial) (f Finding, _ error) {
	if err := t.release(ctx, t.hosts[:1], t.hosts[1:2]); err != nil {
		return f, err
	}
	_, err := t.succeed(ctx, request{config: allAtOnce}, t.hosts[1])
	switch {
	case awscodedeploy.NeedsRevision(err):
		return found(true, "RevisionRequiredException")
	case err != nil:
		return f, err
	}
	return found(false, "it installed the group's revision on the new instance")
}

func registerIAM(ctx context.Context, t *trial) (f Finding, _ error) {
	if err := t.release(ctx, t.hosts[:1], t.hosts[1:2]); err != nil {
		return f, err
	}
	r := request{config: allAtOnce, catchUp: true, asHost: true}
	_, err := t.succeed(ctx, r, t.hosts[1])
	if awscodedeploy.NeedsRevision(err) {
		r.revision = First // as the daemon then does
		_, err = t.succeed(ctx, r, t.hosts[1])
	}
	switch {
	case cloud.Classify(err) == cloud.Denied && strings.Contains(err.Error(), "RegisterApplicationRevision"):
		return found(true, "IAM denied the catch-up for want of it")
	case err != nil:
		return f, err
	}
	return found(false, "a catch-up under the host policy succeeded")
}

func stopIAM(ctx context.Context, t *trial) (f Finding, _ error) {
	if err := t.choose(ctx, "yes", t.hosts[0]); err != nil {
		return f, err
	}
	id, err := t.send(ctx, request{revision: First, config: allAtOnce})
	if err == nil {
		_, err = t.firstToInstall(ctx, id)
	}
	if err != nil {
		return f, err
	}
	host := codedeploy.NewFromConfig(t.AsHost)
	// Without this, a role whose policy has yet to spread would pass for a no.
	if _, err := host.BatchGetDeployments(ctx, &codedeploy.BatchGetDeploymentsInput{DeploymentIds: []string{id}}); err != nil {
		return f, err
	}
	_, stopping := host.StopDeployment(ctx, &codedeploy.StopDeploymentInput{DeploymentId: &id})
	switch _, err := t.follow(ctx, id); {
	case err != nil:
		return f, err
	case cloud.Classify(stopping) == cloud.Denied:
		return found(false, "IAM denied the stop under the host policy")
	case stopping != nil:
		return f, stopping
	}
	return found(true, "the host policy allowed the stop")
}

func rollbackOff(ctx context.Context, t *trial) (f Finding, _ error) {
	fresh := t.hosts[1:3]
	err := t.release(ctx, t.hosts[:1], fresh)
	if err == nil {
		err = t.tag(ctx, FailTag, "yes", fresh...)
	}
	if err != nil {
		return f, err
	}
	o, err := t.deploy(ctx, request{revision: First, config: allAtOnce, catchUp: true})
	if err == nil {
		err = o.require(types.DeploymentStatusFailed)
	}
	if err != nil {
		return f, err
	}
	var rollback string
	rolledBack, err := t.happens(ctx, func() (bool, error) {
		d, err := t.read(ctx, o.id)
		if d.RollbackInfo != nil {
			rollback = aws.ToString(d.RollbackInfo.RollbackDeploymentId)
		}
		return rollback != "", err
	})
	if rolledBack {
		o, err = t.follow(ctx, rollback)
	}
	switch {
	case err != nil:
		return f, err
	case rolledBack:
		return found(true, "a rollback followed, on %d of the group's 3 instances", len(o.targets))
	}
	return found(false, "no rollback followed within %s", window)
}

// minHealthy outdates half of a group. Half of the group is then both of them, and half of the targets is one.
func minHealthy(ctx context.Context, t *trial) (f Finding, _ error) {
	current, outdated := t.hosts[:2], t.hosts[2:]
	err := t.release(ctx, t.hosts, nil)
	if err == nil {
		err = t.choose(ctx, "no", outdated...)
	}
	if err == nil {
		_, err = t.succeed(ctx, request{revision: Second, config: allAtOnce}, current...)
	}
	if err == nil {
		err = t.choose(ctx, "yes", outdated...)
	}
	if err != nil {
		return f, err
	}
	o, err := t.catchUp(ctx, Second, halfAtATime, outdated)
	if err != nil {
		return f, err
	}
	return found(o.together == 1, "under HalfAtATime, %d of the 2 outdated instances in a group of 4 installed at once", o.together)
}

func freshTogether(ctx context.Context, t *trial) (f Finding, _ error) {
	if err := t.release(ctx, t.hosts[:1], t.hosts[1:]); err != nil {
		return f, err
	}
	o, err := t.catchUp(ctx, First, oneAtATime, t.hosts[1:])
	if err != nil {
		return f, err
	}
	return found(o.together > 1, "%d of 3 new instances installed at once", o.together)
}

// catchUp is for a probe that counts the installs under way.
func (t *trial) catchUp(ctx context.Context, revision, config string, outdated []string) (outcome, error) {
	o, err := t.succeed(ctx, request{revision: revision, config: config, catchUp: true}, outdated...)
	if err == nil && o.together == 0 {
		err = fmt.Errorf("no install of deployment %s was seen under way", o.id)
	}
	return o, err
}

func partialSuccess(ctx context.Context, t *trial) (f Finding, _ error) {
	if err := t.release(ctx, t.hosts[:1], t.hosts[1:]); err != nil {
		return f, err
	}
	again, err := t.installsAgain(ctx, request{revision: First, config: oneAtATime, catchUp: true})
	if err != nil {
		return f, err
	}
	return found(again, "the next catch-up installed on it: %t", again)
}

func afterFailedRelease(ctx context.Context, t *trial) (f Finding, _ error) {
	if err := t.release(ctx, t.hosts[1:], nil); err != nil {
		return f, err
	}
	again, err := t.installsAgain(ctx, request{revision: Second, config: oneAtATime})
	if err != nil {
		return f, err
	}
	return found(!again, "the next catch-up installed on it: %t", again)
}

// installsAgain has a deployment fail after one success, and reports whether the next catch-up takes that host for outdated.
func (t *trial) installsAgain(ctx context.Context, failing request) (bool, error) {
	host, err := t.failAfterOne(ctx, failing)
	if err == nil {
		// With every host in the group, one is outdated whatever the answer, so the catch-up has work.
		err = t.choose(ctx, "yes", t.hosts...)
	}
	if err != nil {
		return false, err
	}
	o, err := t.deploy(ctx, request{revision: First, config: allAtOnce, catchUp: true})
	if err != nil {
		return false, err
	}
	return o.tried(host), o.require(types.DeploymentStatusSucceeded)
}

func stopDelay(ctx context.Context, t *trial) (f Finding, _ error) {
	host := t.hosts[0]
	if err := t.choose(ctx, "yes", host); err != nil {
		return f, err
	}
	id, err := t.send(ctx, request{revision: First, config: allAtOnce})
	if err == nil {
		_, err = t.firstToInstall(ctx, id)
	}
	if err == nil {
		err = t.terminate(ctx, host)
	}
	if err == nil {
		err = t.awaitGone(ctx, host)
	}
	if err == nil {
		_, err = t.codeDeploy().StopDeployment(ctx, &codedeploy.StopDeploymentInput{DeploymentId: &id})
	}
	if err != nil {
		return f, err
	}
	ended, err := t.happens(ctx, func() (bool, error) {
		d, err := t.read(ctx, id)
		return hasEnded(d), err
	})
	if err != nil {
		return f, err
	}
	return found(!ended, "it ended within %s of the stop: %t", window, ended)
}
