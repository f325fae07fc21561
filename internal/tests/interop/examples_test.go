//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// newFleetExample prepares an example on moto's default VPC. No host boots there,
// so the rollcall that its provisioners find only checks its command line.
func newFleetExample(t *testing.T, name string) *Tofu {
	moto := Moto(t, "MOTO_IAM_LOAD_MANAGED_POLICIES=true")
	api := ec2.NewFromConfig(moto)
	subnets, err := api.DescribeSubnets(t.Context(), nil)
	check(t, err)
	images, err := api.DescribeImages(t.Context(), nil)
	check(t, err)

	bin := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho \"ran $*\"\nexec '%s' \"$@\" --help >/dev/null\n", buildRollcall(t))
	check(t, os.WriteFile(filepath.Join(bin, "rollcall"), []byte(script), 0o700))

	tf := NewTofu(t, "packaging/terraform/examples/"+name, Route(t, moto, codeDeployRecords(t), "codedeploy"))
	tf.Env = append(tf.Env, "PATH="+bin+":"+os.Getenv("PATH"),
		"TF_VAR_region=us-east-1", "TF_VAR_ami_id="+aws.ToString(images.Images[0].ImageId),
		fmt.Sprintf("TF_VAR_subnet_ids=[%q, %q]", *subnets.Subnets[0].SubnetId, *subnets.Subnets[1].SubnetId),
		fmt.Sprintf(`TF_VAR_package={ url = "s3://artifacts/rollcall.rpm", sha256 = %q }`, strings.Repeat("0", 64)),
	)
	return tf
}

// codeDeployRecords gives one application and one deployment group back as they were
// sent. moto can neither read them for the provider nor delete them.
func codeDeployRecords(t *testing.T) http.HandlerFunc {
	type object = map[string]any
	var application, group object
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		in, out := object{}, object{}
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			t.Error(err)
		}
		switch _, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); operation {
		case "CreateApplication":
			application, in["applicationId"], out["applicationId"] = in, "a", "a"
		case "CreateDeploymentGroup":
			delete(in, "autoScalingGroups") // they are sent as names, and read as objects
			group, in["deploymentGroupId"], out["deploymentGroupId"] = in, "g", "g"
		case "GetApplication":
			out["application"] = application
		case "GetDeploymentGroup":
			out["deploymentGroupInfo"] = group
		case "ListTagsForResource", "DeleteDeploymentGroup", "DeleteApplication":
		default:
			t.Errorf("unexpected call %s", operation)
		}
		_ = json.NewEncoder(w).Encode(out) // the provider reports a broken reply
	}
}

// inOrder requires each phrase to come after the one before.
func inOrder(t *testing.T, out string, phrases ...string) {
	t.Helper()
	rest := out
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("%q is missing or too early:\n%s", phrase, out)
		}
	}
}

func TestInteropTheFleetExampleAppliesAndDestroysInOrder(t *testing.T) {
	t.Parallel()
	tf := newFleetExample(t, "codedeploy-fleet")
	tf.Env = append(tf.Env, "TF_VAR_revision_bucket=artifacts")
	inOrder(t, tf.Must("apply", "-auto-approve"),
		"aws_iam_role_policy.host: Creation complete", "aws_autoscaling_group.this: Creating",
		"aws_codedeploy_deployment_group.this: Creation complete", "ran wait", "--asg=shop-web-v1-", "--timeout=16m",
		"--allow-no-revision=true", "--codedeploy-group=web")
	inOrder(t, tf.Must("destroy", "-auto-approve"), "aws_autoscaling_group.this: Destruction complete", "aws_iam_role_policy.host: Destroying")
}

func TestInteropTheServiceExampleAppliesAndDestroysInOrder(t *testing.T) {
	t.Parallel()
	tf := newFleetExample(t, "ecs-service")
	tf.Env = append(tf.Env, "TF_VAR_image=api:1")
	inOrder(t, tf.Must("apply", "-auto-approve"),
		"aws_iam_role_policy.host: Creation complete", "aws_autoscaling_group.this: Creating", "ran wait",
		"aws_ecs_service.this: Creating", "aws_codedeploy_deployment_group.this: Creation complete", "ran ecs replace --if-needed")

	out := tf.Must("destroy", "-auto-approve")
	for _, needed := range []string{
		"aws_iam_role_policy.host", `aws_iam_role_policy_attachment.this["host"]`, `aws_vpc_security_group_egress_rule.all["hosts"]`,
	} {
		inOrder(t, out, "aws_ecs_service.this: Destruction complete", "aws_autoscaling_group.this: Destroying",
			"aws_autoscaling_group.this: Destruction complete", needed+": Destroying")
	}
}
