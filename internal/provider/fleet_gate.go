package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/advice"
	"rollcall/internal/inspect/gate"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

const defaultGateTimeout = 15 * time.Minute

type fleetGate struct {
	ScalingGroup    types.String `tfsdk:"scaling_group"`
	AllowNoRevision types.Bool   `tfsdk:"allow_no_revision"`
	AllowEmpty      types.Bool   `tfsdk:"allow_empty"`
	Timeout         types.String `tfsdk:"timeout"`
	Ready           types.Int64  `tfsdk:"ready_instances"`
}

// gateResource only waits, so it has no rollout and no journal.
type gateResource struct{ base }

func newFleetGate() resource.Resource {
	return &gateResource{base{name: "fleet_gate", schema: schema.Schema{
		Description: "Holds the apply until an Auto Scaling group is in service and has its code, so that the group which it replaces " +
			"is destroyed only then. Import it by the group's name.",
		Attributes: map[string]schema.Attribute{
			"scaling_group": schema.StringAttribute{
				Required: true, Validators: []validator.String{stringvalidator.UTF8LengthBetween(1, 255)},
				Description: "The group's `name` attribute. The gate waits whenever it changes.",
			},
			"allow_no_revision": flag("Whether a group passes while nothing has been released. By default only the gate's first group does."),
			"allow_empty":       flag("Whether a group passes with a desired capacity of 0."),
			"timeout": schema.StringAttribute{
				Optional: true, Validators: isDuration,
				Description: "Allow for a boot, the roll call and an install on every host. By default `15m`.",
			},
			"ready_instances": schema.Int64Attribute{Computed: true, Description: "How many were ready when it passed."},
		},
	}}}
}

// Read changes nothing: a gate that has passed stays passed.
func (*gateResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

// ModifyPlan has a gate that failed wait again, even if the configuration has gone back to the old group.
func (*gateResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if !req.Plan.Raw.IsNull() && recall(ctx, req.Private, &resp.Diagnostics).Unproven != "" {
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("ready_instances"), types.Int64Unknown())...)
	}
}

func (r *gateResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m fleetGate
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); !resp.Diagnostics.HasError() && r.passes(ctx, &m, true, &resp.Diagnostics) {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *gateResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, prior fleetGate
	diags := &resp.Diagnostics
	diags.Append(req.Plan.Get(ctx, &m)...)
	diags.Append(req.State.Get(ctx, &prior)...)
	switch proven := m.ScalingGroup.Equal(prior.ScalingGroup) && recall(ctx, req.Private, diags).Unproven == ""; {
	case diags.HasError():
		return
	case proven:
		m.Ready = prior.Ready
	case !r.passes(ctx, &m, false, diags):
		memory{Unproven: m.ScalingGroup.ValueString()}.keep(ctx, resp.Private, diags)
		return
	}
	memory{}.keep(ctx, resp.Private, diags)
	diags.Append(resp.State.Set(ctx, m)...)
}

// passes lets only a first group through with no code by default. A later one would take the place of one that serves.
func (r *gateResource) passes(ctx context.Context, m *fleetGate, first bool, diags *diag.Diagnostics) bool {
	opts := r.account.options
	cfg := cloud.WithTimeout(opts.AWS, cloud.CallTimeout)
	table, group := store.Open(cfg, opts.Table), m.ScalingGroup.ValueString()
	d, err := gate.Gate{
		AWS: cfg, Table: table, Adviser: advice.New(cfg, table, r.account.profile), Poll: opts.Poll,
		Timeout: cmp.Or(duration(m.Timeout), defaultGateTimeout), Progress: func(gate.Decision) {}, Retrying: func(error) {},
	}.Wait(ctx, gate.Request{
		ScalingGroup: group, AllowEmpty: m.AllowEmpty.ValueBool(), Naming: attributes,
		AllowNoRevision: m.AllowNoRevision.ValueBool() || m.AllowNoRevision.IsNull() && first,
	})
	if err == nil && d.Outcome == gate.Passed {
		m.Ready = types.Int64Value(int64(d.Ready))
		return true
	}
	if err != nil {
		d.Reason = explain(err)
	}
	diags.AddError("The Auto Scaling group "+text.Line(group)+" is not ready", whyNotReady(d))
	return false
}

// whyNotReady indents each command and log, so that Terraform does not wrap it.
func whyNotReady(d gate.Decision) string {
	var held, left []string
	var logs gateLogs
	for _, m := range d.Members {
		if !m.Passes {
			held = append(held, fmt.Sprintf("%s is %s (%s)", m.ID, m.State, m.Reason))
			logs.add(m.ID, m.NodeStatus)
		}
	}
	for _, a := range slices.Backward(d.Abandoned) {
		left = append(left, fmt.Sprintf("%s has left (%s)", a.ID, a.Reason))
		logs.add(a.ID, a.NodeStatus)
	}
	words := lines("Why: "+d.Reason, text.Some(held, 5), text.Some(left, 3)) + logs.words
	words += "\n\n" + lines("Serving now: any group that this one replaces, which is kept until a gate has passed")
	for _, a := range d.Advice {
		words += "\n\n" + lines(a.Problem, "First "+a.Fix) + "\n  " + text.Line(a.Command)
	}
	return words + "\n\n" + lines("Next: "+cmp.Or(d.Next, "fix the cause")+", and apply again. "+usage.Status+" has more about each instance")
}

// gateLogs shows the end of one log for each way in which hosts have failed.
type gateLogs struct {
	shown []string
	words string
}

func (l *gateLogs) add(instance string, s roster.NodeStatus) {
	const mostLogs, mostLines = 3, 20
	title, log := "The output of the ready check", s.CheckOutput
	if log == "" {
		title, log = "The log of "+cmp.Or(s.Failure.Script, s.Failure.Deployment), s.Failure.LogTail
	}
	kind := title + string(s.State)
	if log == "" || slices.Contains(l.shown, kind) || len(l.shown) == mostLogs {
		return
	}
	l.shown = append(l.shown, kind)
	logged := slices.Collect(strings.Lines(log))
	l.words += quoteLog(journal.Excerpt{Title: title + " on " + instance, Lines: logged[max(0, len(logged)-mostLines):]})
}

// Delete refuses after a failure, since Terraform would go on to destroy the group that still serves.
func (*gateResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	if group := recall(ctx, req.Private, &resp.Diagnostics).Unproven; group != "" {
		resp.Diagnostics.AddError("The gate has not passed", lines(
			"The Auto Scaling group "+group+" never became ready. Without the gate, Terraform would destroy the group that still serves",
			"Next: apply until the gate passes", forget))
	}
}

func (*gateResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("scaling_group"), req, resp)
}
