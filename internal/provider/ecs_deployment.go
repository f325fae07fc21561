package provider

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/objectvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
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
	"rollcall/internal/usage"
)

type ecsDeployment struct {
	watched
	Cluster        types.String `tfsdk:"cluster"`
	Service        types.String `tfsdk:"service"`
	TaskDefinition types.String `tfsdk:"task_definition"`
	FollowTags     types.Bool   `tfsdk:"follow_tags"`
	Triggers       types.Map    `tfsdk:"triggers"`
	FreshHosts     types.Object `tfsdk:"fresh_hosts"`
	Images         types.Map    `tfsdk:"images"`
	PreDeploy      types.Object `tfsdk:"pre_deploy"`
	ShowLogs       types.Bool   `tfsdk:"show_logs"`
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

type preDeploy struct {
	Command   types.String `tfsdk:"command"`
	Container types.String `tfsdk:"container"`
	Timeout   types.String `tfsdk:"timeout"`
}

func newECSDeployment() resource.Resource {
	return &declared[ecsDeployment, *ecsDeployment]{
		asks: []string{"cluster", "service", "task_definition", "images", "follow_tags", "fresh_hosts", "triggers"},
		bypassed: func(was, now record.Version) string {
			if was.Revision == now.Revision {
				return "If nobody did that by hand, the likely cause is force_new_deployment on the aws_ecs_service. Remove it"
			}
			return "If nobody did that by hand, the aws_ecs_service likely lacks ignore_changes = [task_definition]. Add it"
		},
		base: base{
			name: "ecs_deployment", fromID: idParts("cluster", "service"), idForm: "CLUSTER/SERVICE", schema: schema.Schema{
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
					"images": schema.MapAttribute{
						Optional: true, ElementType: types.StringType, Validators: []validator.Map{mapvalidator.NoNullValues()},
						Description: "Images to run in place of the revision's, by container. " +
							"A digest alone, as in another deployment's `digests`, is one of the repository that the container names.",
					},
					"show_logs": flag("Whether an error shows the end of a failed container's log. By default it does."),
					"digests": schema.MapAttribute{
						Computed: true, ElementType: types.StringType,
						Description: "The digest that each container runs. One that is not known is left out.",
					},
					"running_task_definition": computed("The ARN of the revision that serves, which is usually a copy with pinned images."),
				}),
				Blocks: map[string]schema.Block{"pre_deploy": schema.SingleNestedBlock{
					Description: "Runs one task of each new revision, which must pass before the service gets that. No plan runs it.",
					Attributes: map[string]schema.Attribute{
						"command":   optional("The command, which the block needs. It is split into words, and no shell is involved."),
						"container": optional("The container that runs it. By default the only essential one."),
						"timeout": schema.StringAttribute{
							Optional: true, Validators: isDuration,
							Description: "How long to wait for the task, before the rollout pauses and leaves it running. By default `timeout`.",
						},
					},
					Validators: []validator.Object{objectvalidator.AlsoRequires(path.MatchRelative().AtName("command"))},
				}, "fresh_hosts": schema.SingleNestedBlock{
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
			},
			names: usage.Naming{usage.Image: "images"},
		},
	}
}

func (m *ecsDeployment) Request(prior *ecsDeployment) rollout.Request {
	service, timeout := ecsservice.Name{Cluster: name(m.Cluster), Service: name(m.Service)}, duration(m.Timeout)
	if m.Cluster.IsUnknown() { // the service's ARN cannot be held against it yet
		service.Service = cloud.LastPart(service.Service)
	}
	revision, noLogs := m.revision(prior), isFalse(m.ShowLogs)
	if m.FreshHosts.IsNull() {
		return ecsdeploy.Deploy{Options: ecsdeploy.Options{Service: service, Timeout: timeout, NoLogs: noLogs}, Revision: revision}
	}
	var f freshHosts
	m.FreshHosts.As(context.Background(), &f, basetypes.ObjectAsOptions{UnhandledUnknownAsEmpty: true})
	return kinds.ECSOnFreshHosts(ecsreplace.Request{
		Service: service, Revision: revision, Timeout: timeout, NoLogs: noLogs,
		TemplateVersion: f.TemplateVersion.ValueString(), BatchSize: int(f.BatchSize.ValueInt64()),
		RaiseMax: f.RaiseMax.ValueBool(), MoveOthers: f.MoveOthers.ValueBool(), AllowOutage: names(f.AllowOutage.Elements()),
	})
}

func (m *ecsDeployment) revision(prior *ecsDeployment) ecssteps.Revision {
	asksAnew := prior == nil || !m.TaskDefinition.Equal(prior.TaskDefinition) || !m.Triggers.Equal(prior.Triggers)
	r := ecssteps.Revision{Definition: name(m.TaskDefinition), KeepTags: isFalse(m.FollowTags) && !asksAnew}
	given := m.Images.Elements()
	for _, container := range slices.Sorted(maps.Keys(given)) {
		r.Images = append(r.Images, container+"="+name(given[container].(types.String)))
	}
	if !m.PreDeploy.IsNull() {
		var p preDeploy
		m.PreDeploy.As(context.Background(), &p, basetypes.ObjectAsOptions{UnhandledUnknownAsEmpty: true})
		r.PreDeploy = ecssteps.PreDeploy{Command: name(p.Command), Container: name(p.Container), Timeout: duration(p.Timeout)}
	}
	return r
}

func isFalse(v types.Bool) bool { return v.Equal(types.BoolValue(false)) }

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
