// Package sts tells a caller which account the sandbox is.
package sts

import (
	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

type identity struct {
	Account string
	ARN     string `xml:"Arn"`
}

// New returns the service.
func New() wire.Query {
	return wire.Query{Operations: map[string]wire.QueryOperation{
		"GetCallerIdentity": wire.Action(func(struct{}) (identity, error) {
			return identity{world.Account, "arn:aws:iam::" + world.Account + ":user/sandbox"}, nil
		}),
	}}
}
