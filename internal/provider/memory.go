package provider

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"rollcall/internal/rollout/record"
)

// memory is a resource's private state.
type memory struct {
	// Reached is the version that Terraform last had in place, and Serves what it last saw serving.
	Reached *record.Version `json:"reached,omitempty"`
	Serves  *record.Version `json:"serves,omitempty"`
	// Refresh is nil after an apply, and while the provider's settings are unknown.
	Refresh *refresh `json:"refresh,omitempty"`
	// Imported says that the state has yet to learn the configuration's triggers.
	Imported bool `json:"imported,omitempty"`
	// Unproven is the group that a gate has not let through.
	Unproven string `json:"unproven,omitempty"`
}

// refresh is what Read has found. A plan is made again at apply, from the same private state, and must come out the same.
// So whatever can move in between, such as a tag, is looked up by Read, kept here, and only copied by the plan.
type refresh struct {
	// Process tells a plan whether the refresh was its own.
	Process string `json:"process"`
	// Target is what it looked at.
	Target string `json:"target"`
	record.Review
	// Failed says that it could not compare.
	Failed   bool     `json:"failed,omitempty"`
	Warnings warnings `json:"warnings,omitempty"`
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
