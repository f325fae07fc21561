package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/rollout/record"
)

type codeDeployRelease struct {
	watched
	Application types.String `tfsdk:"application"`
	Group       types.String `tfsdk:"group"`
	Revision    types.String `tfsdk:"revision"`
	Triggers    types.Map    `tfsdk:"triggers"`
	Running     types.String `tfsdk:"running_revision"`
}

func newCodeDeployRelease() resource.Resource {
	return &declared[codeDeployRelease, *codeDeployRelease]{
		asks: []string{"application", "group", "revision", "triggers"},
		bypassed: func(_, _ record.Version) string {
			return "If nobody did that by hand, a pipeline likely still releases to this deployment group. Let only one of the two do so"
		},
		base: base{name: "codedeploy_release", fromID: idParts("application", "group"), idForm: "APPLICATION/GROUP", schema: schema.Schema{
			Description: "Keeps every instance of an in-place deployment group on a revision. Import it as `APPLICATION/GROUP`.",
			Attributes: withWatched("How long to wait for another deployment to end, or for the next instance to finish. By default `20m`.",
				map[string]schema.Attribute{
					"application": required("The CodeDeploy application's name."),
					"group":       required("The deployment group's name."),
					"revision": required("The `s3://BUCKET/KEY` of a `.zip`, `.tar`, `.tgz` or `.tar.gz`. " +
						"It may end in `?versionId=VERSION`."),
					"triggers":         triggers("Any change makes a release. It lifts no rejection."),
					"running_revision": computed("The revision that the group has, and that new instances get."),
				}),
		}},
	}
}

func (m *codeDeployRelease) Request(*codeDeployRelease) rollout.Request {
	r := codedeployrelease.Release{Revision: m.Revision.ValueString(), Any: m.Revision.IsNull() || m.Revision.IsUnknown()}
	r.Fleet, r.Timeout = roster.Fleet{Application: name(m.Application), Group: name(m.Group)}, duration(m.Timeout)
	return r
}

func (m *codeDeployRelease) Results(a rollout.Assessment) {
	m.noteRollout(a)
	if m.Running = orNull(codedeployrelease.RevisionOf(a.Serves)); m.Revision.IsNull() { // it has just been imported
		m.Revision = m.Running
	}
}

func (m *codeDeployRelease) Expect(*record.Version) {
	m.RolloutID, m.Running = types.StringUnknown(), types.StringUnknown()
}
