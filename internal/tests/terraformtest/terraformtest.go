// Package terraformtest plays Terraform's side of the plugin protocol against the provider, in one process and so
// in virtual time. As in Terraform, each plan and each apply has a provider of its own. The real one is in `make interop`.
package terraformtest

import (
	"context"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"rollcall/internal/provider"
)

// Terraform is a working directory. A breach of the protocol by the provider fails its test.
type Terraform struct {
	T *testing.T
	// AWS is for the processes that a Resource's own methods start.
	AWS aws.Config
	// Provider is the provider's block, and Env its environment.
	Provider Block
	Env      map[string]string
}

// New shortens the provider's safety windows to suit the sandbox.
func New(t *testing.T, cfg aws.Config) *Terraform {
	return &Terraform{T: t, AWS: cfg, Provider: Block{}, Env: map[string]string{"ROLLCALL_SETTLE_SCALE": "0.125"}}
}

// Schemas are the provider's.
var Schemas = sync.OnceValue(func() *tfprotov6.GetProviderSchemaResponse {
	server := providerserver.NewProtocol6(provider.New(provider.Environment{}))()
	return must(server.GetProviderSchema(context.Background(), &tfprotov6.GetProviderSchemaRequest{}))
})

// Process is one run of the provider. It may serve several resources at once.
type Process struct {
	// Configured is what the provider said of its block. After an error, each plan and apply only repeats it.
	Configured Result

	ctx    context.Context
	server tfprotov6.ProviderServer
}

// StartPlan starts a provider as a plan does. Cancelling the context is one Ctrl-C.
func (tf *Terraform) StartPlan(ctx context.Context, cfg aws.Config) *Process {
	return tf.start(ctx, cfg, atPlan)
}

// StartApply is StartPlan for an apply, by when the provider's block is wholly known.
func (tf *Terraform) StartApply(ctx context.Context, cfg aws.Config) *Process {
	return tf.start(ctx, cfg, atApply)
}

// Configure returns what the provider says of a block.
func (tf *Terraform) Configure(b Block) Result {
	tf.Provider = b
	return tf.planner().Configured
}

func (tf *Terraform) planner() *Process { return tf.StartPlan(tf.T.Context(), tf.AWS) }
func (tf *Terraform) applier() *Process { return tf.StartApply(tf.T.Context(), tf.AWS) }

func (tf *Terraform) start(ctx context.Context, cfg aws.Config, when moment) *Process {
	p := &Process{ctx: ctx, server: providerserver.NewProtocol6(provider.New(provider.Environment{
		Getenv:  func(name string) string { return tf.Env[name] },
		LoadAWS: func(context.Context, string, string) (aws.Config, error) { return cfg, nil },
	}))()}
	config := wire(evaluate(Schemas().Provider.ValueType(), tf.Provider, when))
	p.Configured.add(must(p.server.ValidateProviderConfig(ctx, &tfprotov6.ValidateProviderConfigRequest{Config: config})).Diagnostics)
	if !p.Configured.Failed() {
		p.Configured.add(must(p.server.ConfigureProvider(ctx, &tfprotov6.ConfigureProviderRequest{Config: config})).Diagnostics)
	}
	return p
}

// must is for what only a mistake in a test or in this package can make fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
