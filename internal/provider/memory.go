package provider

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"rollcall/internal/rollout/ecssteps"
)

// memory is a resource's private state. A plan is made again at apply, and must come out the same. So whatever can
// move in between, such as a tag, is looked up by Read, kept here, and only copied by the plan.
type memory struct {
	// Pending says that there is something to do, though no argument has changed.
	Pending bool `json:"pending,omitempty"`
	// Digests and Key are what an apply is to ship.
	Digests ecssteps.Digests `json:"digests,omitzero"`
	Key     string           `json:"key,omitempty"`
	// Problem is why Read could not tell. It stops a plan, but neither a destroy nor a change of the arguments.
	Problem  *problem `json:"problem,omitempty"`
	Warnings warnings `json:"warnings,omitempty"`
	// Imported says that the state has yet to learn the configuration's triggers.
	Imported bool `json:"imported,omitempty"`
	// Unproven is the group that a gate has not let through.
	Unproven string `json:"unproven,omitempty"`
}

const memoryKey = "rollcall"

// private is the framework's type for it, which cannot be named.
type private interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func recall(ctx context.Context, from private, diags *diag.Diagnostics) (m memory) {
	stored, problems := from.GetKey(ctx, memoryKey)
	if diags.Append(problems...); len(stored) > 0 {
		if err := json.Unmarshal(stored, &m); err != nil {
			diags.AddError("rollcall cannot read its private state", err.Error())
		}
	}
	return m
}

func (m memory) keep(ctx context.Context, in private, diags *diag.Diagnostics) {
	stored, _ := json.Marshal(m) // it has only plain fields
	diags.Append(in.SetKey(ctx, memoryKey, stored)...)
}
