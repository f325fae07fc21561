// Package sandbox is a stand-in for an AWS account. It speaks AWS's wire
// protocols to the real SDK, in the same process or over loopback.
//
// The services' Go methods assume that the world is held: call them, and read
// what they return, inside Do. The gateway's methods lock for themselves.
package sandbox

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/dynamodb"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecr"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/imds"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/sandbox/logs"
	"rollcall/internal/sandbox/pricing"
	"rollcall/internal/sandbox/s3"
	"rollcall/internal/sandbox/ssm"
	"rollcall/internal/sandbox/sts"
	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// The in-process transport dials nothing. These are loopback so that a client
// built without it cannot leave the machine.
const (
	apiURL = "http://127.0.0.1:1"
	// MetadataURL is where a HostConfig's HTTP client finds instance metadata.
	MetadataURL = "http://127.0.0.1:2"
	// AgentURL is where it finds the ECS agent.
	AgentURL = "http://127.0.0.1:3"
)

// Operator is the caller that Config signs as.
const Operator = "operator"

// Options tune a sandbox.
type Options struct {
	// Speed shortens AWS's own work. Zero means 1.
	Speed float64
	// Seed fixes ids and random choices.
	Seed uint64
}

// Sandbox is one account.
type Sandbox struct {
	*world.World
	*gateway.Gateway

	DynamoDB    *dynamodb.Service
	EC2         *ec2.Service
	AutoScaling *autoscaling.Service
	CloudWatch  *cloudwatch.Service
	CodeDeploy  *codedeploy.Service
	Batch       *batch.Service
	S3          *s3.Service
	Lambda      *lambda.Service
	ECR         *ecr.Service
	SSM         *ssm.Service
	ECS         *ecs.Service
	Logs        *logs.Service
	ELB         *elb.Service
	Metadata    *imds.Service
}

// New returns an empty account.
func New(o Options) *Sandbox {
	w := world.New(cmp.Or(o.Speed, 1), o.Seed)
	s := &Sandbox{World: w, DynamoDB: dynamodb.New(w), EC2: ec2.New(w)}
	s.AutoScaling = autoscaling.New(w, s.EC2)
	s.CloudWatch = cloudwatch.New(w)
	s.S3 = s3.New(w)
	s.S3.Endless = codedeploy.Bucket
	s.CodeDeploy = codedeploy.New(w, s.EC2, s.AutoScaling, s.CloudWatch, s.S3)
	s.Batch = batch.New(w)
	s.ECR, s.SSM = ecr.New(w), ssm.New(w)
	s.Lambda = lambda.New(w, s.S3, s.ECR)
	s.EC2.Parameter, s.Batch.TemplateAMI = s.SSM.Get, s.EC2.TemplateAMI
	s.Logs, s.ELB = logs.New(w), elb.New(w)
	s.ECS = ecs.New(w, s.EC2, s.AutoScaling, s.ECR, s.Logs)
	s.Metadata = imds.New(w, s.EC2, s.AutoScaling)
	s.Gateway = gateway.New(w, map[string]wire.Service{
		"dynamodb":             s.DynamoDB,
		"s3":                   s.S3,
		"lambda":               s.Lambda,
		"ecr":                  s.ECR,
		"ssm":                  s.SSM,
		"ec2":                  s.EC2,
		"autoscaling":          s.AutoScaling,
		"codedeploy":           s.CodeDeploy,
		"elasticloadbalancing": s.ELB,
		"ecs":                  s.Batch.Clusters(s.ECS),
		"monitoring":           s.CloudWatch,
		"logs":                 s.Logs,
		"batch":                s.Batch,
		"pricing":              pricing.New(),
		"sts":                  sts.New(),
	})
	return s
}

// Close stops the clock and discards delayed requests.
func (s *Sandbox) Close() {
	s.Gateway.Close()
	s.World.Close()
}

// Config is an operator's SDK configuration, on the in-process transport.
func (s *Sandbox) Config() aws.Config { return clientConfig(Operator, s.API()) }

// HostConfig is Config for a program on the given instance. Calls are signed as
// that instance, and a metadata client made from it reads that instance's metadata.
// Its HTTP client reaches the instance's ECS agent too, or is refused if none is up.
func (s *Sandbox) HostConfig(instanceID string) aws.Config {
	return clientConfig(instanceID, s.host(instanceID, ecs.NoAgent, ecs.AgentDown))
}

// HostHandler serves the AWS API and one instance's metadata and ECS agent, for
// a real process to reach over loopback. A shared listener cannot refuse a
// connection, so it answers 404 where there is no agent and hangs up for a dead one.
func (s *Sandbox) HostHandler(instanceID string) http.Handler {
	return s.host(instanceID, ecs.AgentDown)
}

// host routes an instance's requests. Its agent gives no reply in the silent states.
func (s *Sandbox) host(instanceID string, silent ...ecs.AgentState) gateway.Endpoint {
	api, metadata := s.API(), s.Local("imds", instanceID, s.Metadata)
	agent := s.Local("ecs-agent", instanceID, s.ECS.Agent())
	return func(ctx context.Context, r *wire.Request) (wire.Response, error) {
		if strings.HasPrefix(r.HTTP.URL.Path, "/latest/") {
			return metadata(ctx, r)
		}
		// Batch's paths start as the agent's do, but its calls are signed.
		if strings.HasPrefix(r.HTTP.URL.Path, "/v1/") && r.HTTP.Header.Get("Authorization") == "" {
			var state ecs.AgentState
			s.Do(func() { state = s.ECS.AgentState(instanceID) })
			if slices.Contains(silent, state) {
				return wire.Response{}, syscall.ECONNREFUSED
			}
			return agent(ctx, r)
		}
		return api(ctx, r)
	}
}

func clientConfig(caller string, to gateway.Endpoint) aws.Config {
	return aws.Config{
		Region:        world.Region,
		BaseEndpoint:  aws.String(apiURL),
		Credentials:   credentials.NewStaticCredentialsProvider(caller, "sandbox", ""),
		HTTPClient:    &http.Client{Transport: to},
		ConfigSources: []any{config.LoadOptions{EC2IMDSEndpoint: MetadataURL}},
	}
}
