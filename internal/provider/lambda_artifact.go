package provider

import (
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/lambdarelease"
)

type lambdaArtifact struct {
	Bucket   types.String `tfsdk:"bucket"`
	Function types.String `tfsdk:"function"`
	Source   types.String `tfsdk:"source"`
	Label    types.String `tfsdk:"label"`
	Exclude  types.List   `tfsdk:"exclude"`
	Key      types.String `tfsdk:"key"`
	SHA256   types.String `tfsdk:"sha256"`
}

func newLambdaArtifact() resource.Resource {
	return &declared[lambdaArtifact, *lambdaArtifact]{
		version: []string{"bucket", "function", "source", "label", "exclude"},
		fromID:  idParts("bucket", "function", "label"), idForm: "BUCKET/FUNCTION/LABEL",
		base: base{name: "lambda_artifact", schema: schema.Schema{
			Description: "Keeps a zip in S3 under its hash, and never overwrites or deletes one. " +
				"The function need not exist yet. Import it as `BUCKET/FUNCTION/LABEL`.",
			Attributes: map[string]schema.Attribute{
				"bucket":   required("A bucket in the function's region."),
				"function": required("The function's name. Write it as text, since the function comes after this resource."),
				"source":   optional("A folder, a file, a `.zip` or `.jar`, or an `s3://` URL. Unless it is unknown, it must exist at plan time."),
				"label":    optional("A name for this code, which can never name other code. With no `source`, it selects the zip that has it."),
				"exclude": schema.ListAttribute{
					Optional: true, ElementType: types.StringType, Validators: []validator.List{listvalidator.NoNullValues()},
					Description: "Patterns of what to leave out of a folder.",
				},
				"key":    computed("The zip's key in the bucket."),
				"sha256": computed("The zip's hash, in hex."),
			},
		}},
	}
}

func (m *lambdaArtifact) Declare(prior *lambdaArtifact) (rollout.Goal, time.Duration) {
	g := &lambdarelease.Kept{
		Function: name(m.Function), Bucket: name(m.Bucket), Source: name(m.Source), Label: name(m.Label), Exclude: names(m.Exclude.Elements()),
	}
	if m != prior {
		g.Reviewed = m.Key.ValueString()
	}
	return g, 0
}

func (*lambdaArtifact) Safeguards() (none journal.Safeguards) { return none }

func (m *lambdaArtifact) Results(goal rollout.Goal, _ rollout.Assessment, remembered *memory) {
	// A refresh leaves the key alone, so that the plan shows the old one beside the new.
	remembered.Key = goal.(*lambdarelease.Kept).Code.Key
	if m.Key.ValueString() == "" {
		m.setKey(remembered.Key)
	}
	remembered.Pending = remembered.Pending || m.Key.ValueString() != remembered.Key
}

func (m *lambdaArtifact) Expect(_ *lambdaArtifact, remembered *memory) {
	m.Key, m.SHA256 = types.StringUnknown(), types.StringUnknown()
	if remembered != nil {
		m.setKey(remembered.Key)
	}
}

func (m *lambdaArtifact) setKey(key string) {
	m.Key, m.SHA256 = types.StringValue(key), types.StringValue(strings.TrimSuffix(cloud.LastPart(key), ".zip"))
}
