package terraformtest

import (
	"bytes"
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
)

// Resource is one resource, with its configuration and its stored state. Its methods are Terraform's commands.
type Resource struct {
	Config Block

	tf     *Terraform
	kind   string
	schema *tfprotov6.Schema
	stored state
	// serial counts the changes to the stored state.
	serial int
}

type state struct {
	value   tftypes.Value
	private []byte
}

// Resource declares one of a kind such as "ecs_deployment".
func (tf *Terraform) Resource(kind string, config Block) *Resource {
	r := &Resource{Config: config, tf: tf, kind: "rollcall_" + kind, schema: Schemas().ResourceSchemas["rollcall_"+kind]}
	r.stored.value = r.null()
	return r
}

func (r *Resource) null() tftypes.Value { return tftypes.NewValue(r.schema.ValueType(), nil) }

func (r *Resource) decode(v *tfprotov6.DynamicValue) tftypes.Value {
	return must(v.Unmarshal(r.schema.ValueType()))
}

func (r *Resource) store(s state) {
	if !s.value.Equal(r.stored.value) || !bytes.Equal(s.private, r.stored.private) {
		r.stored = s
		r.serial++
	}
}

// Exists reports whether the state has it.
func (r *Resource) Exists() bool { return !r.stored.value.IsNull() }

// State is the stored state.
func (r *Resource) State() tftypes.Value { return r.stored.value }

// Attribute is a string in the stored state, such as "key" or "digests", "api". It is "" if that is null.
func (r *Resource) Attribute(path ...string) string {
	s, _ := lookUp(r.stored.value, path)
	return s
}

// Forget is `terraform state rm`.
func (r *Resource) Forget() { r.store(state{value: r.null()}) }

// Plan is `terraform plan -out`. It stores nothing.
func (r *Resource) Plan(flags ...Flag) *Plan { return r.tf.planner().Plan(r, flags...) }

// ApplyPlan is `terraform apply` of a saved plan.
func (r *Resource) ApplyPlan(plan *Plan) Result { return r.tf.applier().Apply(plan) }

// Apply is `terraform apply -auto-approve`.
func (r *Resource) Apply(flags ...Flag) Result {
	plan := r.Plan(flags...)
	if plan.Failed() {
		return plan.Result
	}
	return plan.Then(r.ApplyPlan(plan))
}

// Destroy is `terraform destroy`.
func (r *Resource) Destroy(flags ...Flag) Result { return r.Apply(append(flags, Destroy)...) }

// Import is `terraform import`.
func (r *Resource) Import(id string) Result { return r.tf.planner().Import(r, id) }

// Converges applies, and requires the phrases, and the next plan to be empty.
func (r *Resource) Converges(phrases ...string) {
	r.tf.T.Helper()
	r.tf.Expect(r.Apply(), phrases...)
	r.tf.Expect(r.Plan(), "no changes")
}

// Interrupt applies, and stops that as Ctrl-C does, a while after the first call of an operation.
func (r *Resource) Interrupt(sb *sandbox.Sandbox, operation string, after time.Duration) Result {
	ctx, cancel := context.WithCancel(r.tf.T.Context())
	defer cancel()
	plan := r.Plan()
	if plan.Failed() {
		return plan.Result
	}
	defer sb.Inject(gateway.Fault{Operation: operation, Times: 1, After: func(gateway.Call) { time.AfterFunc(after, cancel) }})()
	return plan.Then(r.tf.StartApply(ctx, r.tf.AWS).Apply(plan))
}
