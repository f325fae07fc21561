//go:build interop

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"rollcall/internal/interop"
)

// The CLI is set up by the very lines that the sandbox prints.
func TestInteropAWSCLIReadsAndChangesTheSandbox(t *testing.T) {
	interop.Tool(t, "aws")
	served, s := serve(t)
	cli := func(args, want string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", strings.Join(sandboxLines(served), "\n")+"\naws --output text "+args)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "AWS_PROFILE=production"}
		cmd.Stderr = t.Output()
		if out, err := cmd.Output(); err != nil || strings.TrimSpace(string(out)) != want {
			t.Fatalf("aws %s: got %q, %v; want %q", args, out, err, want)
		}
	}
	cli("dynamodb describe-table --table-name rollcall --query Table.TableStatus", "ACTIVE")
	cli("deploy get-deployment-group --application-name shop --deployment-group-name web --query deploymentGroupInfo.targetRevision.s3Location.key", "shop-1.zip")
	cli("ec2 describe-instances --instance-ids "+served.Instance+" --query 'Reservations[0].Instances[0].State.Name'", "running")
	cli("autoscaling set-desired-capacity --auto-scaling-group-name web --desired-capacity 5", "")
	s.expect(exitDone, "wait --asg web --poll 100ms --timeout 1m", "5 of 5")
	cli("autoscaling describe-auto-scaling-groups --query 'length(AutoScalingGroups[0].Instances)'", "5")
}
