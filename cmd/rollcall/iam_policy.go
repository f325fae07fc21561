package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/caller"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/policy"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/usage"
)

func (a *app) iamPolicyCommand() *cobra.Command {
	var (
		scope    policy.Scope
		names    []string
		policies = kinds.Policies()
		long     = "Print the IAM policy for one use of rollcall. It makes no call. " +
			"A name that is\nnot given stands for all. KIND is one of these, and host by default:\n"
	)
	for _, kind := range policies {
		names, long = append(names, kind.Name), long+fmt.Sprintf("\n  %-15s %s", kind.Name, kind.For)
	}
	cmd := &cobra.Command{
		Use:   "iam-policy [KIND]",
		Short: "Print the IAM policy that a host, an operator or a rollout needs",
		Long:  long,
		Example: `  rollcall iam-policy host --codedeploy-application shop --codedeploy-group web --asg 'web-*'
  rollcall iam-policy ecs-replace --cluster prod --service api --asg api-hosts`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: names,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := checkFleet(scope.Fleet); err != nil {
				return err
			}
			scope.Table, scope.Region = a.table, a.region
			if err := resolveScope(&scope); err != nil {
				return err
			}
			kind := cmp.Or(strings.Join(args, ""), policy.Host.Name)
			i := slices.Index(names, kind)
			if i < 0 {
				return usage.Errorf("there is no policy %q; there are %s", kind, strings.Join(names, ", "))
			}
			encoder := json.NewEncoder(a.stdout)
			encoder.SetIndent("", "  ")
			return encoder.Encode(policies[i].Document(scope))
		},
	}
	addFleetFlags(cmd, &scope.Fleet)
	flags := cmd.Flags()
	flags.StringVar(&scope.Partition, "partition", "aws", "AWS `partition`")
	flags.StringVar(&scope.Account, "account", "", "account `id`")
	flags.StringVar(&scope.ScalingGroup, "asg", "", "`name` of the Auto Scaling group; may end in *")
	flags.StringVar(&scope.Cluster, "cluster", "", "`name` of the ECS cluster")
	flags.StringVar(&scope.Service, "service", "", "`name` of the ECS service")
	flags.StringVar(&scope.Parameter, "parameter", "", "`name` of the SSM pointer; may end in *")
	flags.StringVar(&scope.Function, "function", "", "`name` of the Lambda function")
	flags.StringVar(&scope.Bucket, "bucket", "", "`name` of the bucket for its zips")
	flags.BoolVar(&scope.StopStandalone, "stop-standalone", false, "let hosts stop tasks, for --drain-standalone stop")
	flags.BoolVar(&scope.StopStalled, "codedeploy-stop-stalled", false,
		"let hosts stop any deployment in the account, for the daemon's flag of that name")
	return cmd
}

// resolveScope takes ARNs to names. They must lie where the other flags say.
func resolveScope(scope *policy.Scope) error {
	names := ecsservice.Name{Cluster: scope.Cluster, Service: scope.Service}.Written()
	scope.Cluster, scope.Service = cloud.LastPart(scope.Cluster), cloud.LastPart(scope.Service)
	return caller.Place{Partition: scope.Partition, Region: scope.Region, Account: scope.Account}.Check(names...)
}
