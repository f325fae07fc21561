package provider

import (
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
)

type lambdaRelease struct {
	watched
	Function types.String `tfsdk:"function"`
	Alias    types.String `tfsdk:"alias"`
	Bucket   types.String `tfsdk:"bucket"`
	Key      types.String `tfsdk:"key"`
	Smoke    types.String `tfsdk:"smoke_payload"`
	Shift    types.List   `tfsdk:"shift"`
	Triggers types.Map    `tfsdk:"triggers"`
	Version  types.String `tfsdk:"version"`
	Previous types.String `tfsdk:"previous_version"`
}

func newLambdaRelease() resource.Resource {
	return &declared[lambdaRelease, *lambdaRelease]{
		version: []string{"function", "alias", "bucket", "key"},
		retry:   "release other code; to try this again, change triggers",
		fromID:  idParts("function", "alias"), idForm: "FUNCTION/ALIAS",
		base: base{name: "lambda_release", schema: schema.Schema{
			Description: "Keeps an alias on a version that has a zip's code and the function's present settings. " +
				"The function must ignore changes to its code, and the alias to its version and routing. Import it as `FUNCTION/ALIAS`.",
			Attributes: withWatched("How long each wait may take. By default `20m`.", map[string]schema.Attribute{
				"function":      required("The function's name or ARN."),
				"alias":         required("The alias's name."),
				"bucket":        required("The zip's bucket."),
				"key":           required("The zip's key."),
				"smoke_payload": optional("JSON with which a new version is invoked once, before any caller gets it."),
				"shift": schema.ListAttribute{
					Optional: true, ElementType: types.Int64Type, Validators: []validator.List{listvalidator.NoNullValues()},
					Description: "Rising percentages of the calls that a new version gets in turn, baking at each.",
				},
				"triggers": triggers("Put the function's settings here, so that the apply which changes them also publishes them. " +
					"A change also allows a version that has failed or was rolled back."),
				"version":          computed("The version that the alias points at."),
				"previous_version": computed("The version that it pointed at before its last rollout."),
			}),
		}},
	}
}

func (m *lambdaRelease) Declare(*lambdaRelease) (rollout.Goal, time.Duration) {
	g := &lambdarelease.Served{
		Options: lambdarelease.Options{
			Function: name(m.Function), Alias: name(m.Alias), Smoke: m.Smoke.ValueString(), Timeout: duration(m.Timeout),
		},
		Code: s3artifact.Artifact{Bucket: name(m.Bucket), Key: name(m.Key)},
	}
	for _, percent := range m.Shift.Elements() {
		if !percent.IsUnknown() {
			g.Shift = append(g.Shift, int(percent.(types.Int64).ValueInt64()))
		}
	}
	return g, g.Timeout
}

func (m *lambdaRelease) Results(goal rollout.Goal, a rollout.Assessment, _ *memory) {
	g := goal.(*lambdarelease.Served)
	m.record(a)
	m.Bucket, m.Key, m.Version, m.Previous = orNull(g.Code.Bucket), orNull(g.Code.Key), orNull(g.Version), orNull(g.Previous)
}

func (m *lambdaRelease) Expect(*lambdaRelease, *memory) {
	m.RolloutID, m.Version, m.Previous = types.StringUnknown(), types.StringUnknown(), types.StringUnknown()
}
