package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"
	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"rollcall/agent"
	"rollcall/agent/config"
	"rollcall/agent/drain"
	"rollcall/agent/scaleout"
	"rollcall/internal/shell"
)

// environment gathers what the daemon needs of this host. It makes no call, so
// the daemon starts even while metadata is down.
func environment(ctx context.Context, cfg config.Config, log hclog.Logger) (agent.Environment, error) {
	account, metadata, err := loadAWS(ctx, log.Named("aws"))
	if err != nil {
		return agent.Environment{}, fmt.Errorf("read the AWS settings: %w", err)
	}
	boot, err := bootID(bootIDFile)
	if err != nil {
		log.Warn("cannot tell a reboot from a restart, so proof will be checked again after either", "problem", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	env := agent.Environment{
		AWS: account, Metadata: metadata, BootID: boot, Registry: registry, Log: log,
		Local: direct(), HasECSAgent: exists(ecsAgentConfig), Shell: runCheck, UserDataRuns: userDataRuns,
		CodeDeployAgent: scaleout.LocalAgent{Home: scaleout.AgentHome, Proc: "/proc", Check: cfg.CodeDeploy.AgentCheck},
	}
	if handler := drain.Program(cfg.Drain.Handler); handler != "" {
		env.DrainHandler, env.CheckDrainHandler = handler.Run, handler.Check
	}
	return env, nil
}

// loadAWS follows the SDK's usual chain, but with one metadata client that uses
// version 2 only and no proxy, for credentials as for everything else.
func loadAWS(ctx context.Context, log hclog.Logger) (aws.Config, *imds.Client, error) {
	// The chain wants the client before it has yielded the settings to make it from.
	var metadata struct{ *imds.Client }
	cfg, err := awsconfig.LoadDefaultConfig(ctx,
		awsconfig.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) { o.Client = &metadata }),
		// The "auto" mode would ask metadata here and now, with a client of its own.
		awsconfig.WithDefaultsMode(aws.DefaultsModeStandard),
		awsconfig.WithLogger(logging.LoggerFunc(func(_ logging.Classification, format string, args ...any) {
			log.Debug("the SDK says", "message", fmt.Sprintf(format, args...))
		})),
	)
	if err != nil {
		return aws.Config{}, nil, err
	}
	metadata.Client = imds.NewFromConfig(cfg, func(o *imds.Options) {
		o.EnableFallback = aws.FalseTernary
		o.HTTPClient = direct()
	})
	return cfg, metadata.Client, nil
}

// direct returns a client for this host's own endpoints. A proxy would see the
// credentials, or answer for its own host.
func direct() *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.Proxy = nil })
}

// ecsAgentConfig shows that the host is meant to join a cluster. The agent itself
// does not listen until it has.
const ecsAgentConfig = "/etc/ecs/ecs.config"

func runCheck(ctx context.Context, command string) (output string, err error) {
	return shell.Run(ctx, command, shell.Environ(shell.NotifySocket))
}

// userDataRuns goes by cloud-init, which writes its status as it starts and its result as it ends.
func userDataRuns() bool {
	return exists("/run/cloud-init/status.json") && !exists("/run/cloud-init/result.json")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

const bootIDFile = "/proc/sys/kernel/random/boot_id"

// bootID returns the kernel's name for this boot or else, with the error, a random
// one. Taking a restart for a reboot costs only a second look at the node's proof.
func bootID(path string) (string, error) {
	content, err := os.ReadFile(path)
	id := strings.TrimSpace(string(content))
	switch {
	case err != nil:
		return rand.Text(), err
	case id == "":
		return rand.Text(), fmt.Errorf("%s is empty", path)
	}
	return id, nil
}
