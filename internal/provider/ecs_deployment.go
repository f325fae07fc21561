package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/rollout/record"
)

type ecsDeployment struct {
	watched
	Cluster        types.String `tfsdk:"cluster"`
	Service        types.String `tfsdk:"service"`
	TaskDefinition types.String `tfsdk:"task_definition"`
	FollowTags     types.Bool   `tfsdk:"follow_tags"`
	Triggers       types.Map    `tfsdk:"triggers"`
	FreshHosts     types.Object `tfsdk:"fresh_hosts"`
	Digests        types.Map    `tfsdk:"digests"`
	Running        types.String `tfsdk:"running_task_definition"`
}

type freshHosts struct {
	TemplateVersion types.String `tfsdk:"launch_template_version"`
	RaiseMax        types.Bool   `tfsdk:"raise_max"`
	MoveOthers      types.Bool   `tfsdk:"move_others"`
	AllowOutage     types.Set    `tfsdk:"allow_outage"`
	BatchSize       types.Int64  `tfsdk:"batch_size"`
}

func newECSDeployment() resource.Resource {
	return &declared[ecsDeployment, *ecsDeployment]{
		asks: []string{"cluster", "service", "task_definition", "follow_tags", "fresh_hosts", "triggers"},
		bypassed: func(was, now record.Version) string {
			if was.Revision == now.Revision {
				return "If nobody did that by hand, the likely cause is force_new_deployment on the aws_ecs_service. Remove it"
			}
			return "If nobody did that by hand, the aws_ecs_service likely lacks ignore_changes = [task_definition]. Add it"
		},
		base: base{name: "ecs_deployment", fromID: idParts("cluster", "service"), idForm: "CLUSTER/SERVICE", schema: schema.Schema{
			Description: "Keeps an ECS service on a revision, and on the digests that its tags name. " +
				"The service must have `ignore_changes = [task_definition]`. Import it as `CLUSTER/SERVICE`.",
			Attributes: withWatched("How long each wait may take, beyond the service's own. By default `20m`.", map[string]schema.Attribute{
				"cluster": required("The cluster's name or ARN."),
				"service": required("The service's name or ARN."),
				"task_definition": required("The revision to run, by its ARN or as `FAMILY:REVISION`. " +
					"A family alone means the newest that you have registered."),
				"follow_tags": schema.BoolAttribute{
					Optional: true, Computed: true, Default: booldefault.StaticBool(true),
					Description: "Whether a plan looks for tags that have moved. By default it does.",
				},
				"triggers": triggers("Any change makes a rollout. It lifts no rejection."),
				"digests": schema.MapAttribute{
					Computed: true, ElementType: types.StringType,
					Description: "The digest that each container runs. One that is not known is left out.",
				},
				"running_task_definition": computed("The ARN of the revision that serves, which is usually a copy with pinned images."),
			}),
			Blocks: map[string]schema.Block{"fresh_hosts": schema.SingleNestedBlock{
				Description: "Ships each revision onto new hosts, and retires the old ones.",
				Attributes: map[string]schema.Attribute{
					"launch_template_version": optional("The version that the Auto Scaling group launches. A change replaces the hosts."),
					"raise_max":               flag("Allows the group's maximum to be raised during a rollout."),
					"move_others":             flag("Allows old hosts that also run other tasks."),
					"allow_outage":            allowOutage,
					"batch_size": schema.Int64Attribute{
						Optional: true, Validators: []validator.Int64{int64validator.AtLeast(1)},
						Description: "Replaces outdated hosts this many at a time. A new revision is then deployed in place, before them.",
					},
				},
			}},
		}},
	}
}

func (m *ecsDeployment) Request(prior *ecsDeployment) rollout.Request {
	service, timeout := ecsservice.Name{Cluster: name(m.Cluster), Service: name(m.Service)}, duration(m.Timeout)
	if m.Cluster.IsUnknown() { // the service's ARN cannot be held against it yet
		service.Service = cloud.LastPart(service.Service)
	}
	asksAnew := prior == nil || !m.TaskDefinition.Equal(prior.TaskDefinition) || !m.Triggers.Equal(prior.Triggers)
	revision := ecssteps.Revision{Definition: name(m.TaskDefinition), KeepTags: m.FollowTags.Equal(types.BoolValue(false)) && !asksAnew}
	if m.FreshHosts.IsNull() {
		return ecsdeploy.Deploy{Options: ecsdeploy.Options{Service: service, Timeout: timeout}, Revision: revision}
	}
	var f freshHosts
	m.FreshHosts.As(context.Background(), &f, basetypes.ObjectAsOptions{UnhandledUnknownAsEmpty: true})
	return kinds.ECSOnFreshHosts(ecsreplace.Request{
		Service: service, Revision: revision, Timeout: timeout,
		TemplateVersion: f.TemplateVersion.ValueString(), BatchSize: int(f.BatchSize.ValueInt64()),
		RaiseMax: f.RaiseMax.ValueBool(), MoveOthers: f.MoveOthers.ValueBool(), AllowOutage: names(f.AllowOutage.Elements()),
	})
}

func (m *ecsDeployment) Results(a rollout.Assessment) {
	m.noteRollout(a)
	if m.TaskDefinition.IsNull() { // it has just been imported
		m.TaskDefinition, m.FollowTags = types.StringValue(a.Wanted.Revision), types.BoolValue(true)
	}
	m.Running, m.Digests = types.StringValue(a.Serves.Revision), digestsOf(a.Serves)
}

func (m *ecsDeployment) Expect(version *record.Version) {
	m.RolloutID, m.Running, m.Digests = types.StringUnknown(), types.StringUnknown(), types.MapUnknown(types.StringType)
	if version != nil {
		m.Digests = digestsOf(*version)
	}
}

func digestsOf(v record.Version) types.Map {
	elements := map[string]attr.Value{}
	for _, a := range v.Code {
		if a.Digest != "" {
			elements[a.Name] = types.StringValue(a.Digest)
		}
	}
	return types.MapValueMust(types.StringType, elements)
}
