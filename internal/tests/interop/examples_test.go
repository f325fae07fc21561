//go:build interop

package interop

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	ecstypes "github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	sandboxec2 "rollcall/internal/sandbox/ec2"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// twoAccounts serves an example whose hosts must boot. The sandbox cannot make networks, roles or groups, and on moto no
// host boots. So the AWS provider works on moto, rollcall on the sandbox, and the test repeats there what matters.
type twoAccounts struct {
	*Tofu
	sb   *sandbox.Sandbox
	moto aws.Config
	// repeat hears each of the AWS provider's calls before moto does, with the world held.
	repeat func(operation string, form url.Values)
}

func newFleetExample(t *testing.T, name string) *twoAccounts {
	sb, err := sample.Empty(t.Context(), "rollcall")
	check(t, err)
	t.Cleanup(sb.Close)
	e := &twoAccounts{sb: sb, moto: Moto(t, "MOTO_IAM_LOAD_MANAGED_POLICIES=true")}
	moto, codeDeploy := Proxy(t, e.moto), NewCodeDeployRecords()
	e.Tofu = NewTofu(t, "packaging/terraform/examples/"+name, Serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		// Revisions are numbered by one of the two alone, since rollcall registers some too.
		if !strings.Contains(r.UserAgent(), "terraform-provider-aws") || strings.HasSuffix(operation, "TaskDefinition") {
			sb.API().ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body) // the provider reports a broken connection
		r.Body = io.NopCloser(bytes.NewReader(body))
		form, _ := url.ParseQuery(string(body)) // it may be JSON
		sb.Do(func() { e.repeat(cmp.Or(operation, form.Get("Action")), form) })
		if ServiceOf(r) == "codedeploy" {
			codeDeploy.ServeHTTP(w, r)
			return
		}
		moto.ServeHTTP(w, r)
	}))
	subnets, err := ec2.NewFromConfig(e.moto).DescribeSubnets(t.Context(), nil)
	check(t, err)
	e.set("region=us-east-1", fmt.Sprintf("subnet_ids=[%q, %q]", *subnets.Subnets[0].SubnetId, *subnets.Subnets[1].SubnetId),
		fmt.Sprintf(`package={ url = "s3://artifacts/rollcall.rpm", sha256 = %q }`, strings.Repeat("0", 64)))
	return e
}

// image returns one of the AMIs that moto knows.
func (e *twoAccounts) image(n int) string {
	images, err := ec2.NewFromConfig(e.moto).DescribeImages(e.t.Context(), nil)
	e.must(err)
	return *images.Images[n].ImageId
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

func TestInteropANewGroupGetsItsCodeBeforeTheOldOneGoes(t *testing.T) {
	t.Parallel()
	e := newFleetExample(t, "codedeploy-fleet")
	t.Cleanup(daemons.Start(e.sb, daemons.Options{Config: sample.Settings("rollcall")}).Close)
	var (
		web    *codedeploy.Group
		groups []*autoscaling.Group
		ami    string
		bad    = e.image(2)
		tags   = map[string]string{"rollcall": "shop-web"}
		ending bool
	)
	serves := func(g *autoscaling.Group) bool {
		ids := g.InstanceIDs(autoscaling.InService)
		return len(ids) == 2 && !slices.ContainsFunc(ids, func(id string) bool { return !web.Serving(id) })
	}
	e.repeat = func(operation string, form url.Values) {
		switch name := form.Get("AutoScalingGroupName"); operation {
		case "CreateLaunchTemplate", "CreateLaunchTemplateVersion":
			ami = form.Get("LaunchTemplateData.ImageId")
		case "CreateAutoScalingGroup":
			groups = append(groups, e.sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{
				Name: name, Max: 4, Template: sandboxec2.Spec{AMI: ami, Tags: tags},
			}))
		case "PutLifecycleHook": // the provider keeps a new group empty until it has its hooks
			group := groups[len(groups)-1]
			group.PutHook(HookOf(t, form))
			group.ScaleTo(2)
			group.FinishBoots() // so it misses CodeDeploy's hook
		case "CreateDeploymentGroup":
			web = e.sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
				Application: "shop", Name: "web", TagFilters: []codedeploy.TagFilter{{Key: "rollcall", Value: "shop-web"}},
				Fails: func(id, _ string) *codedeploy.Failure {
					return map[string]*codedeploy.Failure{bad: {Script: "start.sh"}}[e.sb.EC2.Instance(id).AMI]
				},
			})
			fallthrough
		case "UpdateDeploymentGroup":
			for _, old := range slices.Clone(web.AutoScalingGroups) {
				web.Detach(old)
			}
			web.Attach(groups[len(groups)-1].Name)
		case "DeleteAutoScalingGroup":
			if !ending && !serves(groups[len(groups)-1]) {
				t.Errorf("%s is destroyed before the new group has its code", name)
			}
			groups[slices.IndexFunc(groups, func(g *autoscaling.Group) bool { return g.Name == name })].Delete()
		}
	}
	only := func(n int) {
		t.Helper()
		e.sb.Do(func() {
			for i, g := range groups {
				if serves(g) != (i == n) {
					t.Errorf("group %d serves: %t", i, serves(g))
				}
			}
		})
	}

	// moto cannot launch from a template's later version if that has user-data, so only the sandbox's groups have hosts.
	e.set("size=0", "revision_bucket="+codedeploy.Bucket, "revision=1.zip", "ami_id="+e.image(0))
	inOrder(t, e.converges(), "aws_iam_role_policy.host: Creation complete", "aws_autoscaling_group.this: Creating",
		"aws_codedeploy_deployment_group.this: Creation complete", "rollcall_fleet_gate.this: Creation complete",
		"rollcall_codedeploy_release.this[0]: Creating")
	only(0)

	e.set("ami_id="+e.image(1), "revision=2.zip")
	e.converges()
	only(1)
	e.sb.Do(func() {
		if got := web.Installed(groups[1].InstanceIDs()[0]); got != "shop/2.zip" {
			t.Errorf("the new group has %q", got)
		}
	})
	e.guardsItsHook("main.tf")

	e.set("ami_id=" + bad)
	e.fails("apply -auto-approve", "is not ready", groups[1].Name+" still serves", "aws autoscaling update-auto-scaling-group", "start.sh")
	e.fails("destroy -auto-approve", "The gate has not passed", "terraform state rm")
	only(1)

	e.set("ami_id=" + e.image(3))
	e.converges()
	only(3)
	e.sb.Do(func() {
		// The first group was let in with no code, and the third was given up.
		for i, want := range []autoscaling.Result{autoscaling.Continue, autoscaling.Continue, autoscaling.Abandon, autoscaling.Continue} {
			completed := func(end autoscaling.ActionEnd) bool {
				group := e.sb.EC2.Instance(end.Instance).Tags[autoscaling.GroupTag]
				return group == groups[i].Name && end.Hook == config.Default().Launch.Hook && end.Result == want && !end.Expired
			}
			if !slices.ContainsFunc(e.sb.AutoScaling.EndedActions(), completed) {
				t.Errorf("no daemon of group %d completed the launch hook with %s", i, want)
			}
		}
	})
	e.reimports("rollcall_fleet_gate.this", groups[3].Name)
	e.reimports("rollcall_codedeploy_release.this[0]", "shop/web")

	e.sb.Do(func() { ending = true })
	inOrder(t, e.Must("destroy", "-auto-approve"), "aws_autoscaling_group.this: Destruction complete", "aws_iam_role_policy.host: Destroying")
}

func TestInteropANewRevisionGoesOntoAFreshHost(t *testing.T) {
	t.Parallel()
	e := newFleetExample(t, "ecs-service")
	var api *sample.Setup
	e.sb.Do(func() { api = sample.AddAPI(e.sb, sample.Options{Daemons: true, Wait: time.Minute}) })
	settings := config.Default()
	settings.Table = "rollcall"
	t.Cleanup(daemons.Start(e.sb, daemons.Options{Config: settings}).Close)
	e.repeat = func(operation string, form url.Values) {
		if operation == "CreateLaunchTemplateVersion" {
			api.Template.AddVersion(sandboxec2.Spec{Type: "m5.xlarge", AMI: form.Get("LaunchTemplateData.ImageId")})
		}
	}
	// moto's service must find the revision that Terraform registers in the sandbox, which has two already.
	for range 3 {
		_, err := ecs.NewFromConfig(e.moto).RegisterTaskDefinition(t.Context(), &ecs.RegisterTaskDefinitionInput{
			Family: new("api"), ContainerDefinitions: []ecstypes.ContainerDefinition{{Name: new("api"), Image: new("api"), Memory: new(int32(1))}},
		})
		check(t, err)
	}
	var host *sandboxec2.Instance
	moved := func(image string) {
		t.Helper()
		e.sb.Do(func() {
			tasks, hosts := api.Service.Tasks(), api.Group.InstanceIDs()
			if len(tasks) != 1 || len(hosts) != 1 || tasks[0].Host.Instance == host || !strings.HasPrefix(tasks[0].Definition.Image, image) {
				t.Fatalf("want one task of %s, on one new host: %d tasks on %v", image, len(tasks), hosts)
			}
			host = tasks[0].Host.Instance
			if len(api.Service.SharedHosts)+len(api.Service.Outages) > 0 {
				t.Errorf("shared hosts: %v; outages: %v", api.Service.SharedHosts, api.Service.Outages)
			}
		})
	}

	e.set("size=1", "image="+sample.APIImage, "ami_id="+e.image(0))
	inOrder(t, e.converges(), "aws_iam_role_policy.host: Creation complete", "aws_autoscaling_group.this: Creating",
		"rollcall_fleet_gate.this: Creation complete", "aws_ecs_service.this: Creating", "rollcall_ecs_deployment.this: Creating")
	moved(sample.APIImage)
	e.guardsItsHook("hosts.tf")

	e.set("image=" + sample.NextImage)
	e.converges()
	moved(sample.NextImage)

	// New hosts do not bring back what a person has rolled back.
	e.rollcall(buildRollcall(t), "ecs", "rollback", "--cluster=prod", "--service=api")
	moved(sample.APIImage)
	e.set("ami_id=" + e.image(1))
	e.fails("apply -auto-approve", "was rolled back", "go back to what serves")
	e.set("image=" + sample.APIImage)
	e.converges()
	moved(sample.APIImage)
	if host.AMI != e.image(1) {
		t.Errorf("the host is of %s", host.AMI)
	}

	out := e.Must("destroy", "-auto-approve")
	for _, needed := range []string{
		"aws_iam_role_policy.host", `aws_iam_role_policy_attachment.this["host"]`, `aws_vpc_security_group_egress_rule.all["hosts"]`,
	} {
		inOrder(t, out, "aws_ecs_service.this: Destruction complete", "aws_autoscaling_group.this: Destroying",
			"aws_autoscaling_group.this: Destruction complete", needed+": Destroying")
	}
}
