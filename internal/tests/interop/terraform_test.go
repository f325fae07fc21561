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

	"rollcall/agent/config"
	"rollcall/internal/fleet/roster"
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
	program := filepath.Join(programsDir, "rollcall")
	once(t, program, `go build -buildvcs=false -o "$1" rollcall/cmd/rollcall`)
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

// writeVariables writes them as JSON, in which no text is a template.
func (tf *Tofu) writeVariables(file string, variables object) {
	tf.t.Helper()
	content, err := json.Marshal(variables)
	tf.must(err)
	tf.must(os.WriteFile(filepath.Join(tf.Dir, file), content, 0o644))
}

func refusesBadVariables(tf *Tofu) {
	refuses := func(variables object, phrases ...string) {
		tf.t.Helper()
		tf.writeVariables("bad.tfvars.json", variables)
		tf.fails("plan -refresh=false -var-file=bad.tfvars.json", phrases...)
	}
	refuses(object{"cluster": nil, "ready": nil}, "stop_standalone needs a cluster", "the daemon has no work")
	refuses(object{
		"then":        []string{strings.Repeat("a", 59) + "/" + strings.Repeat("b", 60)},
		"ready":       object{"check": " \n"},
		"launch_hook": object{"name": "a b"},
	}, "limit of 128 characters", "must be a shell command", "1 to 255 letters")
	refuses(object{
		"ready":       object{"check": "true", "timeout_minutes": 0},
		"launch_hook": object{"heartbeat_timeout": 10},
	}, "1 to 2880", "30 to 7200")
	refuses(object{
		"then":        strings.Fields("a/0 a/1 a/2 a/3 a/4 a/5 a/6 a/7 a/8 a/9"),
		"launch_hook": object{"name": "rollcall-drain"},
	}, "at most 9", "is the terminate hook")
}

func givesHooksAndFilters(t *testing.T, tf *Tofu) {
	var fleets map[string]struct {
		Hook    object            `json:"launch_hook"`
		Filters map[string]object `json:"turn_tag_filters"`
	}
	tf.Output("fleets", &fleets)
	hook := func(name string, timeout float64) object {
		return object{
			"name": name, "heartbeat_timeout": timeout, "lifecycle_transition": "autoscaling:EC2_INSTANCE_LAUNCHING", "default_result": "ABANDON",
		}
	}
	for name, want := range map[string]object{"defaults": hook(config.Default().Launch.Hook, 600), "checked": hook("hello", 900)} {
		if got := fleets[name]; !reflect.DeepEqual(got.Hook, want) || len(got.Filters) > 0 {
			t.Errorf("%s: got %v, want the hook %v and no filter", name, got, want)
		}
	}
	want := map[string]object{}
	for _, fleet := range []roster.Fleet{{Application: "shop", Group: "api"}, {Application: "logs,metrics", Group: "all"}} {
		want[fleet.String()] = object{"type": "KEY_AND_VALUE", "key": fleet.TurnTag().Key, "value": fleet.TurnTag().Value}
	}
	if got := fleets["web"].Filters; !reflect.DeepEqual(got, want) {
		t.Errorf("the filters are %v, want %v", got, want)
	}
}

func TestInteropModulesAgreeWithTheCLI(t *testing.T) {
	t.Parallel()
	const awkward = `it's "a" $HOME ${x} <b>`
	const readyCheck = "test \"$(cat /run/state)\" = '${up}' &&\n\tcurl -w '%{http_code}\\n' `hostname`/é <&-\n"
	moto, program := Moto(t), buildRollcall(t)
	tf := NewTofu(t, "internal/tests/interop/testdata/modules", *moto.BaseEndpoint)
	tf.Env = append(tf.Env, "TF_VAR_name="+awkward)
	tf.writeVariables("given.auto.tfvars.json", object{"ready": object{"check": readyCheck, "timeout_minutes": 5}})
	check(t, os.WriteFile(filepath.Join(tf.Dir, "rollcall.rpm"), []byte("a package"), 0o644))
	// The provider's own bucket resource calls a host name that is not loopback.
	bucket, err := http.NewRequestWithContext(t.Context(), http.MethodPut, *moto.BaseEndpoint+"/artifacts", nil)
	check(t, err)
	made, err := http.DefaultClient.Do(bucket)
	check(t, err)
	check(t, made.Body.Close())
	tf.Must("apply", "-auto-approve")
	// moto forgets a rule's description, which would show as drift.
	const drift = "# module.api.aws_vpc_security_group_ingress_rule.metrics[0] will be updated in-place"
	if plan := tf.says(tf.Must("plan"), drift, "Plan: 0 to add, 1 to change, 0 to destroy"); strings.Contains(plan, "Changes to Outputs") {
		t.Fatal(plan)
	}

	refusesBadVariables(tf)
	givesHooksAndFilters(t, tf)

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
		"checked": {
			[]string{"--asg=checked", "--ready-check"},
			[]string{"--ready-check=" + readyCheck, "--ready-timeout=5m", "--launch-hook=hello"}, "45m",
		},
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
