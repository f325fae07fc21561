package provider

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/cloud/awslambda"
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
	Image    types.String `tfsdk:"image"`
	Keep     types.Int64  `tfsdk:"keep_versions"`
	Digest   types.String `tfsdk:"digest"`
	Smoke    types.String `tfsdk:"smoke_payload"`
	Shift    types.List   `tfsdk:"shift"`
	Triggers types.Map    `tfsdk:"triggers"`
	Version  types.String `tfsdk:"version"`
	Previous types.String `tfsdk:"previous_version"`
}

func newLambdaRelease() resource.Resource {
	return &declared[lambdaRelease, *lambdaRelease]{
		asks: []string{"function", "alias", "bucket", "key", "image", "triggers"},
		code: []string{"bucket", "key", "image"},
		bypassed: func(_, _ record.Version) string {
			return "If nobody did that by hand, the aws_lambda_alias likely lacks ignore_changes = [function_version, routing_config]. Add it"
		},
		base: base{name: "lambda_release", fromID: idParts("function", "alias"), idForm: "FUNCTION/ALIAS", schema: schema.Schema{
			Description: "Keeps an alias on a version that has a zip's or an image's code, and the function's present settings. " +
				"The function must ignore changes to its code, and the alias to its version and routing. Import it as `FUNCTION/ALIAS`.",
			Attributes: withWatched("How long each wait may take. By default `20m`.", map[string]schema.Attribute{
				"function": required("The function's name or ARN."),
				"alias":    required("The alias's name."),
				"bucket":   optional("The zip's bucket.", stringvalidator.AlsoRequires(path.MatchRoot("key"))),
				"key": optional("The zip's key. Give it and `bucket`, or `image`.",
					stringvalidator.AlsoRequires(path.MatchRoot("bucket")), stringvalidator.ExactlyOneOf(path.MatchRoot("image"))),
				"image":  optional("An image in ECR, for a container-image function. Each plan looks up what its tag names."),
				"digest": computed("The digest of the image that the alias serves."),
				"keep_versions": schema.Int64Attribute{
					Optional: true, Validators: []validator.Int64{int64validator.AtLeast(1)},
					Description: "Has each rollout delete the versions that rollcall has published and no alias uses, but for this many of the newest.",
				},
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
			KeepVersions: int(m.Keep.ValueInt64()),
		},
		Code: awslambda.Code{Artifact: s3artifact.Artifact{Bucket: name(m.Bucket), Key: name(m.Key)}, Image: m.Image.ValueString()},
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
	code := lambdarelease.CodeOf(a.Wanted)
	if m.Bucket, m.Key = orNull(code.Bucket), orNull(code.Key); m.Image.IsNull() { // it may have just been imported
		m.Image = orNull(code.Image)
	}
	m.Digest = digestOf(a.Serves)
	m.Version, m.Previous = orNull(a.Serves.Revision), orNull(a.Record.Last.Left.Revision)
}

func (m *lambdaRelease) Expect(version *record.Version) {
	m.RolloutID, m.Version, m.Previous = types.StringUnknown(), types.StringUnknown(), types.StringUnknown()
	switch {
	case m.Image.IsNull():
		m.Digest = types.StringNull()
	case version == nil:
		m.Digest = types.StringUnknown()
	default:
		m.Digest = digestOf(*version)
	}
}

// digestOf is null for a zip.
func digestOf(v record.Version) types.String {
	if hash := lambdarelease.CodeOf(v).Hash(); awslambda.IsDigest(hash) {
		return types.StringValue(hash)
	}
	return types.StringNull()
}
