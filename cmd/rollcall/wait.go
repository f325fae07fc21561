package main

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/inspect/gate"
	"rollcall/internal/usage"
)

func (a *app) waitCommand() *cobra.Command {
	var (
		request gate.Request
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "wait --asg NAME",
		Short: "Wait until an Auto Scaling group is in service and ready",
		Long: `Wait until an Auto Scaling group's desired capacity is InService and ready.

It exits 3 at the time-out, or as soon as waiting cannot help: a node has failed
for good, the group keeps abandoning new hosts, the group is unknown or empty, or
the deployment group is refused or has no revision. It changes nothing.

After a release, pass --deployment. Without it, an earlier revision counts as ready,
unless the release is installing on that instance, failed or was cut short there,
or succeeded without it.`,
		Example: `  rollcall wait --asg web --timeout 10m
  rollcall wait --asg web --deployment d-ABCDEF123    # after create-deployment
  rollcall wait --asg web --allow-no-revision    # on a first apply`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case request.ScalingGroup == "" || len(request.ScalingGroup) > 255:
				return usage.Errorf("--asg must name an Auto Scaling group, in at most 255 characters")
			case cmd.Flags().Changed("deployment") && !awscodedeploy.IsID(request.Deployment):
				return usage.Errorf("--deployment %.80q is not a deployment's id, such as d-ABCDEF123", request.Deployment)
			case timeout <= 0:
				return usage.Errorf("--timeout must be above zero")
			}
			if err := checkFleet(request.Fleet); err != nil {
				return err
			}
			cfg, table, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			seen := changes{}
			d, err := gate.Gate{
				AWS: cfg, Table: table, Adviser: advice.New(cfg, table, a.profile),
				Poll: a.poll, Timeout: timeout, Retrying: a.retrying,
				Progress: func(d gate.Decision) { a.tell(allLines(seen.since(waitRows(d)))...) },
			}.Wait(cmd.Context(), request)
			if err != nil {
				return err
			}
			if err := show(a, d, allLines(waitRows(d))); err != nil || d.Outcome == gate.Passed {
				return err
			}
			return checkFailedf("%s: %s", d.ScalingGroup, d.Reason)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.ScalingGroup, "asg", "", "`name` of the Auto Scaling group (required)")
	flags.StringVar(&request.Deployment, "deployment", "", "`id` of a release, which must succeed and reach every member")
	flags.DurationVar(&timeout, "timeout", 15*time.Minute, "how long to wait")
	flags.BoolVar(&request.AllowNoRevision, usage.AllowNoRevision.Name(), false,
		"if nothing has been released yet, pass a node once its CodeDeploy agent runs")
	flags.BoolVar(&request.AllowEmpty, usage.AllowEmpty.Name(), false, "pass a group whose desired capacity is 0")
	addFleetFlags(cmd, &request.Fleet)
	flags.Lookup("codedeploy-application").Usage += " (default: from the members' records)"
	return cmd
}

// waitRows lists the decision, and the members that keep it from passing.
func waitRows(d gate.Decision) []row {
	var held []node
	for _, m := range d.Members {
		if m.Lifecycle != asg.InService {
			m.Reason += " (" + string(m.Lifecycle) + ", not yet InService)"
		}
		if !m.Passes {
			held = append(held, node{m.ID, m.NodeStatus})
		}
	}
	rows := []row{rowOf("", prose(heading, "%s: %s", d.ScalingGroup, d.Reason))}
	for _, alike := range fold(held) {
		rows = append(rows, nodesRow("", alike))
	}
	var abandoned []node
	if d.Outcome != gate.Passed {
		for _, a := range slices.Backward(d.Abandoned) {
			abandoned = append(abandoned, node{a.ID, a.NodeStatus})
		}
	}
	rows = append(rows, abandonedRows("", abandoned, bad)...)
	if d.Next != "" {
		rows = append(rows, rowOf("next", prose(plain, "  fix: %s", d.Next)))
	}
	return slices.Concat(rows, adviceRows("", d.Advice), logRows(append(held, explained(abandoned)...), logLines))
}
