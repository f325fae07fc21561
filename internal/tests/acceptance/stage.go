package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"rollcall/internal/pace"
	"rollcall/internal/tests/acceptance/owned"
	"rollcall/internal/tests/acceptance/probes"
	"rollcall/internal/tests/acceptance/wait"
)

const (
	table     = owned.Prefix + "table"
	probeRole = probes.Name
	// iamSpreads is how long a role that can be assumed is given to show its policies everywhere.
	iamSpreads = 20 * time.Second
)

// stage is what the configuration of that name has made.
type stage struct {
	Subnets         []string
	SecurityGroups  []string `json:"security_groups"`
	Cluster         string
	ExecutionRole   string `json:"execution_role"`
	InstanceProfile string `json:"instance_profile"`
	JobDefinition   string `json:"job_definition"`
	LinuxAMI        string `json:"linux_ami"`
	ECSAMI          string `json:"ecs_ami"`
	Package         json.RawMessage
}

func (r *run) bucket() string { return owned.Prefix + r.Account + "-" + r.aws.Region }

func (r *run) roleARN(name string) string {
	return "arn:" + r.caller.Partition + ":iam::" + r.Account + ":role/" + name
}

// as returns a configuration that acts as one of the stage's roles.
func (r *run) as(role string) aws.Config {
	cfg := r.aws.Copy()
	hour := func(o *stscreds.AssumeRoleOptions) { o.Duration = time.Hour }
	cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(r.aws), r.roleARN(role), hour))
	return cfg
}

// policies has, for each role, what the built CLI prints for each of its kinds.
func (r *run) policies(ctx context.Context) (map[string]map[string]string, error) {
	wanted := map[string]grants{}
	for _, t := range r.Tiers {
		for _, s := range t.stories {
			wanted[s.role()] = s.grants
		}
	}
	if r.has(ec2Tier) {
		const flags = "--asg " + probes.Name + " --codedeploy-application " + probes.Name + " --codedeploy-group *"
		wanted[probeRole] = grants{[]string{"host"}, flags}
	}
	roles := map[string]map[string]string{}
	for role, g := range wanted {
		roles[role] = map[string]string{}
		for _, kind := range g.kinds {
			args := slices.Concat([]string{"iam-policy", kind, "--table", table, "--account", r.Account, "--region", r.aws.Region},
				strings.Fields(strings.ReplaceAll(g.flags, "BUCKET", r.bucket())))
			document, err := exec.CommandContext(ctx, r.path("rollcall"), args...).Output()
			if failed, ok := errors.AsType[*exec.ExitError](err); ok {
				err = fmt.Errorf("rollcall %s: %s", strings.Join(args, " "), failed.Stderr)
			}
			if err != nil {
				return nil, err
			}
			roles[role][kind] = string(document)
		}
	}
	return roles, nil
}

func (r *run) makeStage(ctx context.Context) error {
	roles, err := r.policies(ctx)
	if err != nil {
		return err
	}
	values := variables{
		"prefix": owned.Prefix, "bucket": r.bucket(), "table": table, "image": r.Images[0], "roles": roles,
		"network":  slices.ContainsFunc(r.Tiers, func(t Tier) bool { return t.Name != lambdaTier }),
		"packages": variables{}, "bundles": variables{}, "probes": nil,
	}
	if r.has(ec2Tier) {
		if values["bundles"], err = r.writeBundles(); err != nil {
			return err
		}
		groups := map[string]*probes.Group{}
		for _, p := range probes.All {
			if p.Group != nil {
				groups[p.Name] = p.Group
			}
		}
		values["probes"] = variables{"name": probes.Name, "hosts": probes.Hosts, "instance_type": probes.InstanceType, "groups": groups}
		rpm, err := r.released("_linux_amd64.rpm")
		if err != nil {
			return err
		}
		values["packages"] = variables{"rpm": rpm}
	}
	w, err := r.open(ctx, stagePath, "")
	if err != nil {
		return err
	}
	// An account's first use of ECS or Batch makes a service-linked role, and calls fail until that has spread.
	if _, err = w.apply(ctx, values); err != nil && pace.Sleep(ctx, iamSpreads/r.Speed) == nil {
		_, err = w.apply(ctx, nil)
	}
	if err != nil {
		return err
	}
	output, err := w.terraform(ctx, "output", "-json", "stage")
	if err == nil {
		err = json.Unmarshal([]byte(output), &r.stage)
	}
	for role := range roles {
		err = errors.Join(err, r.awaitRole(ctx, role))
	}
	return errors.Join(err, pace.Sleep(ctx, iamSpreads/r.Speed))
}

func (r *run) awaitRole(ctx context.Context, role string) error {
	var refusal error
	err := wait.For(ctx, "leave to assume "+role, r.poll(), 2*time.Minute, func() (bool, error) {
		_, refusal = r.as(role).Credentials.Retrieve(ctx)
		return refusal == nil, nil
	})
	return errors.Join(err, refusal)
}
