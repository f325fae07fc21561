//go:build interop

package packaging

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestInteropAReleaseIsWholeAndSigned(t *testing.T) {
	t.Parallel()
	dist, keys := t.TempDir(), "GNUPGHOME="+t.TempDir()
	in := func(script string) string { return run(t, "env", keys, "sh", "-ec", `cd "$0"; `+script, dist) }
	in(`chmod 700 "$GNUPGHOME"; gpg --batch --passphrase '' --quick-generate-key releases@example.com rsa2048`)
	t.Cleanup(func() { _ = exec.Command("env", keys, "gpgconf", "--kill", "gpg-agent").Run() }) // it ends by itself once its folder goes

	build := []string{keys, "make", "-C", "..", "dist", "VERSION=v1.0.0", "DIST=" + dist, "TARGETS=linux/amd64 windows/amd64"}
	if said, err := exec.CommandContext(t.Context(), "env", append(build, "SIGNING_KEY=nobody")...).CombinedOutput(); err == nil ||
		!strings.Contains(string(said), "no secret key") || in("ls") != "" {
		t.Fatalf("with a key that does not exist: %v\n%s", err, said)
	}
	run(t, "env", append(build, "SIGNING_KEY=releases@example.com")...)

	const provider = "terraform-provider-rollcall_1.0.0_"
	in("gpg --verify SHA256SUMS.sig SHA256SUMS; sha256sum --check SHA256SUMS")
	in("cd registry; gpg --verify " + provider + "SHA256SUMS.sig; sha256sum --check " + provider + "SHA256SUMS")
	if all, summed := in("find . -type f ! -name 'SHA256SUMS*' | cut -c 3- | sort"), in("cut -c 67- SHA256SUMS | sort"); all != summed {
		t.Errorf("the release has\n%s\nand its checksums cover\n%s", all, summed)
	}
	for script, want := range map[string]string{
		"unzip -Z1 rollcall_1.0.0_windows_amd64.zip":                    "THIRD_PARTY_NOTICES.txt rollcall.exe",
		"unzip -p rollcall_1.0.0_windows_amd64.zip '*.exe' | head -c 2": "MZ",
		"unzip -Z1 registry/" + provider + "windows_amd64.zip":          "terraform-provider-rollcall_v1.0.0.exe THIRD_PARTY_NOTICES.txt",
		"cut -c 67- registry/" + provider + "SHA256SUMS":                provider + "linux_amd64.zip " + provider + "windows_amd64.zip " + provider + "manifest.json",
		"dpkg --contents *.deb | grep -o 'THIRD.*'":                     "THIRD_PARTY_NOTICES.txt",
		"grep -c assume_role.role_arn registry/docs/index.md":           "1",
		"ls sbom | wc -l": "5",
	} {
		if got := strings.Join(strings.Fields(in(script)), " "); got != want {
			t.Errorf("%s gives %q, want %q", script, got, want)
		}
	}
	for _, resource := range regexp.MustCompile("(?m)^## `rollcall_(\\w+)`").FindAllStringSubmatch(run(t, "cat", "../docs/provider-reference.md"), -1) {
		in("grep 'required' registry/docs/resources/" + resource[1] + ".md")
	}
	noticesCoverTheSBOMs(t, dist)
}

// The SBOMs come from the binaries, and the notices from the source.
func noticesCoverTheSBOMs(t *testing.T, dist string) {
	notices := run(t, "cat", filepath.Join(dist, "THIRD_PARTY_NOTICES.txt"))
	files, err := filepath.Glob(filepath.Join(dist, "sbom", "*"))
	must(t, err)
	type component struct{ Name, Version string }
	for _, file := range files {
		var sbom struct{ Components []component }
		content, err := os.ReadFile(file)
		must(t, err)
		must(t, json.Unmarshal(content, &sbom))
		if !slices.ContainsFunc(sbom.Components, func(c component) bool { return c.Name == "github.com/aws/aws-sdk-go-v2" }) {
			t.Errorf("%s lacks the SDK", file)
		}
		for _, c := range sbom.Components {
			if c.Name != "std" && !strings.Contains(notices, "= "+c.Name+"@"+c.Version+": ") {
				t.Errorf("%s has %v, which has no notice", file, c)
			}
		}
	}
}
