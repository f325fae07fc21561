// Package packaging renders the user-data that installs rollcall on a host, from
// the template that the Terraform module uses.
package packaging

import (
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

//go:embed terraform/fleet/user-data.sh.tftpl
var template []byte

// maxUserData is EC2's limit, in bytes.
const maxUserData = 16 << 10

var (
	packageURL = regexp.MustCompile(`^(s3://[^/\s]+/[^?\pC]*\.(deb|rpm|tar\.gz)|https?://[^/?\s]+/[^?\s]*\.(deb|rpm|tar\.gz)(\?\S*)?)$`)
	checksum   = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
)

// UserData returns a script that installs the package at url, if it has that
// SHA-256, and starts the daemon with the given settings file.
func UserData(url, sha256 string, settings []byte) (string, error) {
	if !packageURL.MatchString(url) {
		return "", errors.New("the package must be the s3://, https:// or http:// URL of a .deb, .rpm or .tar.gz")
	}
	if !checksum.MatchString(sha256) {
		return "", errors.New("the SHA-256 must be 64 hexadecimal digits")
	}
	parsed, diagnostics := hclsyntax.ParseTemplate(template, "user-data.sh.tftpl", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return "", diagnostics
	}
	encode := func(b []byte) cty.Value { return cty.StringVal(base64.StdEncoding.EncodeToString(b)) }
	rendered, diagnostics := parsed.Value(&hcl.EvalContext{Variables: map[string]cty.Value{
		"package_url_b64":    encode([]byte(url)),
		"package_sha256_b64": encode([]byte(sha256)),
		"settings_b64":       encode(settings),
	}})
	if diagnostics.HasErrors() {
		return "", diagnostics
	}
	script := rendered.AsString()
	if len(script) > maxUserData {
		return "", fmt.Errorf("the user-data would be %d bytes, and EC2 takes at most %d", len(script), maxUserData)
	}
	return script, nil
}
