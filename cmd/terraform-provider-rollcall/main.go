// Command terraform-provider-rollcall serves rollcall's resources to Terraform or OpenTofu, which start it themselves.
package main

import (
	"context"
	"log"
	"os"

	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"rollcall/internal/provider"
)

func main() {
	serve := func() framework.Provider {
		return provider.New(provider.Environment{Getenv: os.Getenv, LoadAWS: provider.LoadAWS})
	}
	if err := providerserver.Serve(context.Background(), serve, providerserver.ServeOpts{Address: provider.Address}); err != nil {
		log.Fatal(err)
	}
}
