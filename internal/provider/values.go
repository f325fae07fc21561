package provider

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/helpers/validatordiag"
	"github.com/hashicorp/terraform-plugin-framework/attr"

	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
)

// name stands a sound name in for one that is unknown, so that the other arguments can still be checked.
func name(v types.String) string {
	if v.IsUnknown() {
		return "unknown"
	}
	return v.ValueString()
}

// names is name for each element of a set or a list.
func names(elements []attr.Value) (all []string) {
	for _, e := range elements {
		all = append(all, name(e.(types.String)))
	}
	return all
}

// orNull is for a result that may be missing.
func orNull(s string) types.String {
	if s == "" {
		return types.StringNull()
	}
	return types.StringValue(s)
}

// duration is zero for a value that is null or unknown. isDuration has refused a malformed one.
func duration(v types.String) time.Duration {
	d, _ := time.ParseDuration(v.ValueString())
	return d
}

var isDuration = []validator.String{durationValidator{}}

type durationValidator struct{}

func (durationValidator) Description(context.Context) string {
	return `must be a duration that is not negative, such as "90s", "20m" or "2h"`
}

func (v durationValidator) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (v durationValidator) ValidateString(ctx context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	d, err := time.ParseDuration(req.ConfigValue.ValueString())
	if !req.ConfigValue.IsNull() && !req.ConfigValue.IsUnknown() && (err != nil || d < 0) {
		resp.Diagnostics.Append(validatordiag.InvalidAttributeValueDiagnostic(req.Path, v.Description(ctx), req.ConfigValue.String()))
	}
}

var notEmpty = stringvalidator.LengthAtLeast(1)

func required(description string) schema.StringAttribute {
	return schema.StringAttribute{Required: true, Description: description, Validators: []validator.String{notEmpty}}
}

func optional(description string, further ...validator.String) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, Description: description, Validators: append(further, notEmpty)}
}

func computed(description string) schema.StringAttribute {
	return schema.StringAttribute{Computed: true, Description: description}
}

func flag(description string) schema.BoolAttribute {
	return schema.BoolAttribute{Optional: true, Description: description}
}

func triggers(description string) schema.MapAttribute {
	return schema.MapAttribute{Optional: true, ElementType: types.StringType, Description: description}
}

var allowOutage = schema.SetAttribute{
	Optional: true, ElementType: types.StringType, Validators: []validator.Set{setvalidator.NoNullValues()},
	Description: "The ECS services whose last task a drain may stop before another runs.",
}

// watched is what the resources that move traffic share.
type watched struct {
	Timeout   types.String `tfsdk:"timeout"`
	Bake      types.String `tfsdk:"bake"`
	Alarms    types.Set    `tfsdk:"alarms"`
	Check     types.String `tfsdk:"check"`
	Approve   types.Bool   `tfsdk:"approve"`
	Retry     types.String `tfsdk:"retry"`
	RolloutID types.String `tfsdk:"rollout_id"`
}

func withWatched(timeout string, own map[string]schema.Attribute) map[string]schema.Attribute {
	maps.Copy(own, map[string]schema.Attribute{
		"timeout": schema.StringAttribute{Optional: true, Validators: isDuration, Description: timeout},
		"bake": schema.StringAttribute{
			Optional: true, Validators: isDuration,
			Description: "How long to watch it before committing to it, such as `10m`. By default, what its alarms need to evaluate.",
		},
		"alarms": schema.SetAttribute{
			Optional: true, ElementType: types.StringType, Validators: []validator.Set{setvalidator.NoNullValues()},
			Description: "CloudWatch alarms, by name or ARN. The rollout is undone if one rings.",
		},
		"check": schema.StringAttribute{
			Optional: true, Validators: []validator.String{matching(`\S`, "must be a command, since an empty one would always pass")},
			Description: "A shell command that must exit 0 before it commits. It runs where Terraform does.",
		},
		"approve": flag("Has the apply wait, for up to `timeout`, until someone runs `rollcall rollouts approve` or `abort`."),
		"retry": schema.StringAttribute{
			Optional:    true,
			Description: "The id of a rollout whose rejection is to be lifted, or several with commas between. Any other text lifts nothing.",
		},
		"rollout_id": computed("The target's last rollout that succeeded, if it has had one."),
	})
	return own
}

func (w *watched) Shared() *watched { return w }

func (w *watched) safeguards() journal.Safeguards {
	return journal.Safeguards{
		Bake: duration(w.Bake), BakeGiven: !w.Bake.IsNull(), Alarms: names(w.Alarms.Elements()), Approve: w.Approve.ValueBool(),
	}
}

func (w *watched) knownAlarms() []string {
	return names(slices.DeleteFunc(w.Alarms.Elements(), attr.Value.IsUnknown))
}

func (w *watched) retries() []string {
	return strings.Fields(strings.ReplaceAll(w.Retry.ValueString(), ",", " "))
}

// noteRollout keeps the id of a rollout that the table lacks, since nothing else tells of that loss.
func (w *watched) noteRollout(a rollout.Assessment) {
	w.RolloutID = orNull(cmp.Or(a.Forgotten, a.Record.Last.Rollout))
}
