//go:build interop

package packaging

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"rollcall/internal/tests/interop"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	said, err := exec.CommandContext(t.Context(), interop.Tool(t, tool), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", tool, args, err, said)
	}
	return string(said)
}

func save(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func script(t *testing.T, url string) string {
	s, err := UserData(url, anySum, []byte("{}"))
	must(t, err)
	return s
}

func TestInteropShellcheck(t *testing.T) {
	scripts, err := filepath.Glob("*/*.sh")
	must(t, err)
	run(t, "shellcheck", append(scripts, "../.ci/run", "../systemd/account.sh", save(t, script(t, "s3://b/a.deb")))...)
}

// The schema command takes no multipart, so cloud-init's own reader splits it first.
func TestInteropCloudInitReadsAMultipart(t *testing.T) {
	const split = `import sys, tempfile
from cloudinit import helpers, user_data
whole = user_data.UserDataProcessor(helpers.Paths({"cloud_dir": tempfile.mkdtemp(dir=sys.argv[2])})).process(open(sys.argv[1]).read())
for part in whole.get_payload():
    open(sys.argv[2] + "/" + part.get_content_subtype(), "wb").write(part.get_payload(decode=True))`
	ours, parts := script(t, "s3://b/a.deb"), t.TempDir()
	multipart := run(t, "cloud-init", "devel", "make-mime",
		"-a", save(t, "#cloud-config\npackages: [jq]\n")+":cloud-config", "-a", save(t, ours)+":x-shellscript")
	run(t, "/usr/bin/python3", "-c", split, save(t, multipart), parts)
	run(t, "cloud-init", "schema", "--config-file", filepath.Join(parts, "cloud-config"))
	if got := run(t, "cat", filepath.Join(parts, "x-shellscript")); got != ours {
		t.Errorf("cloud-init would run another script:\n%s", got)
	}
}

// The checksum is wrong, so the script ends before it changes this machine.
func TestInteropS3SignatureMatchesTheSDK(t *testing.T) {
	const object = "/bucket/a b/é+$x'\"%20_~`az@AZ[09:{.deb"
	role := aws.Credentials{AccessKeyID: "test", SecretAccessKey: "se/cr+et", SessionToken: "to/k+en=="}
	facts := map[string]string{
		"/latest/api/token":                           "session",
		"/latest/meta-data/placement/region":          "us-east-1",
		"/latest/meta-data/iam/security-credentials/": "host",
		"/latest/meta-data/iam/security-credentials/host": fmt.Sprintf("{\n \"AccessKeyId\" : %q,\n \"SecretAccessKey\" : %q,\n \"Token\" : %q\n}",
			role.AccessKeyID, role.SecretAccessKey, role.SessionToken),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fact, ok := facts[r.URL.Path]; ok {
			fmt.Fprint(w, fact)
			return
		}
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			w.WriteHeader(http.StatusMovedPermanently)
			return
		}
		want, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://"+r.Host+httpbinding.EscapePath(object, false), nil)
		want.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
		at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
		err := v4.NewSigner().SignHTTP(r.Context(), role, want, "UNSIGNED-PAYLOAD", "s3", "eu-west-1", at,
			func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
		if got, want := r.Header.Get("Authorization"), want.Header.Get("Authorization"); err != nil || got != want || r.URL.Path != object {
			t.Errorf("%s: %v\n got %s\nwant %s", r.URL, err, got, want)
		}
	}))
	defer server.Close()

	for _, shell := range []string{"sh", "bash"} {
		cmd := exec.CommandContext(t.Context(), shell, save(t, "set -x\n"+script(t, "s3:/"+object)+"echo \"after $?\"\n"))
		cmd.Env = []string{"PATH=/usr/bin:/bin", "AWS_ENDPOINT_URL=" + server.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + server.URL}
		said, err := cmd.CombinedOutput()
		must(t, err)
		for _, want := range []string{"S3 answered 301", "nothing was installed", "INSTALL FAILED", "after 1"} {
			if !strings.Contains(string(said), want) || strings.Contains(string(said), role.SecretAccessKey) {
				t.Errorf("%s: want %q and no secret in:\n%s", shell, want, said)
			}
		}
	}
}
