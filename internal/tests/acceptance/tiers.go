package acceptance

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"rollcall/internal/policy"
	"rollcall/internal/tests/acceptance/owned"
	"rollcall/internal/text"
)

// Tier is a part of the run that can go alone.
type Tier struct {
	Name    string
	makes   string
	takes   string
	stories []story
}

const (
	lambdaTier = "lambda"
	ec2Tier    = "ec2"
)

var tiers = []Tier{
	{lambdaTier, "one function", "5 minutes, and less than $0.01", []story{lambdaStory}},
	{"fargate", "a VPC, a cluster, and three services of one small task", "30 minutes, and less than $0.10", []story{fargateStory}},
	{
		ec2Tier,
		"a VPC, two internal load balancers, three CodeDeploy applications, three clusters, four Batch environments,\n" +
			"           and up to 9 instances at once (t3.small, t3.medium and m5.large), for which it needs a quota of 20 vCPUs",
		"2 hours, and about $1",
		[]story{fleetStory, ecsHostsStory, batchStory},
	},
}

func tiersNamed(names []string) ([]Tier, error) {
	if len(names) == 0 {
		return nil, errors.New("TIERS names none: there are lambda, fargate and ec2")
	}
	for _, name := range names {
		if !slices.ContainsFunc(tiers, func(t Tier) bool { return t.Name == name }) {
			return nil, fmt.Errorf("there is no tier %q: there are lambda, fargate and ec2", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(tiers), func(t Tier) bool { return !slices.Contains(names, t.Name) }), nil
}

// Announce says what the run will make, and what it needs. It makes no call.
func Announce(w io.Writer, o Options) error {
	fmt.Fprintf(w, "This makes a bucket, a table and some IAM roles, and for each tier:\n\n")
	for _, t := range o.Tiers {
		fmt.Fprintf(w, "  %-8s %s.\n           Expect roughly %s.\n", t.Name, t.makes, t.takes)
	}
	fmt.Fprintf(w, "\nEach name starts with %s, and it touches nothing else. It removes it all at the end, or after Ctrl-C.\n"+
		"After a kill, run `make acceptance-clean`. Your credentials need this policy, which is broad, so use a spare account:\n\n", owned.Prefix)
	return text.WriteJSON(w, Policy(), "  ")
}

// Policy is what the run itself needs, whatever the tiers: the clean-up looks for every kind of resource.
func Policy() policy.Document {
	allow := func(sid string, resources []string, actions ...string) policy.Statement {
		return policy.Statement{Sid: sid, Effect: "Allow", Action: actions, Resource: resources}
	}
	const own = owned.Prefix + "*"
	all := []string{"*"}
	return policy.Document{Version: "2012-10-17", Statement: []policy.Statement{
		allow("Workloads", all, "autoscaling:*", "batch:*", "codedeploy:*", "ec2:*", "ecs:*", "elasticloadbalancing:*", "lambda:*", "logs:*"),
		allow("OwnStorage", []string{"arn:*:s3:::" + own, "arn:*:dynamodb:*:*:table/" + own}, "dynamodb:*", "s3:*"),
		allow("OwnRoles", []string{"arn:*:iam::*:role/" + own, "arn:*:iam::*:instance-profile/" + own}, "iam:*", "sts:AssumeRole"),
		allow("FindLeftovers", all, "dynamodb:ListTables", "iam:ListInstanceProfiles", "iam:ListRoles", "s3:ListAllMyBuckets"),
		allow("FirstUseOfAService", all, "iam:CreateServiceLinkedRole"),
		allow("PublicAMIs", []string{"arn:*:ssm:*::parameter/aws/service/*"}, "ssm:GetParameter"),
	}}
}
