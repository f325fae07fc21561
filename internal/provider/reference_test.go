package provider_test

import (
	goflag "flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"rollcall/internal/tests/terraformtest"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

var update = goflag.Bool("update", false, "rewrite the reference")

func TestTheReferenceFollowsTheSchema(t *testing.T) {
	inSandbox(t, func(c core) {
		const file = "../../docs/provider-reference.md"
		page := "# Provider reference\n\n[Rollouts](rollouts.md#in-terraform) explains how these resources behave. This page is generated from the schema, " +
			"by\n`go test ./internal/provider -update`.\n" + section("The `rollcall` provider block", terraformtest.Schemas().Provider)
		for _, name := range slices.Sorted(maps.Keys(terraformtest.Schemas().ResourceSchemas)) {
			page += section("`"+name+"`", terraformtest.Schemas().ResourceSchemas[name])
		}
		if *update {
			must(0, os.WriteFile(file, []byte(page), 0o600))
		}
		if string(must(os.ReadFile(file))) != page {
			c.Error("the reference is out of date: run this with -update")
		}
	})
}

func section(title string, schema *tfprotov6.Schema) string {
	return fmt.Sprintf("\n## %s\n\n%s\n\n| Name | Type | | Meaning |\n|---|---|---|---|\n%s", title, schema.Block.Description, rows("", schema.Block))
}

// rows has what is required first, and the results last.
func rows(prefix string, b *tfprotov6.SchemaBlock) string {
	by := map[string]string{}
	for _, a := range b.Attributes {
		use := "result"
		if a.Required {
			use = "required"
		} else if a.Optional {
			use = "optional"
		}
		by[use] += fmt.Sprintf("| `%s%s` | %s | %s | %s |\n", prefix, a.Name, typeName(a.Type), use, a.Description)
	}
	for _, nested := range b.BlockTypes {
		by["optional"] += fmt.Sprintf("| `%s` | block | optional | %s |\n%s", nested.TypeName, nested.Block.Description, rows(nested.TypeName+".", nested.Block))
	}
	return by["required"] + by["optional"] + by["result"]
}

func typeName(t tftypes.Type) string {
	return strings.NewReplacer("tftypes.", "", "[", "(", "]", ")").Replace(strings.ToLower(t.String()))
}
