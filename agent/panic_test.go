package agent_test

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"rollcall/agent"
	"rollcall/agent/config"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
)

// A test runs itself again, as a process that may die, with this set.
const loopVariable = "PANIC_IN"

// loops gives, for each loop, a function that its calls pass through.
var loops = map[string]string{
	"identity":      "(*Agent).identify",
	"metadata":      "(*Watcher).Run",
	"heartbeat":     "presence.",
	"agent check":   "(*RollCall).WatchAgent",
	"follower":      "(*RollCall).follow",
	"leader":        "(*term).takeSurvey",
	"verdicts":      "(*term).storeVerdict",
	"lease renewal": "(*Held).renew",
	"drain":         "drain.ecsAgent",
	"hook":          "asg.(*Client).Locate",
}

// tripwire panics when a call passes through it from the chosen function.
type tripwire struct {
	next aws.HTTPClient
	in   string
}

func (w tripwire) check() {
	if strings.Contains(string(debug.Stack()), w.in) {
		panic("planted")
	}
}

func (w tripwire) Do(r *http.Request) (*http.Response, error) {
	w.check()
	return w.next.Do(r)
}

func (w tripwire) Running(context.Context) (bool, string, error) {
	w.check()
	return true, "", nil
}

func (tripwire) Installed(string) string { return "" }

func TestAPanicInAnyLoopEndsTheProcess(t *testing.T) {
	if in := os.Getenv(loopVariable); in != "" {
		runUntilPanic(t, in)
		return
	}
	for name, in := range loops {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			process := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestAPanicInAnyLoopEndsTheProcess$")
			process.Env = append(os.Environ(), loopVariable+"="+in, "STATE_DIR="+t.TempDir())
			out, err := process.CombinedOutput()
			if process.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "panic: planted") || !strings.Contains(string(out), in) {
				t.Errorf("got %v, want exit status 2 and a trace through %s:\n%s", err, in, out)
			}
		})
	}
}

func runUntilPanic(t *testing.T, in string) {
	sb := sandbox.New(sandbox.Options{Speed: 15})
	settings := config.Default()
	settings.CodeDeploy.Application, settings.CodeDeploy.Group = "shop", "web"
	settings.LeaseTTL, settings.StateDir, settings.Drain.ECSAgentURL = time.Second, os.Getenv("STATE_DIR"), sandbox.AgentURL
	var id string
	sb.Do(func() {
		sb.DynamoDB.MakeTable(settings.Table)
		web := sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web", Desired: 1, DeregistrationDelay: time.Hour})
		web.FinishBoots()
		id = web.InstanceIDs()[0]
		sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
			Application: "shop", Name: "web", AutoScalingGroups: []string{"web"},
		}).SeedRelease("v1", time.Hour)
		if in == loops["hook"] {
			if err := sb.AutoScaling.Member(id).Terminate(true); err != nil {
				t.Fatal(err)
			}
		}
	})
	cfg := sb.HostConfig(id)
	wire := tripwire{cfg.HTTPClient, in}
	cfg.HTTPClient = wire
	metadata := imds.NewFromConfig(cfg, func(o *imds.Options) { o.EnableFallback, o.ClientEnableState = aws.FalseTernary, imds.ClientEnabled })
	agent.New(settings, agent.Environment{
		AWS: cfg, Metadata: metadata, CodeDeployAgent: wire, Local: wire, HasECSAgent: true,
		BootID: "boot", Registry: prometheus.NewRegistry(), Log: hclog.NewNullLogger(),
	}).Run(t.Context())
}
