//go:build interop

package interop

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"rollcall/internal/fleet/store"
	"rollcall/internal/policy"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func buildRollcall(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "rollcall")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "rollcall/cmd/rollcall").CombinedOutput(); err != nil {
		t.Fatalf("build rollcall: %v\n%s", err, out)
	}
	return program
}

// rollcall runs the program against the configuration's account. It must succeed.
func (tf *Tofu) rollcall(program string, args ...string) {
	tf.t.Helper()
	cmd := exec.CommandContext(tf.t.Context(), program, append(args, "--poll=100ms")...)
	cmd.Env = tf.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		tf.t.Fatalf("rollcall %v: %v\n%s", args, err, out)
	}
}

func TestInteropTerraformIsValidAndFormatted(t *testing.T) {
	var dirs []string
	check(t, fs.WalkDir(os.DirFS(Root(t)), "packaging/terraform", func(file string, _ fs.DirEntry, err error) error {
		if dir := path.Dir(file); path.Ext(file) == ".tf" && !strings.Contains(dir, "/.") && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
		return err
	}))
	if len(dirs) == 0 {
		t.Fatal("found no modules")
	}
	for _, dir := range dirs {
		t.Run(path.Base(dir), func(t *testing.T) {
			t.Parallel()
			tf := NewTofu(t, dir, Nowhere)
			tf.Must("fmt", "-check", "-diff")
			tf.Must("validate")
		})
	}
}

func TestInteropModulesAgreeWithTheCLI(t *testing.T) {
	t.Parallel()
	const awkward = `it's "a" $HOME ${x} <b>`
	moto, program := Moto(t), buildRollcall(t)
	tf := NewTofu(t, "internal/tests/interop/testdata/modules", *moto.BaseEndpoint)
	tf.Env = append(tf.Env, "TF_VAR_name="+awkward)
	check(t, os.WriteFile(filepath.Join(tf.Dir, "rollcall.rpm"), []byte("a package"), 0o644))
	// The provider's own bucket resource calls a host name that is not loopback.
	bucket, err := http.NewRequestWithContext(t.Context(), http.MethodPut, *moto.BaseEndpoint+"/artifacts", nil)
	check(t, err)
	made, err := http.DefaultClient.Do(bucket)
	check(t, err)
	check(t, made.Body.Close())
	tf.Must("apply", "-auto-approve")
	// moto forgets a rule's description, which would show as drift.
	tf.Must("plan", "-detailed-exitcode", "-exclude=module.api.aws_vpc_security_group_ingress_rule.metrics")

	check(t, os.WriteFile(filepath.Join(tf.Dir, "none.tfvars"), []byte("cluster = null\n"), 0o644))
	if out, err := tf.Run("plan", "-var-file=none.tfvars"); err == nil || !strings.Contains(out, "stop_standalone needs a cluster") {
		t.Errorf("hosts of no cluster may stop tasks: %v\n%s", err, out)
	}

	rollcall := func(args ...string) []byte {
		t.Helper()
		cmd := exec.Command(program, append(args, "--table=shared")...)
		cmd.Env, cmd.Stderr = tf.Env, t.Output()
		out, err := cmd.Output()
		check(t, err)
		return out
	}

	check(t, store.Open(moto, "shared").Check(t.Context()))
	table, err := dynamodb.NewFromConfig(moto).DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: aws.String("shared")})
	check(t, err)
	if !aws.ToBool(table.Table.DeletionProtectionEnabled) {
		t.Error("the table has no deletion protection")
	}

	var pkg struct{ URL, SHA256 string }
	var fleets map[string]struct {
		Policy        string `json:"policy"`
		UserData      string `json:"user_data"`
		DeleteTimeout string `json:"delete_timeout"`
	}
	tf.Output("package", &pkg)
	tf.Output("fleets", &fleets)
	rollCall := []string{
		"--codedeploy-application=shop", "--codedeploy-group=" + awkward, "--codedeploy-stop-stalled",
		"--codedeploy-then=shop/api", "--codedeploy-then=logs,metrics/all",
	}
	defaults := []string{"--codedeploy-application=shop", "--codedeploy-group=web"}
	contrary := append([]string{"--codedeploy-stop-stalled=false", "--codedeploy-ignore-alarms"}, defaults...)
	for name, c := range map[string]struct {
		scope, settings []string
		deleteTimeout   string
	}{
		"web":      {append([]string{"--asg=web-*"}, rollCall...), append(rollCall, "--codedeploy-parallel"), "45m"},
		"plain":    {[]string{"--asg=plain", "--drain-handler"}, []string{"--drain-handler=/opt/on notice"}, "45m"},
		"defaults": {append([]string{"--asg=defaults"}, defaults...), defaults, "45m"},
		"contrary": {append([]string{"--asg=contrary"}, contrary...), append(contrary, "--codedeploy-parallel=false"), "45m"},
		"api": {
			[]string{"--asg=api-hosts", "--cluster=prod", "--stop-standalone"},
			[]string{"--listen=0.0.0.0:19470", "--drain-timeout=45m", "--drain-standalone=stop"}, "60m",
		},
	} {
		fleet := fleets[name]
		var got, want policy.Document
		check(t, json.Unmarshal([]byte(fleet.Policy), &got))
		check(t, json.Unmarshal(rollcall(append([]string{
			"iam-policy", "host", "--region=us-east-1", "--account=123456789012",
		}, c.scope...)...), &want))
		want.Statement = append(want.Statement, policy.Statement{
			Sid: "ReadPackage", Effect: "Allow", Action: []string{"s3:GetObject"},
			Resource: []string{"arn:aws:s3:::artifacts/rollcall/" + pkg.SHA256 + "/rollcall.rpm"},
		})
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the module's policy is\n%+v\nwant\n%+v", name, got, want)
		}
		if fleet.DeleteTimeout != c.deleteTimeout {
			t.Errorf("%s: the delete time-out is %s, want %s", name, fleet.DeleteTimeout, c.deleteTimeout)
		}
		script := rollcall(append([]string{"user-data", "--package=" + pkg.URL, "--sha256=" + pkg.SHA256}, c.settings...)...)
		if fleet.UserData != string(script) {
			t.Errorf("%s: the module's user-data is\n%s\nwant\n%s", name, fleet.UserData, script)
		}
	}
}
