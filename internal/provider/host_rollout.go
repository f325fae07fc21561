package provider

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostsreplace"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

type hostRollout struct {
	watched
	Group       types.String `tfsdk:"scaling_group"`
	Version     types.String `tfsdk:"launch_template_version"`
	BatchSize   types.Int64  `tfsdk:"batch_size"`
	RaiseMax    types.Bool   `tfsdk:"raise_max"`
	AllowOutage types.Set    `tfsdk:"allow_outage"`
	Triggers    types.Map    `tfsdk:"triggers"`
	Running     types.String `tfsdk:"running_version"`
	AMI         types.String `tfsdk:"ami"`
}

func newHostRollout() resource.Resource {
	return &declared[hostRollout, *hostRollout]{
		asks: []string{"scaling_group", "launch_template_version", "triggers"},
		base: base{
			name: "host_rollout", fromID: idParts("scaling_group"), idForm: "GROUP", schema: schema.Schema{
				Description: "Keeps every host of an Auto Scaling group on a version of its launch template. Import it as `GROUP`.",
				Attributes: withWatched("How long each wait may take, such as that for a batch to prove itself. By default `20m`.",
					map[string]schema.Attribute{
						"scaling_group":           required("The group's name. Its own resource must ignore changes to the template's version."),
						"launch_template_version": required("The version to ship, which is usually the template's `latest_version`."),
						"batch_size": schema.Int64Attribute{
							Optional: true, Validators: []validator.Int64{int64validator.AtLeast(1)},
							Description: "How many hosts to replace at a time. By default, a fifth of the group.",
						},
						"raise_max":       flag("Allows the group's maximum to be raised during a rollout."),
						"allow_outage":    allowOutage,
						"triggers":        triggers("Any change replaces every host. It lifts no rejection."),
						"running_version": computed("The version that the hosts have. If any is outdated, it is that one's."),
						"ami":             computed("The AMI of those hosts."),
					}),
			},
			names: usage.Naming{usage.RaiseMax: "raise_max", usage.BatchSize: "batch_size", usage.AllowOutage: "allow_outage"},
		},
	}
}

func (m *hostRollout) Request(*hostRollout) rollout.Request {
	return hostsreplace.Replace{Version: m.Version.ValueString(), Options: hostsreplace.Options{
		Group: name(m.Group), BatchSize: int(m.BatchSize.ValueInt64()), RaiseMax: m.RaiseMax.ValueBool(),
		AllowOutage: names(m.AllowOutage.Elements()), Timeout: duration(m.Timeout),
	}}
}

func (m *hostRollout) Results(a rollout.Assessment) {
	m.noteRollout(a)
	m.Running, m.AMI = hostsOf(a.Serves)
	if m.Version.IsNull() { // it has just been imported
		m.Version, _ = hostsOf(a.Wanted)
	}
}

func (m *hostRollout) Expect(version *record.Version) {
	m.RolloutID, m.Running, m.AMI = types.StringUnknown(), types.StringUnknown(), types.StringUnknown()
	if version != nil {
		m.Running, m.AMI = hostsOf(*version)
	}
}

func hostsOf(v record.Version) (version, ami types.String) {
	number, image := hostsreplace.VersionOf(v)
	return orNull(number), orNull(image)
}
