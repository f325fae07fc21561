//go:build interop

package main

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/inspect/status"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/tests/interop"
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
	cli("deploy get-deployment-group --application-name shop --deployment-group-name "+
		"web --query deploymentGroupInfo.targetRevision.s3Location.key", "shop-1.zip")
	cli("ec2 describe-instances --instance-ids "+served.Instance+" --query 'Reservations[0].Instances[0].State.Name'", "running")
	cli("autoscaling set-desired-capacity --auto-scaling-group-name web --desired-capacity 5", "")
	s.expect(exitDone, "wait --asg web --poll 100ms --timeout 1m", "5 of 5")
	cli("autoscaling describe-auto-scaling-groups --query 'length(AutoScalingGroups[0].Instances)'", "5")
	cli("cloudwatch set-alarm-state --alarm-name errors --state-value ALARM --state-reason test", "")
	s.expect(exitNo, "ecs replace --cluster prod --service api --alarm errors", "is in the state ALARM")
}

func TestInteropAWSCLITakesTheAdviceAsPrinted(t *testing.T) {
	interop.Tool(t, "aws")
	sb, err := sample.Empty(t.Context(), "rollcall")
	must(t, err)
	defer sb.Close()
	server := httptest.NewServer(sb.API())
	defer server.Close()
	r, stopDaemons := startReplacing(sb, false)
	defer stopDaemons()
	s := shell{T: t, aws: sb.Config()}
	follow := func(check string) {
		t.Helper()
		var command string
		for giveUp := time.Now().Add(3 * time.Minute); command == "" && time.Now().Before(giveUp); time.Sleep(time.Second) {
			for _, fleet := range decode[status.Report](t, s.expect(exitDone, "status --json").stdout).Fleets {
				if len(fleet.Advice) > 0 && fleet.Advice[0].Check == check {
					command = fleet.Advice[0].Command
				}
			}
		}
		cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "AWS_ENDPOINT_URL=" + server.URL,
			"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
		}
		if out, err := cmd.CombinedOutput(); command == "" || err != nil {
			t.Fatalf("%s: %q: %v\n%s", check, command, err, out)
		}
	}

	r.apply(`it's "v4" $HOME`, badImage)
	follow("broken_group")
	ids := r.apply("web-v5", "")
	for installing := false; !installing; time.Sleep(100 * time.Millisecond) {
		sb.Do(func() {
			all := r.web.Deployments()
			target := all[len(all)-1].Target(ids[0])
			if installing = target != nil && target.Status == codedeploy.InProgress; installing {
				sb.EC2.Terminate(ids[0])
			}
		})
	}
	follow("stalled_deployment")
	s.expect(exitDone, "wait --asg web-v5 --timeout 3m")
	r.wantServing(s, "web-v5")
}
