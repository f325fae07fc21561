// Package owned finds and removes what the acceptance run has made. It needs no state, so it works after a kill.
package owned

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/pace"
)

// A resource is the run's own only if its name starts with Prefix, and its Tag holds the region.
// The region tells apart the runs that share an account's IAM and S3.
const (
	Prefix = "rollcall-acc-"
	Tag    = "rollcall-acceptance"
)

// AppID marks this package's calls, in CloudTrail too.
const AppID = "rollcall-acceptance-clean"

// removalLimit is for one kind. A VPC can wait this long for the network interfaces of what was in it.
const removalLimit = 30 * time.Minute

// Resource is one that has the prefix.
type Resource struct {
	Kind, Name string
	// Own says that it has the tag too.
	Own bool
	// remove takes it one step towards its end.
	remove func(context.Context) error
}

func (r Resource) String() string { return r.Kind + " " + r.Name }

// Account is one region of an account.
type Account struct {
	aws  aws.Config
	poll time.Duration
}

// In returns the account that a configuration reaches.
func In(cfg aws.Config, poll time.Duration) Account {
	cfg.AppID = AppID
	return Account{cfg, poll}
}

type kind struct {
	name string
	list func(Account, context.Context) ([]Resource, error)
}

// kinds has each before those that it depends on, and otherwise what costs money first.
var kinds = []kind{
	{"job queue", Account.jobQueues},
	{"compute environment", Account.computeEnvironments},
	{"job definition", Account.jobDefinitions},
	{"CodeDeploy application", Account.applications},
	{"Auto Scaling group", Account.scalingGroups},
	{"load balancer", Account.loadBalancers},
	{"ECS cluster", Account.clusters},
	{"task definition", Account.taskDefinitions},
	{"launch template", Account.launchTemplates},
	{"target group", Account.targetGroups},
	{"function", Account.functions},
	{"log group", Account.logGroups},
	{"table", Account.tables},
	{"bucket", Account.buckets},
	{"instance profile", Account.instanceProfiles},
	{"role", Account.roles},
	{"security group", Account.securityGroups},
	{"subnet", Account.subnets},
	{"internet gateway", Account.gateways},
	{"VPC", Account.vpcs},
}

// Kinds names the kinds of resource that it knows.
func Kinds() (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

func (a Account) listOf(ctx context.Context, k kind) ([]Resource, error) {
	found, err := k.list(a, ctx)
	if err != nil {
		return nil, fmt.Errorf("list each %s: %w", k.name, err)
	}
	for i := range found {
		found[i].Kind = k.name
	}
	return found, nil
}

// List returns all that has the prefix, with the tag or without.
func (a Account) List(ctx context.Context) (all []Resource, _ error) {
	for _, k := range kinds {
		found, err := a.listOf(ctx, k)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Remove removes what is the run's own, and tells of each as it begins. A kind that fails does not stop the others.
func (a Account) Remove(ctx context.Context, tell func(Resource)) error {
	var failures []error
	for _, k := range kinds {
		failures = append(failures, a.removeAll(ctx, k, tell))
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}

// removeAll goes by what is listed, and not by what a call returns: most removals are refused for a while, or take a while.
func (a Account) removeAll(ctx context.Context, k kind, tell func(Resource)) error {
	told := map[string]bool{}
	for giveUp := time.Now().Add(removalLimit); ; {
		found, trouble := a.listOf(ctx, k)
		found = slices.DeleteFunc(found, func(r Resource) bool { return !r.Own })
		if trouble == nil && len(found) == 0 {
			return nil
		}
		for _, r := range found {
			if !told[r.Name] {
				tell(r)
			}
			told[r.Name] = true
			if err := r.remove(ctx); err != nil {
				trouble = fmt.Errorf("remove the %s: %w", r, err)
			}
		}
		if refusedForGood(trouble) {
			return trouble
		}
		if time.Now().After(giveUp) || pace.Sleep(ctx, a.poll) != nil {
			return errors.Join(fmt.Errorf("not every %s has gone", k.name), trouble, ctx.Err())
		}
	}
}

func (a Account) owns(tagValue string) bool { return tagValue == a.aws.Region }

func named(name *string) bool { return strings.HasPrefix(aws.ToString(name), Prefix) }
