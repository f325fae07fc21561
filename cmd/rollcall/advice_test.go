package main

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	sdk "github.com/aws/aws-sdk-go-v2/service/codedeploy"
	"github.com/aws/aws-sdk-go-v2/service/codedeploy/types"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	awslambda "github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/spf13/pflag"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	groups "rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
)

var awsCommand = regexp.MustCompile(`(?m)^ +aws (\S+ \S+) (.*)$`)

// follow carries out the one AWS CLI command in some output, through the SDK.
func (s shell) follow(out outcome) {
	s.Helper()
	found := awsCommand.FindAllStringSubmatch(out.stdout, -1)
	if len(found) != 1 {
		s.Fatalf("want one command in:\n%s", out.stdout)
	}
	flags := pflag.NewFlagSet("aws", pflag.ContinueOnError)
	name, id := flags.String("auto-scaling-group-name", "", ""), flags.String("deployment-id", "", "")
	low, high, desired := flags.Int32("min-size", -1, ""), flags.Int32("max-size", -1, ""), flags.Int32("desired-capacity", -1, "")
	flags.String("region", "", "")
	given := map[string]*string{}
	for _, name := range strings.Fields("cluster service task-definition function-name name function-version routing-config " +
		"application-name deployment-group-name s3-location") {
		given[name] = flags.String(name, "", "")
	}
	ignoreStop := flags.Bool("ignore-application-stop-failures", false, "")
	flags.Bool("no-auto-rollback-enabled", false, "")
	err := flags.Parse(strings.Fields(found[0][2]))
	must(s, err)
	switch found[0][1] {
	case "autoscaling update-auto-scaling-group":
		_, err = autoscaling.NewFromConfig(s.aws).UpdateAutoScalingGroup(s.Context(), &autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: name, MinSize: low, MaxSize: high, DesiredCapacity: desired,
		})
	case "autoscaling set-desired-capacity":
		_, err = autoscaling.NewFromConfig(s.aws).SetDesiredCapacity(s.Context(), &autoscaling.SetDesiredCapacityInput{
			AutoScalingGroupName: name, DesiredCapacity: desired,
		})
	case "deploy stop-deployment":
		_, err = sdk.NewFromConfig(s.aws).StopDeployment(s.Context(), &sdk.StopDeploymentInput{DeploymentId: id})
	case "deploy create-deployment":
		at := regexp.MustCompile(`^bucket=(.+),key=(.+),bundleType=zip$`).FindStringSubmatch(*given["s3-location"])
		_, err = sdk.NewFromConfig(s.aws).CreateDeployment(s.Context(), &sdk.CreateDeploymentInput{
			ApplicationName: given["application-name"], DeploymentGroupName: given["deployment-group-name"],
			IgnoreApplicationStopFailures: *ignoreStop,
			Revision:                      &types.RevisionLocation{RevisionType: "S3", S3Location: &types.S3Location{Bucket: &at[1], Key: &at[2], BundleType: "zip"}},
		})
	case "ecs update-service":
		_, err = awsecs.NewFromConfig(s.aws).UpdateService(s.Context(), &awsecs.UpdateServiceInput{
			Cluster: given["cluster"], Service: given["service"], TaskDefinition: given["task-definition"],
		})
	case "lambda update-alias":
		update := &awslambda.UpdateAliasInput{FunctionName: given["function-name"], Name: given["name"], FunctionVersion: given["function-version"]}
		must(s, json.Unmarshal([]byte(strings.Trim(*given["routing-config"], "'")), &update.RoutingConfig))
		_, err = awslambda.NewFromConfig(s.aws).UpdateAlias(s.Context(), update)
	default:
		s.Fatalf("unknown command %q", found[0][0])
	}
	must(s, err)
}

const badImage = "ami-bad"

// replacing is a fleet like the example's: web-v3 serves, with no daemons, and each later group is attached in its place.
type replacing struct {
	*sandbox.Sandbox
	web *codedeploy.Group
}

// inReplacing turns parallel catch-ups and the stopping of stalled ones off, unless it is asked for the defaults.
func inReplacing(t *testing.T, defaults bool, test func(shell, replacing)) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		r, stop := startReplacing(sb, defaults)
		defer stop()
		test(s, r)
	})
}

func startReplacing(sb *sandbox.Sandbox, defaults bool) (r replacing, stop func()) {
	r.Sandbox = sb
	sb.Do(func() {
		r.web = sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
			Application: "shop", Name: "web", TagFilters: []codedeploy.TagFilter{{Key: "app", Value: "web"}}, InstallTime: 10 * time.Minute,
			Fails: func(id, _ string) *codedeploy.Failure {
				if sb.EC2.Instance(id).AMI != badImage {
					return nil
				}
				return &codedeploy.Failure{Script: "start.sh"}
			},
		})
	})
	old := r.apply("web-v3", "")
	sb.Do(func() { r.web.SeedRelease("v1", time.Hour, old...) })
	settings := sample.Settings("rollcall")
	settings.CodeDeploy.Parallel, settings.CodeDeploy.StopStalled = defaults, defaults
	return r, daemons.Start(sb, daemons.Options{Config: settings, Wanted: func(i *ec2.Instance) bool {
		return !slices.Contains(old, i.ID) && i.AMI != "ami-blank"
	}}).Close
}

func (r replacing) apply(name, image string) (ids []string) {
	r.Do(func() {
		group := r.AutoScaling.CreateGroup(groups.GroupSpec{
			Name: name, Min: 2, Max: 4, Desired: 2, Template: ec2.Spec{AMI: image, Tags: map[string]string{"app": "web"}},
		})
		group.FinishBoots()
		for _, attached := range slices.Clone(r.web.AutoScalingGroups) {
			r.web.Detach(attached)
		}
		r.web.Attach(name)
		ids = group.InstanceIDs()
	})
	return ids
}

func (r replacing) wantServing(s shell, group string) {
	s.Helper()
	r.Do(func() {
		if ids := r.AutoScaling.Group(group).InstanceIDs(); len(ids) != 2 || slices.ContainsFunc(ids, func(id string) bool { return !r.web.Serving(id) }) {
			s.Errorf("%s has %v, want two that serve", group, ids)
		}
	})
}

var brokenV4 = []string{"group web-v4 is broken", "web-v3 still serves, with 2 instances", "--auto-scaling-group-name web-v4 --min-size 0"}

func TestTheWayBackFromAFailedGate(t *testing.T) {
	inReplacing(t, false, func(s shell, r replacing) {
		r.apply("web-v4", badImage)
		s.expect(exitNo, "wait --asg web-v4", brokenV4...)
		s.expect(exitDone, "status", brokenV4...)
		s.expect(exitNo, "doctor --asg web-v4", append(brokenV4, "broken_group")...)

		// A good group is blocked, and is not the one to empty.
		r.apply("web-v5", "")
		s.follow(s.expect(exitNo, "wait --asg web-v5", append(brokenV4, "is blocked")...))
		time.Sleep(5 * time.Second)
		s.expect(exitDone, "wait --asg web-v5", "2 of 2")
		r.wantServing(s, "web-v5")
		r.wantServing(s, "web-v3")
		if out := s.expect(exitDone, "status"); strings.Contains(out.stdout, "broken") {
			s.Errorf("the advice outlasts its cause:\n%s", out.stdout)
		}
	})
}

func TestInParallelAGoodGroupPassesBesideABrokenOne(t *testing.T) {
	inReplacing(t, true, func(s shell, r replacing) {
		r.apply("web-v4", badImage)
		s.expect(exitNo, "wait --asg web-v4", brokenV4...)
		r.apply("web-v5", "")
		s.expect(exitDone, "wait --asg web-v5", "2 of 2")
		r.wantServing(s, "web-v5")
		s.follow(s.expect(exitDone, "status", append(brokenV4, "all at once")...))
		time.Sleep(time.Minute)
		s.diagnoses("--asg web-v5")
	})
}

func TestAGroupWithNoDaemonAndNoAgentIsBrokenToo(t *testing.T) {
	inReplacing(t, false, func(s shell, r replacing) {
		r.Do(func() { r.CodeDeploy.ManualAgents = true })
		r.apply("web-v4", "ami-blank")
		const gate = "wait --asg web-v4 --codedeploy-application shop --codedeploy-group web"
		if out := s.expect(exitNo, gate+" --timeout 1m"); strings.Contains(out.stdout, "broken") {
			s.Errorf("a slow boot is called broken:\n%s", out.stdout)
		}
		s.expect(exitNo, gate, brokenV4...)
	})
}

func TestAGroupThatHasServedIsNeverToBeEmptied(t *testing.T) {
	inReplacing(t, false, func(s shell, r replacing) {
		r.apply("web-v4", "")
		s.expect(exitDone, "wait --asg web-v4")
		r.Do(func() {
			r.web.LoseHook("web-v4")
			r.web.Fails = func(string, string) *codedeploy.Failure { return &codedeploy.Failure{} }
			r.AutoScaling.Group("web-v4").ScaleTo(3)
		})
		if out := s.expect(exitNo, "wait --asg web-v4", "is failed"); strings.Contains(out.stdout, "aws ") {
			s.Errorf("got advice:\n%s", out.stdout)
		}
	})
}

func TestStatusGivesTheCommandForAStalledDeployment(t *testing.T) {
	inReplacing(t, false, func(s shell, r replacing) {
		ids := r.apply("web-v4", "")
		time.Sleep(5 * time.Second)
		r.Do(func() { r.EC2.Terminate(ids[0]) })
		s.expect(exitNo, "wait --asg web-v4 --timeout 2m", "stop-deployment")
		s.expect(exitNo, "doctor --asg web-v4", "stalled_deployment")
		s.follow(s.expect(exitDone, "status", "waits only for instances that are gone: "+ids[0]))
		s.expect(exitDone, "wait --asg web-v4 --timeout 2m")
		r.wantServing(s, "web-v4")
	})
}
