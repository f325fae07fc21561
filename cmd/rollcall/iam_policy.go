package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rollcall/agent/config"
	"rollcall/internal/policy"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

func (a *app) iamPolicyCommand() *cobra.Command {
	var (
		scope    policy.Scope
		names    []string
		policies = kinds.Policies()
		long     = "Print the IAM policy for one use of rollcall. It makes no call. " +
			"It grants only what is\nnamed, and says on stderr what it leaves out. KIND is one of these, and host by default:\n"
	)
	for _, kind := range policies {
		names, long = append(names, kind.Name), long+fmt.Sprintf("\n  %-18s %s", kind.Name, kind.For)
	}
	var then []string
	cmd := &cobra.Command{
		Use:   "iam-policy [KIND]",
		Short: "Print the IAM policy that a host, an operator or a rollout needs",
		Long:  long,
		Example: `  rollcall iam-policy host --codedeploy-application shop --codedeploy-group web --asg 'web-*'
  rollcall iam-policy ecs-replace --cluster prod --service api --asg api-hosts --role api-task`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(checkFleet(scope.Fleet), refuseEmptyFlags(cmd)); err != nil {
				return err
			}
			var err error
			if scope.Then, err = config.ParseGroups(then); err != nil {
				return usage.Errorf("--codedeploy-then %w", err)
			}
			if len(then) > 0 && !scope.Fleet.HasRollCall() {
				return usage.Errorf("--codedeploy-then needs %s and %s", usage.Application, usage.DeploymentGroup)
			}
			scope.Table, scope.Region = a.table, a.region
			scope.StopStalled = stopReach(cmd)
			if err := resolveScope(&scope); err != nil {
				return err
			}
			region := cmp.Or(scope.Region, a.getenv("AWS_REGION"), a.getenv("AWS_DEFAULT_REGION"))
			scope.Partition = cmp.Or(scope.Partition, policy.PartitionOf(region))
			if scope.StopStandalone && scope.Cluster == "" && (scope.HostWorkNamed() || scope.Strict) {
				return usage.Errorf("--stop-standalone needs %s: this host drains no cluster, and could stop any task in the account", usage.Cluster)
			}
			kind := cmp.Or(strings.Join(args, ""), policy.Host.Name)
			i := slices.Index(names, kind)
			if i < 0 {
				return usage.Errorf("there is no policy %q; there are %s", kind, strings.Join(names, ", "))
			}
			a.progress(policies[i].Notes(scope)...)
			return text.WriteJSON(a.stdout, policies[i].Document(scope), "  ")
		},
	}
	addScopeFlags(cmd, &scope)
	cmd.Flags().StringArrayVar(&then, "codedeploy-then", nil, "a host's further `APP/GROUP`; may be repeated")
	return cmd
}
