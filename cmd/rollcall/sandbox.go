package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/sandbox/world"
	"rollcall/internal/usage"
)

type sandboxResult struct {
	Endpoint string `json:"endpoint"`
	Region   string `json:"region"`
	Table    string `json:"table"`
	// Instance is the one whose metadata the endpoint serves.
	Instance string `json:"instance"`
	// SettleScale suits a rollout's safety windows to the sandbox's fast clock.
	SettleScale float64 `json:"settle_scale"`
}

func (a *app) sandboxCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Serve a sample AWS account to try rollcall on",
		Long: `Serve a stand-in for an AWS account until interrupted, and print the shell lines
that point rollcall, rollcalld and the AWS CLI at it. It keeps nothing.`,
		Example: "  rollcall sandbox --listen 127.0.0.1:0    # on any free port",
		RunE: func(cmd *cobra.Command, _ []string) error {
			address, err := net.ResolveTCPAddr("tcp", listen)
			if err != nil || listen == "" {
				return usage.Errorf("--listen %q must be a host and a port, such as 127.0.0.1:19471", listen)
			}
			listener, err := net.ListenTCP("tcp", address)
			if err != nil {
				return fmt.Errorf("%w: choose another address with --listen", err)
			}
			defer func() { _ = listener.Close() }() // the server has usually closed it
			if !address.IP.IsLoopback() {
				a.progress("warning: the sandbox checks no credentials, and this address is not loopback")
			}
			return a.serveSandbox(cmd.Context(), listener)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:19471", "`address` to serve on")
	return cmd
}

func (a *app) serveSandbox(ctx context.Context, listener net.Listener) error {
	account, err := sample.Open(ctx, a.table)
	if err != nil {
		return err
	}
	defer account.Close()
	account.AddECS(a.table)
	result := sandboxResult{
		Endpoint: "http://" + listener.Addr().String(), Region: world.Region, Table: a.table,
		Instance: account.Spare, SettleScale: sample.SettleScale,
	}
	if err := report(a, result, sandboxLines(result)...); err != nil {
		return err
	}
	a.progress("Serving. Press Ctrl-C to stop.")
	server := &http.Server{Handler: account.Handler(), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// sandboxLines can be pasted into a shell whole. They first unset whatever would
// outrank them and lead to a real account.
func sandboxLines(r sandboxResult) []string {
	return []string{
		"# In another shell:",
		"unset AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN AWS_EC2_METADATA_DISABLED AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
		`unset $(env | grep -o '^AWS_ENDPOINT_URL_[A-Z0-9_]*') AWS_ENDPOINT_URL`,
		"export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null",
		fmt.Sprintf("export AWS_ENDPOINT_URL='%[1]s' AWS_EC2_METADATA_SERVICE_ENDPOINT='%[1]s'", r.Endpoint),
		fmt.Sprintf("export AWS_REGION=%[1]s AWS_DEFAULT_REGION=%[1]s ROLLCALL_TABLE=%s", r.Region, r.Table),
		"export AWS_ACCESS_KEY_ID=sandbox AWS_SECRET_ACCESS_KEY=sandbox",
		fmt.Sprintf("export %s=%g", rollout.SettleScaleVariable, r.SettleScale),
		"# Then try:",
		"#   rollcall status",
		"#   aws autoscaling set-desired-capacity --auto-scaling-group-name " + sample.ScalingGroup + " --desired-capacity 8",
		"#   rollcall wait --asg " + sample.ScalingGroup,
		fmt.Sprintf("#   rollcall ecs rightsize --cluster %s --service %s", sample.Cluster, sample.API),
		fmt.Sprintf("#   rollcall ecs replace --cluster %s --service %s --task-definition %[2]s:2", sample.Cluster, sample.API),
		fmt.Sprintf("#   rollcall batch replace --environment %s --ami %s --canary %s", sample.Environment, sample.NewAMI, sample.JobDefinition),
		"#   rollcall rollouts list",
		"# Or be the instance " + r.Instance + ", which has no code yet, and see it turn ready:",
		fmt.Sprintf(`#   rollcalld --codedeploy-application %s --codedeploy-group %s --codedeploy-agent-check true `+
			`--drain-ecs-agent-url '%s' --state-dir "$(mktemp -d)"`,
			sample.Application, sample.DeploymentGroup, r.Endpoint),
	}
}
