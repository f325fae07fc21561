package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/rollout/record"
)

type batchHandover struct {
	watched
	Environment    types.String `tfsdk:"environment"`
	Queues         types.Set    `tfsdk:"queues"`
	Canary         types.String `tfsdk:"canary_job_definition"`
	AllowFullQueue types.Bool   `tfsdk:"allow_full_queue"`
	Replaces       types.String `tfsdk:"replaces"`
	Previous       types.String `tfsdk:"previous_environment"`
}

func newBatchHandover() resource.Resource {
	return &declared[batchHandover, *batchHandover]{
		asks: []string{"environment", "queues", "replaces"},
		base: base{name: "batch_handover", fromID: handoverFromID, idForm: "QUEUE,QUEUE/ENVIRONMENT", schema: schema.Schema{
			Description: "Moves job queues to a compute environment that Terraform has just created, and waits for the old one's jobs. " +
				"The queues must take their environment from this resource. Import it as `QUEUE,QUEUE/ENVIRONMENT`.",
			Attributes: withWatched("A longer drain pauses the rollout, and a longer canary fails it. By default a drain has no limit, "+
				"and the canary `30m`.", map[string]schema.Attribute{
				"environment": required("The ARN of the environment that is to serve."),
				"queues": schema.SetAttribute{
					Required: true, ElementType: types.StringType,
					Validators:  []validator.Set{setvalidator.SizeAtLeast(1), setvalidator.NoNullValues()},
					Description: "The names of the queues that list it. Write them as text, since the queues come after this resource.",
				},
				"canary_job_definition": optional("A job definition that must succeed on a new environment before any queue uses it."),
				"allow_full_queue":      flag("Lets a queue that has three environments run on the other two during a drain."),
				"replaces": optional("The environment that serves before this resource exists, by name or ARN. " +
					"With `none`, the new one joins those that the queues have."),
				"previous_environment": computed("The environment that it last drained."),
			}),
		}},
	}
}

func handoverFromID(id string) (map[string]attr.Value, bool) {
	given, ok := idParts("queues", "environment")(id)
	if ok {
		queues := strings.Split(name(given["queues"].(types.String)), ",")
		given["queues"], _ = types.SetValueFrom(context.Background(), types.StringType, queues) // any strings will do
	}
	return given, ok
}

func (m *batchHandover) Request(prior *batchHandover) rollout.Request {
	h := batchreplace.Handover{
		Environment: name(m.Environment), Queues: names(m.Queues.Elements()), Canary: name(m.Canary),
		AllowFullQueue: m.AllowFullQueue.ValueBool(), Timeout: duration(m.Timeout), Joins: m.Replaces.ValueString() == "none",
	}
	switch {
	case prior != nil && cloud.LastPart(name(prior.Environment)) != cloud.LastPart(h.Environment):
		h.Replaces = name(prior.Environment)
	case prior == nil || !prior.Replaces.Equal(m.Replaces):
		h.Replaces, h.Adopts = name(m.Replaces), true
	}
	if m.Queues.IsUnknown() {
		h.Queues = []string{name(types.StringUnknown())}
	}
	return h
}

func (m *batchHandover) Results(a rollout.Assessment) {
	m.noteRollout(a)
	m.Previous = orNull(a.Record.Last.Left.Origin)
}

func (m *batchHandover) Expect(*record.Version) {
	m.RolloutID, m.Previous = types.StringUnknown(), types.StringUnknown()
}
