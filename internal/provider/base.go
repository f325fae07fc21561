package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// base is what all the resources share.
type base struct {
	name    string
	schema  schema.Schema
	account *account
	// fromID reads an import's id.
	fromID func(id string) (arguments map[string]attr.Value, ok bool)
	idForm string
	// names has the arguments that it calls otherwise than the rest do.
	names usage.Naming
}

func (b *base) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + b.name
}

func (b *base) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = b.schema
}

func (b *base) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	b.account, _ = req.ProviderData.(*account) // nil until the provider's settings are known
}

// forget is the advice for a destroy that is refused.
const forget = "To forget it regardless, run `terraform state rm` on it."

// refuseUnfinished is all that a destroy does. What the resource guards is destroyed next, so a rollout must not be half done.
func (b *base) refuseUnfinished(ctx context.Context, req rollout.Request, diags *diag.Diagnostics) {
	j, err := b.account.engine(ctx, call{}).Unfinished(ctx, req)
	_, noTable := errors.AsType[*store.MissingTableError](err) // the same destroy may have deleted it
	switch {
	case err != nil && !noTable:
		diags.AddError("rollcall cannot tell whether a rollout is unfinished", lines(explain(err), forget))
	case j != nil:
		diags.AddError("A rollout of "+j.Target+" has not ended", lines(
			fmt.Sprintf("Rollout %s is %s: %s", j.ID, j.Status, cmp.Or(j.Reason, "no reason is stored")),
			"Serving now: "+cmp.Or(j.Serves, "unknown"), "Next: "+j.NextMoves(), forget))
	}
}

func (b *base) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	given, ok := b.fromID(req.ID)
	if !ok {
		resp.Diagnostics.AddError("Invalid id", fmt.Sprintf("%q does not have the form %s.", req.ID, b.idForm))
	}
	for name, value := range given {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(name), value)...)
	}
	memory{Imported: true}.keep(ctx, resp.Private, &resp.Diagnostics)
}

// idParts reads an id such as CLUSTER/SERVICE into the named arguments. The last may hold slashes.
func idParts(names ...string) func(string) (map[string]attr.Value, bool) {
	return func(id string) (map[string]attr.Value, bool) {
		parts, given := strings.SplitN(id, "/", len(names)), map[string]attr.Value{}
		if len(parts) < len(names) || slices.Contains(parts, "") {
			return nil, false
		}
		for i, name := range names {
			given[name] = types.StringValue(parts[i])
		}
		return given, true
	}
}
