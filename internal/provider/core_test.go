package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"rollcall/internal/sandbox"
	"rollcall/internal/tests/rollouttest"
)

// core plays Terraform's part of the protocol, in virtual time. The real one is in `make interop`.
type core struct {
	*testing.T
	*sandbox.Sandbox
	server  tfprotov6.ProviderServer
	schemas *tfprotov6.GetProviderSchemaResponse
	cli     rollouttest.Operator
}

// block is a block's arguments. A value of unknown is not known until the apply.
type block map[string]any

const unknown = "(unknown)"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func inSandbox(t *testing.T, story func(core)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sb := rollouttest.Sandbox(t)
		c := core{T: t, Sandbox: sb, cli: rollouttest.Operator{T: t, AWS: sb.Config()}}
		c.server = providerserver.NewProtocol6(New(Environment{
			Getenv:  func(name string) string { return map[string]string{"ROLLCALL_SETTLE_SCALE": "0.125"}[name] },
			LoadAWS: func(context.Context, string, string) (aws.Config, error) { return sb.Config(), nil },
		}))()
		c.schemas = must(c.server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{}))
		c.expect(c.configure(block{}))
		story(c)
	})
}

func value(schema *tfprotov6.Schema, b block) tftypes.Value {
	raw := must(tfprotov6.DynamicValue{JSON: must(json.Marshal(b))}.Unmarshal(schema.ValueType()))
	return must(tftypes.Transform(raw, func(_ *tftypes.AttributePath, v tftypes.Value) (tftypes.Value, error) {
		if v.Equal(tftypes.NewValue(tftypes.String, unknown)) {
			return tftypes.NewValue(tftypes.String, tftypes.UnknownValue), nil
		}
		return v, nil
	}))
}

func wire(v tftypes.Value) *tfprotov6.DynamicValue {
	return new(must(tfprotov6.NewDynamicValue(v.Type(), v)))
}

func fields(v tftypes.Value) (all map[string]tftypes.Value) {
	if err := v.As(&all); err != nil {
		panic(err)
	}
	return maps.Clone(all)
}

func words(diagnostics []*tfprotov6.Diagnostic) (said string) {
	for _, d := range diagnostics {
		said += fmt.Sprintf("%s %s: %s: %s\n", d.Severity, d.Attribute, d.Summary, d.Detail)
	}
	return said
}

// expect requires each phrase, and no error unless a phrase is ERROR.
func (c core) expect(said string, phrases ...string) {
	c.Helper()
	if strings.Contains(said, "ERROR") && !slices.Contains(phrases, "ERROR") {
		c.Fatal(said)
	}
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			c.Fatalf("want %q in:\n%s", phrase, said)
		}
	}
}

func (c core) configure(b block) string {
	config := wire(value(c.schemas.Provider, b))
	checked := must(c.server.ValidateProviderConfig(c.Context(), &tfprotov6.ValidateProviderConfigRequest{Config: config}))
	if len(checked.Diagnostics) > 0 {
		return words(checked.Diagnostics)
	}
	return words(must(c.server.ConfigureProvider(c.Context(), &tfprotov6.ConfigureProviderRequest{Config: config})).Diagnostics)
}

// instance is one resource, with its configuration and its state.
type instance struct {
	core
	kind   string
	schema *tfprotov6.Schema
	config block
	// unknown, if set, is an argument that is wholly unknown.
	unknown string
	state   tftypes.Value
	private []byte
	// planned is the last plan.
	planned tftypes.Value
}

func (c core) resource(kind string, config block) *instance {
	schema := c.schemas.ResourceSchemas["rollcall_"+kind]
	return &instance{core: c, kind: "rollcall_" + kind, schema: schema, config: config, state: tftypes.NewValue(schema.ValueType(), nil)}
}

func (i *instance) value() tftypes.Value {
	all := fields(value(i.schema, i.config))
	if i.unknown != "" {
		all[i.unknown] = tftypes.NewValue(all[i.unknown].Type(), tftypes.UnknownValue)
	}
	return tftypes.NewValue(i.schema.ValueType(), all)
}

func (i *instance) read(v *tfprotov6.DynamicValue) tftypes.Value {
	return must(v.Unmarshal(i.schema.ValueType()))
}

func (i *instance) attribute(name string) (s string) {
	if err := fields(i.state)[name].As(&s); err != nil {
		i.Fatal(err)
	}
	return s
}

// plan validates, refreshes and plans. It says "no changes" if there are none.
func (i *instance) plan() (said string) {
	said = words(must(i.server.ValidateResourceConfig(i.Context(), &tfprotov6.ValidateResourceConfigRequest{
		TypeName: i.kind, Config: wire(i.value()),
	})).Diagnostics)
	if said != "" {
		return said
	}
	if !i.state.IsNull() {
		read := must(i.server.ReadResource(i.Context(), &tfprotov6.ReadResourceRequest{
			TypeName: i.kind, CurrentState: wire(i.state), Private: i.private,
		}))
		said, i.state, i.private = words(read.Diagnostics), i.read(read.NewState), read.Private
	}
	planned := i.planAgain()
	said += words(planned.Diagnostics)
	if planned.PlannedState != nil {
		i.planned = i.read(planned.PlannedState)
	}
	if len(planned.RequiresReplace) > 0 {
		i.Error("it requires replacement")
	}
	if i.planned.Equal(i.state) {
		said += "no changes"
	}
	return said
}

func (i *instance) planAgain() *tfprotov6.PlanResourceChangeResponse {
	config := i.value()
	proposed := fields(config)
	for _, a := range i.schema.Block.Attributes {
		if a.Computed && proposed[a.Name].IsNull() && !i.state.IsNull() {
			proposed[a.Name] = fields(i.state)[a.Name]
		}
	}
	return must(i.server.PlanResourceChange(i.Context(), &tfprotov6.PlanResourceChangeRequest{
		TypeName: i.kind, Config: wire(config), PriorState: wire(i.state), PriorPrivate: i.private,
		ProposedNewState: wire(tftypes.NewValue(config.Type(), proposed)),
	}))
}

// applyPlan holds the provider to its plan, as Terraform does, and to leaving the state alone on a failure.
func (i *instance) applyPlan(ctx context.Context) string {
	if i.planned.Equal(i.state) {
		return "no changes"
	}
	final := i.planAgain()
	i.keepsTo(i.read(final.PlannedState))
	applied := must(i.server.ApplyResourceChange(ctx, &tfprotov6.ApplyResourceChangeRequest{
		TypeName: i.kind, Config: wire(i.value()), PriorState: wire(i.state),
		PlannedState: final.PlannedState, PlannedPrivate: final.PlannedPrivate,
	}))
	said, next := words(applied.Diagnostics), i.read(applied.NewState)
	if !strings.Contains(said, "ERROR") {
		i.keepsTo(next)
	} else if !next.Equal(i.state) {
		i.Errorf("a failure has changed the state:\n%s", said)
	}
	i.state, i.private = next, applied.Private
	return said
}

func (i *instance) keepsTo(later tftypes.Value) {
	for name, planned := range fields(i.planned) {
		if got := fields(later)[name]; planned.IsFullyKnown() && !planned.Equal(got) {
			i.Errorf("%s was planned as %s, and is %s", name, planned, got)
		}
	}
}

func (i *instance) apply() string {
	said := i.plan()
	if strings.Contains(said, "ERROR") {
		return said
	}
	return said + i.applyPlan(i.Context())
}

// converges applies, and requires the next plan to be empty.
func (i *instance) converges(phrases ...string) {
	i.Helper()
	i.expect(i.apply(), phrases...)
	i.expect(i.plan(), "no changes")
}

// interrupt stops an apply as Ctrl-C does, a while after the first call of an operation.
func (i *instance) interrupt(operation string, after time.Duration) {
	i.Helper()
	ctx, cancel := context.WithCancel(i.Context())
	defer cancel()
	rollouttest.After(i.Sandbox, operation, func() { time.AfterFunc(after, cancel) })
	i.expect(i.plan()+i.applyPlan(ctx), "ERROR", "is interrupted", "Next: apply again")
}

func (i *instance) destroy() string {
	none := wire(tftypes.NewValue(i.schema.ValueType(), nil))
	return words(must(i.server.ApplyResourceChange(i.Context(), &tfprotov6.ApplyResourceChangeRequest{
		TypeName: i.kind, Config: none, PriorState: wire(i.state), PlannedState: none, PlannedPrivate: i.private,
	})).Diagnostics)
}

func (i *instance) importAs(id string) string {
	imported := must(i.server.ImportResourceState(i.Context(), &tfprotov6.ImportResourceStateRequest{TypeName: i.kind, ID: id}))
	if len(imported.Diagnostics) == 0 {
		i.state, i.private = i.read(imported.ImportedResources[0].State), imported.ImportedResources[0].Private
	}
	return words(imported.Diagnostics)
}
