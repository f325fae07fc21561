package provider

import (
	"context"
	"time"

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
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/kinds"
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
	BatchSize       types.Int64  `tfsdk:"batch_size"`
}

func newECSDeployment() resource.Resource {
	return &declared[ecsDeployment, *ecsDeployment]{
		version: []string{"cluster", "service", "task_definition"},
		retry:   "push another image or change task_definition; to try this one again, change triggers",
		fromID:  idParts("cluster", "service"), idForm: "CLUSTER/SERVICE",
		base: base{name: "ecs_deployment", schema: schema.Schema{
			Description: "Keeps an ECS service on a revision, and on the digests that its tags name. " +
				"The service must have `ignore_changes = [task_definition]`. Import it as `CLUSTER/SERVICE`.",
			Attributes: withWatched("How long each wait may take, beyond the service's own. By default `20m`.", map[string]schema.Attribute{
				"cluster":         required("The cluster's name or ARN."),
				"service":         required("The service's name or ARN."),
				"task_definition": required("The revision to run, by its ARN or as `FAMILY:REVISION`. A family alone means its newest."),
				"follow_tags": schema.BoolAttribute{
					Optional: true, Computed: true, Default: booldefault.StaticBool(true),
					Description: "Whether a plan looks for tags that have moved. By default it does.",
				},
				"triggers": triggers("Any change makes a rollout, even of a version that has failed or was rolled back."),
				"digests": schema.MapAttribute{
					Computed: true, ElementType: types.StringType,
					Description: "The digest that each container runs. One whose registry cannot be read is left out.",
				},
				"running_task_definition": computed("The ARN of the revision that serves, which is usually a copy with pinned images."),
			}),
			Blocks: map[string]schema.Block{"fresh_hosts": schema.SingleNestedBlock{
				Description: "Ships each revision onto new hosts, and retires the old ones.",
				Attributes: map[string]schema.Attribute{
					"launch_template_version": optional("The version that the Auto Scaling group launches. A change replaces the hosts."),
					"raise_max":               flag("Allows the group's maximum to be raised during a rollout."),
					"move_others":             flag("Allows old hosts that also run other tasks."),
					"batch_size": schema.Int64Attribute{
						Optional: true, Validators: []validator.Int64{int64validator.AtLeast(1)},
						Description: "Replaces outdated hosts this many at a time. A new revision is then deployed in place, before them.",
					},
				},
			}},
		}},
	}
}

func (m *ecsDeployment) Declare(prior *ecsDeployment) (rollout.Goal, time.Duration) {
	g := &kinds.ServiceGoal{Service: ecsservice.Name{Cluster: name(m.Cluster), Service: name(m.Service)}, Timeout: duration(m.Timeout)}
	if m.Cluster.IsUnknown() { // the service's ARN cannot be held against it yet
		g.Service.Service = cloud.LastPart(g.Service.Service)
	}
	g.Definition, g.KeepTags = name(m.TaskDefinition), m.FollowTags.Equal(types.BoolValue(false)) && m == prior
	if m != prior && !m.Digests.IsUnknown() && !m.Digests.IsNull() {
		g.Reviewed = ecssteps.Digests{}
		for container, digest := range m.Digests.Elements() {
			g.Reviewed[container] = name(digest.(types.String))
		}
	}
	if !m.FreshHosts.IsNull() {
		var f freshHosts
		m.FreshHosts.As(context.Background(), &f, basetypes.ObjectAsOptions{UnhandledUnknownAsEmpty: true})
		g.FreshHosts = &ecsreplace.Request{
			TemplateVersion: f.TemplateVersion.ValueString(), BatchSize: int(f.BatchSize.ValueInt64()),
			RaiseMax: f.RaiseMax.ValueBool(), MoveOthers: f.MoveOthers.ValueBool(),
		}
	}
	return g, g.Timeout
}

func (m *ecsDeployment) Results(goal rollout.Goal, a rollout.Assessment, remembered *memory) {
	g := goal.(*kinds.ServiceGoal)
	m.record(a)
	if m.TaskDefinition.IsNull() { // it has just been imported
		m.TaskDefinition, m.FollowTags = types.StringValue(g.Seen.Definition), types.BoolValue(true)
	}
	m.Running = types.StringValue(g.Seen.Running)
	if g.Reviewed == nil {
		m.Digests = digestsValue(g.Seen.Runs)
	}
	remembered.Digests = g.Seen.Wanted
	if a.Refusal() != "" {
		remembered.Digests = g.Seen.Runs
	}
}

func (m *ecsDeployment) Expect(prior *ecsDeployment, remembered *memory) {
	m.RolloutID, m.Running, m.Digests = types.StringUnknown(), types.StringUnknown(), types.MapUnknown(types.StringType)
	switch {
	case remembered == nil:
	case m.FollowTags.Equal(prior.FollowTags):
		m.Digests = digestsValue(remembered.Digests)
	case m.FollowTags.Equal(types.BoolValue(false)):
		m.Digests = prior.Digests
	}
}

func digestsValue(digests ecssteps.Digests) types.Map {
	elements := map[string]attr.Value{}
	for container, digest := range digests {
		elements[container] = types.StringValue(digest)
	}
	return types.MapValueMust(types.StringType, elements)
}
