//go:build interop

package interop

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Nowhere is the endpoint for a run that should call nothing.
const Nowhere = "http://127.0.0.1:1"

// Tofu runs OpenTofu or Terraform on a copy of one configuration, which can reach only its endpoint.
type Tofu struct {
	// Dir holds the configuration, and Env is all of the program's environment.
	Dir string
	Env []string
	t   testing.TB
}

// NewTofu initialises the configuration at dir, a path from the repository's
// root. It is copied with packaging/terraform, so that relative sources work.
func NewTofu(t testing.TB, dir, endpoint string) *Tofu {
	t.Helper()
	home := t.TempDir()
	tf := &Tofu{t: t, Dir: filepath.Join(home, dir)}
	const modules = "packaging/terraform"
	tf.copyTree(modules, home)
	if !strings.HasPrefix(dir, modules+"/") {
		tf.copyTree(dir, home)
	}

	mirrors := fmt.Sprintf("filesystem_mirror { path = %q }\n", AWSMirror(t))
	versions, _ := os.ReadFile(filepath.Join(tf.Dir, "versions.tf")) // not every configuration has one
	if bytes.Contains(versions, []byte("terraform.local/")) {
		mirrors += fmt.Sprintf("filesystem_mirror { path = %q }\n", Mirror(t))
	}
	settings := filepath.Join(home, "tofurc")
	tf.must(os.WriteFile(settings, []byte("provider_installation {\n"+mirrors+"}\n"), 0o644))

	tf.Env = append(Environ(endpoint), "HOME="+home, "TF_CLI_CONFIG_FILE="+settings, "TF_INPUT=0", "TF_CLI_ARGS=-no-color")
	tf.Must("init")
	tf.forgetAWSHashes()
	return tf
}

var awsHashes = regexp.MustCompile(`(?s)(/hashicorp/aws" \{[^}]*?)  hashes = \[.*?\]\n`)

// forgetAWSHashes saves every command from hashing the AWS provider, which is over a gigabyte.
func (tf *Tofu) forgetAWSHashes() {
	path := filepath.Join(tf.Dir, ".terraform.lock.hcl")
	if lock, err := os.ReadFile(path); err == nil { // not every configuration has providers
		tf.must(os.WriteFile(path, awsHashes.ReplaceAll(lock, []byte("$1")), 0o644))
	}
}

// Environ is the environment of a program that can reach only the endpoint.
func Environ(endpoint string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "CHECKPOINT_DISABLE=1", "ROLLCALL_SETTLE_SCALE=0.1",
		"GOGC=400", // a third of a plan's time would go to collecting the AWS provider's schema
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true", "AWS_MAX_ATTEMPTS=2",
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		// Some services put a prefix on the endpoint's host, which is then not loopback.
		"HTTP_PROXY=" + Nowhere, "HTTPS_PROXY=" + Nowhere,
	}
}

// Program is the one that runs the configurations: tofu, unless TERRAFORM names another.
func Program() string { return cmp.Or(os.Getenv("TERRAFORM"), "tofu") }

// AWSMirror returns a folder that holds the AWS provider, under the name of either program's registry.
func AWSMirror(t testing.TB) string {
	t.Helper()
	installed := filepath.Join(filepath.Dir(Tool(t, "tofu")), "../tofu-plugins/registry.terraform.io/hashicorp/aws")
	builds, err := filepath.Glob(filepath.Join(installed, "*/*/terraform-provider-aws*"))
	if err != nil || len(builds) == 0 {
		t.Fatalf("no AWS provider in %s: `make ci` installs it", installed)
	}
	mirror := t.TempDir()
	for _, registry := range []string{"registry.opentofu.org", "registry.terraform.io"} {
		// Links keep init from copying the provider.
		link := filepath.Join(mirror, registry, "hashicorp/aws", strings.TrimPrefix(builds[0], installed))
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(builds[0], link)); err != nil {
			t.Fatal(err)
		}
	}
	return mirror
}

var built struct {
	sync.Once
	dir string
	err error
}

// Mirror returns a folder that holds rollcall's provider, as `make dist` builds it. RemoveMirror deletes it.
func Mirror(t testing.TB) string {
	t.Helper()
	built.Do(func() {
		if built.dir, built.err = os.MkdirTemp("", "rollcall-mirror-"); built.err == nil {
			built.err = BuildMirror(t, built.dir)
		}
	})
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.dir
}

// BuildMirror builds the provider for this machine.
func BuildMirror(t testing.TB, dir string) error {
	script := filepath.Join(Root(t), "packaging/scripts/provider.sh")
	build := exec.CommandContext(t.Context(), "bash", script, "v1.2.3", dir, runtime.GOOS+"/"+runtime.GOARCH)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the provider: %w\n%s", err, out)
	}
	return nil
}

// RemoveMirror is for the end of TestMain.
func RemoveMirror() { _ = os.RemoveAll(built.dir) } // it is only a temporary folder

// Root returns the repository's root.
func Root(t testing.TB) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		t.Fatalf("find the module: %v", err)
	}
	return strings.TrimSpace(string(out))
}

// copyTree leaves behind any state, variables or providers from a run by hand.
func (tf *Tofu) copyTree(dir, to string) {
	tf.t.Helper()
	root := os.DirFS(Root(tf.t))
	tf.must(fs.WalkDir(root, dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".terraform":
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, path), 0o755)
		case entry.Name()[0] == '.' || strings.Contains(entry.Name(), ".tfstate") || strings.Contains(entry.Name(), ".tfvars"):
			return nil
		}
		content, err := fs.ReadFile(root, path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(to, path), content, 0o644)
	}))
}

// Run returns all that the command printed.
func (tf *Tofu) Run(args ...string) (string, error) {
	out, err := tf.Command(args...).CombinedOutput()
	return string(out), err
}

// Command is for a run that the test starts itself.
func (tf *Tofu) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(tf.t.Context(), Tool(tf.t, Program()), args...)
	cmd.Dir, cmd.Env = tf.Dir, tf.Env
	return cmd
}

// Must is Run for a command that has to succeed.
func (tf *Tofu) Must(args ...string) string {
	tf.t.Helper()
	out, err := tf.Run(args...)
	if err != nil {
		tf.t.Fatalf("tofu %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}

// Output decodes one of the configuration's outputs.
func (tf *Tofu) Output(name string, into any) {
	tf.t.Helper()
	tf.must(json.Unmarshal([]byte(tf.Must("output", "-json", name)), into))
}

func (tf *Tofu) must(err error) {
	tf.t.Helper()
	if err != nil {
		tf.t.Fatal(err)
	}
}
