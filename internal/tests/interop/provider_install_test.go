//go:build interop

package interop

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

func TestInteropTheProviderInstallsAsTheDocsSay(t *testing.T) {
	t.Parallel()
	const archive = "terraform.local/rollcall/rollcall/terraform-provider-rollcall_1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH + ".zip"
	moto := Moto(t)
	tf := NewTofu(t, "internal/tests/interop/testdata/provider", *moto.BaseEndpoint)
	home := t.TempDir()
	install := exec.CommandContext(t.Context(), "make", "install-provider", "VERSION=v1.2.3", "PLUGINS="+home+"/.terraform.d/plugins")
	install.Dir = Root(t)
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	installed, err := os.ReadFile(filepath.Join(home, ".terraform.d/plugins", archive))
	check(t, err)
	earlier, err := os.ReadFile(filepath.Join(Mirror(t), archive))
	check(t, err)
	if !bytes.Equal(installed, earlier) {
		t.Error("two builds differ")
	}

	// With no settings, OpenTofu finds it in the user's folder.
	tf.Env = append(slices.DeleteFunc(tf.Env, func(v string) bool { return strings.HasPrefix(v, "TF_CLI_CONFIG_FILE=") }), "HOME="+home)
	check(t, os.RemoveAll(filepath.Join(tf.Dir, ".terraform")))
	check(t, os.Remove(filepath.Join(tf.Dir, ".terraform.lock.hcl")))
	tf.Must("providers", "lock", "-fs-mirror="+Mirror(t), "-platform="+runtime.GOOS+"_"+runtime.GOARCH, "terraform.local/rollcall/rollcall")
	tf.Must("init")

	// The role's account is the one that counts, and the one whose table is used.
	tf.rollcall(buildRollcall(t), "init")
	tf.set("account=123456789012")
	tf.fails("apply -auto-approve", "the credentials are of account 111111111111", "Nothing was changed")
	tf.set("account=111111111111")
	tf.fails("apply -auto-approve", "rollcall init")
	journals, err := dynamodb.NewFromConfig(moto).Scan(t.Context(), &dynamodb.ScanInput{TableName: new("rollcall")})
	check(t, err)
	if journals.Count != 0 {
		t.Errorf("the caller's own table has %d records", journals.Count)
	}
}
