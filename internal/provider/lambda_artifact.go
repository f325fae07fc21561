package provider

import (
	"context"
	"errors"
	"strings"

	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
)

type lambdaArtifact struct {
	Bucket   types.String `tfsdk:"bucket"`
	Function types.String `tfsdk:"function"`
	Source   types.String `tfsdk:"source"`
	Label    types.String `tfsdk:"label"`
	Exclude  types.List   `tfsdk:"exclude"`
	SSE      types.String `tfsdk:"sse"`
	SSEKey   types.String `tfsdk:"sse_kms_key_id"`
	Key      types.String `tfsdk:"key"`
	SHA256   types.String `tfsdk:"sha256"`
}

// artifactResource ships nothing, so it has no release record to go by. Its plan reads the source itself:
// only that is right both for a source that is there already and for one that the same apply builds.
type artifactResource struct{ base }

var _ interface {
	resource.ResourceWithImportState
	resource.ResourceWithModifyPlan
	resource.ResourceWithValidateConfig
} = (*artifactResource)(nil)

func newLambdaArtifact() resource.Resource {
	return &artifactResource{base{
		name: "lambda_artifact", fromID: idParts("bucket", "function", "label"), idForm: "BUCKET/FUNCTION/LABEL", schema: schema.Schema{
			Description: "Keeps a zip in S3 under its hash, and never overwrites or deletes one. " +
				"The function need not exist yet. Import it as `BUCKET/FUNCTION/LABEL`.",
			Attributes: map[string]schema.Attribute{
				"bucket":   required("A bucket in the function's region."),
				"function": required("The function's name. Write it as text, since the function comes after this resource."),
				"source":   optional("A folder, a file, a `.zip` or `.jar`, or an `s3://` URL. Unless it is unknown, it must exist at plan time."),
				"label":    optional("A name for this code, which can never name other code. An earlier one selects the zip that has it."),
				"exclude": schema.ListAttribute{
					Optional: true, ElementType: types.StringType, Validators: []validator.List{listvalidator.NoNullValues()},
					Description: "Patterns of what to leave out of a folder.",
				},
				"sse":            optional("`AES256` or `aws:kms`, for a bucket whose policy demands it. A zip that is stored already stays as it is."),
				"sse_kms_key_id": optional("The KMS key to encrypt the zip with. It implies `aws:kms`."),
				"key":            computed("The zip's key in the bucket."),
				"sha256":         computed("The zip's hash, in hex."),
			},
		},
	}}
}

func (m *lambdaArtifact) request() lambdarelease.Keep {
	keep := lambdarelease.Keep{
		Function: name(m.Function), Bucket: name(m.Bucket), Source: name(m.Source), Label: name(m.Label), Exclude: names(m.Exclude.Elements()),
	}
	keep.Encryption = s3artifact.Encryption{Method: s3types.ServerSideEncryption(m.SSE.ValueString()), Key: name(m.SSEKey)}
	return keep
}

func (m *lambdaArtifact) setKey(a rollout.Assessment) {
	key := lambdarelease.CodeOf(a.Wanted).Key
	m.Key, m.SHA256 = types.StringValue(key), types.StringValue(strings.TrimSuffix(cloud.LastPart(key), ".zip"))
}

func (r *artifactResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m lambdaArtifact
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if _, err := m.request().Check(); err != nil {
		r.report(&resp.Diagnostics, "Invalid value", err)
	}
}

// Read only completes an import. It leaves the key alone, so that the plan shows the old one beside the new.
func (r *artifactResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m lambdaArtifact
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() || r.account == nil || !m.Key.IsNull() {
		return
	}
	a, err := r.account.assess(ctx, call{request: m.request()})
	if err != nil {
		r.report(&resp.Diagnostics, "rollcall cannot import this", err)
		return
	}
	m.setKey(a)
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

func (r *artifactResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var m lambdaArtifact
	diags := &resp.Diagnostics
	if req.Plan.Raw.IsNull() || r.account == nil {
		return
	}
	isNew, edited := req.State.Raw.IsNull(), !req.Plan.Raw.Equal(req.State.Raw)
	if isNew {
		r.account.requireTable(ctx, diags)
	}
	if diags.Append(req.Plan.Get(ctx, &m)...); diags.HasError() || !argumentsOf(r.schema, req.Plan.Raw).known() {
		return
	}
	a, err := r.account.assess(ctx, call{request: m.request()})
	// A destroy begins with a plan, which an error would end. So what it needs no longer is only warned of.
	isWrong := misuse(err, r.names) != "" && (isNew || (edited && !errors.Is(err, lambdarelease.ErrSource)))
	m.Key, m.SHA256 = types.StringUnknown(), types.StringUnknown()
	switch {
	case isWrong:
		r.report(diags, "Invalid value", err)
	case err != nil && !isNew:
		cannotTell(err).report(diags)
	}
	if a.Wanted.Code != nil && !isWrong { // even if the bucket is yet to be made
		m.setKey(a)
		warningsOf(a).report(diags)
	}
	diags.Append(resp.Plan.Set(ctx, m)...)
	if (err != nil || a.Pending()) && resp.Plan.Raw.Equal(req.State.Raw) { // Terraform applies only what shows as a change
		m.SHA256 = types.StringUnknown()
		diags.Append(resp.Plan.Set(ctx, m)...)
	}
}

func (r *artifactResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.apply(ctx, req.Plan, &resp.State, &resp.Diagnostics)
}

func (r *artifactResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.apply(ctx, req.Plan, &resp.State, &resp.Diagnostics)
}

func (r *artifactResource) apply(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, diags *diag.Diagnostics) {
	var m lambdaArtifact
	if diags.Append(plan.Get(ctx, &m)...); diags.HasError() {
		return
	}
	keep := m.request()
	keep.Reviewed = m.Key.ValueString()
	if a, done := r.account.apply(ctx, call{request: keep}, diags); done {
		m.setKey(a)
		diags.Append(state.Set(ctx, m)...)
	}
}

// Delete only forgets.
func (r *artifactResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m lambdaArtifact
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); !resp.Diagnostics.HasError() {
		r.refuseUnfinished(ctx, m.request(), &resp.Diagnostics)
	}
}
