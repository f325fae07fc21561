package provider

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/rollout/record"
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
		asks: []string{"function", "alias", "bucket", "key", "triggers"},
		code: []string{"bucket", "key"},
		bypassed: func(_, _ record.Version) string {
			return "If nobody did that by hand, the aws_lambda_alias likely lacks ignore_changes = [function_version, routing_config]. Add it"
		},
		base: base{name: "lambda_release", fromID: idParts("function", "alias"), idForm: "FUNCTION/ALIAS", schema: schema.Schema{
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
					"It lifts no rejection."),
				"version":          computed("The version that the alias points at."),
				"previous_version": computed("The version that it pointed at before its last rollout."),
			}),
		}},
	}
}

func (m *lambdaRelease) Request(*lambdaRelease) rollout.Request {
	r := lambdarelease.Serve{
		Options: lambdarelease.Options{
			Function: name(m.Function), Alias: name(m.Alias), Smoke: m.Smoke.ValueString(), Timeout: duration(m.Timeout),
		},
		Code: s3artifact.Artifact{Bucket: name(m.Bucket), Key: name(m.Key)},
	}
	for _, percent := range m.Shift.Elements() {
		if !percent.IsUnknown() {
			r.Shift = append(r.Shift, int(percent.(types.Int64).ValueInt64()))
		}
	}
	return r
}

func (m *lambdaRelease) Results(a rollout.Assessment) {
	m.noteRollout(a)
	zip := lambdarelease.ZipOf(a.Wanted)
	m.Bucket, m.Key = orNull(zip.Bucket), orNull(zip.Key)
	m.Version, m.Previous = orNull(a.Serves.Revision), orNull(a.Record.Last.Left.Revision)
}

func (m *lambdaRelease) Expect(*record.Version) {
	m.RolloutID, m.Version, m.Previous = types.StringUnknown(), types.StringUnknown(), types.StringUnknown()
}
