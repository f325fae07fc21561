//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
)

var firstGroup = regexp.MustCompile(`"name":\s*"web-1"`)

func TestInteropTheOldGroupStaysUntilTheGatePasses(t *testing.T) {
	t.Parallel()
	sb, err := sample.Empty(t.Context(), "rollcall")
	check(t, err)
	t.Cleanup(sb.Close)
	fleet := daemons.Start(sb, daemons.Options{Config: sample.Settings("rollcall")})
	t.Cleanup(fleet.Close)
	tf := NewTofu(t, "internal/tests/interop/testdata/gate", Route(t, Moto(t), sb.API(), "autoscaling", "codedeploy", "dynamodb", "ec2"))
	tf.Env = append(tf.Env, "TF_VAR_program="+buildRollcall(t))

	var web *codedeploy.Group
	sb.Do(func() {
		sb.CodeDeploy.ManualAgents = true
		web = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: sample.Application, Name: sample.DeploymentGroup})
	})
	// launch attaches a group too late for the launch hook, as Terraform does.
	launch := func(name string) (id string) {
		sb.Do(func() {
			group := sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: name, Desired: 1})
			group.FinishBoots()
			web.Attach(name)
			id = group.InstanceIDs()[0]
		})
		return id
	}
	startAgent := func(id, state string) {
		t.Helper()
		sb.Do(func() { sb.CodeDeploy.StartAgent(id) })
		for giveUp := time.Now().Add(2 * time.Minute); string(fleet.Status(id).State) != state; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(giveUp) {
				t.Fatalf("%s never became %s: %+v", id, state, fleet.Status(id))
			}
		}
	}
	apply := func(group, refusal string, firstStays bool) {
		t.Helper()
		out, err := tf.Run("apply", "-auto-approve", "-var", "group="+group)
		if (err != nil) != (refusal != "") || !strings.Contains(out, refusal) {
			t.Fatalf("apply %s: %v, want the refusal %q\n%s", group, err, refusal, out)
		}
		state, err := os.ReadFile(filepath.Join(tf.Dir, "terraform.tfstate"))
		check(t, err)
		if stays := firstGroup.Match(state); stays != firstStays {
			t.Fatalf("apply %s: the first group exists: %t, want %t\n%s", group, stays, firstStays, out)
		}
	}

	// Only the first group may pass with no code.
	first := launch("web-1")
	startAgent(first, "no_revision")
	apply("web-1", "", true)
	const second = `web-2 "it's" $HOME ${x}`
	id := launch(second)
	apply(second, "has no revision yet", true)

	// With a release, the gate still waits for the new host's own install.
	sb.Do(func() { web.SeedRelease("v1", time.Hour, first) })
	apply(second, "0 of 1 ready", true)
	startAgent(id, "ready")
	apply(second, "", false)

	out := tf.Must("destroy", "-auto-approve", "-var", "group="+second)
	_, after, _ := strings.Cut(out, "terraform_data.group: Destruction complete")
	if !strings.Contains(after, "aws_iam_role_policy.host: Destroying") {
		t.Errorf("the host policy did not outlive the group:\n%s", out)
	}
}
