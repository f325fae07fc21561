package main

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/cloud"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/policytest"
)

func TestIAMPolicy(t *testing.T) {
	s := shell{T: t}
	for _, kind := range kinds.Policies() {
		if d := decode[policy.Document](t, s.expect(exitDone, "iam-policy "+kind.Name).stdout); len(d.Statement) == 0 {
			t.Errorf("the %s policy is empty", kind.Name)
		}
	}
	out := s.expect(exitDone, "iam-policy --codedeploy-application shop --codedeploy-group web --asg web-* --account 1 --region r --table t-1",
		`"arn:aws:dynamodb:r:1:table/t-1"`, `"fleet#shop/web"`, "deploymentgroup:shop/web", "autoScalingGroupName/web-*")
	if strings.Contains(out.stdout, "ecs:") {
		t.Error("a CodeDeploy fleet's hosts may call ECS")
	}
	if out := s.expect(exitDone, "iam-policy host --cluster prod", "cluster/prod", `"fleet#/"`); strings.Contains(out.stdout, "codedeploy:") {
		t.Error("an ECS fleet's hosts may call CodeDeploy")
	}
	for _, only := range []string{"--strict --drain-handler", "--strict=false --drain-handler", "--ready-check"} {
		out = s.expect(exitDone, "iam-policy host --asg web "+only, "CompleteLifecycleAction", `"fleet#/"`)
		if strings.Contains(out.stdout, "ecs:") || strings.Contains(out.stdout, "codedeploy:") {
			t.Errorf("a host with only %s gets:\n%s", only, out.stdout)
		}
	}
	s.expect(exitUsage, "iam-policy hots", "host, operator")
}

const shopHost = "iam-policy host --region r --account 1 --codedeploy-application shop --codedeploy-group web "

// grant returns the statement that allows an action, or the zero Statement.
func (s shell) grant(line, action string) (found policy.Statement) {
	s.Helper()
	for _, statement := range decode[policy.Document](s, s.expect(exitDone, line).stdout).Statement {
		if !slices.Contains(statement.Action, action) {
			continue
		}
		if found.Sid != "" {
			s.Errorf("%s and %s both allow %s", found.Sid, statement.Sid, action)
		}
		found = statement
	}
	return found
}

func TestWhatAHostMayChange(t *testing.T) {
	const (
		stop, update = "codedeploy:StopDeployment", "codedeploy:UpdateDeploymentGroup"
		web, api     = "arn:aws:codedeploy:r:1:deploymentgroup:shop/web", "arn:aws:codedeploy:r:1:deploymentgroup:shop/api"
	)
	for _, c := range []struct {
		flags, action string
		want          []string
	}{
		{"", stop, []string{web}},
		{"--codedeploy-then shop/api", stop, []string{web, api}},
		{"--codedeploy-stop-stalled", stop, []string{"*"}},
		{"--codedeploy-stop-stalled=false", stop, nil},
		{"", update, nil},
		{"--codedeploy-ignore-alarms --codedeploy-then shop/api", update, []string{web, api}},
		{"", "ec2:CreateTags", nil},
	} {
		if got := (shell{T: t}).grant(shopHost+c.flags, c.action).Resource; !slices.Equal(got, c.want) {
			t.Errorf("with %q, %s is allowed on %v, want %v", c.flags, c.action, got, c.want)
		}
	}
}

func TestAHostMayGiveOnlyItselfOnlyItsTurnTags(t *testing.T) {
	s := shell{T: t}
	got := s.grant(shopHost+"--codedeploy-then shop/api --codedeploy-then logs/all", "ec2:CreateTags")
	want := map[string]map[string][]string{
		"ArnLike":                   {"ec2:SourceInstanceARN": {"arn:aws:ec2:r:1:instance/${ec2:InstanceID}"}},
		"ForAllValues:StringEquals": {"aws:TagKeys": {"rollcall:shop/api", "rollcall:logs/all"}},
		"StringEqualsIfExists":      {"aws:RequestTag/rollcall:shop/api": {"due"}, "aws:RequestTag/rollcall:logs/all": {"due"}},
	}
	if !reflect.DeepEqual(got.Condition, want) || !slices.Equal(got.Resource, []string{"arn:aws:ec2:r:1:instance/*"}) {
		t.Errorf("got %+v", got)
	}
	s.expect(exitUsage, shopHost+"--codedeploy-then "+strings.Repeat("a", 59)+"/"+strings.Repeat("b", 60), "128 characters")
}

// matchesPolicy holds the operator's calls in a sandbox against a policy.
func matchesPolicy(t *testing.T, sb *sandbox.Sandbox, p policy.Policy) {
	t.Helper()
	var tally policytest.Tally
	tally.Add(slices.DeleteFunc(sb.Calls(), func(c gateway.Call) bool { return c.Caller != sandbox.Operator }))
	tally.Check(t, p)
}

func TestOperatorPolicyMatchesItsCalls(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		var unconfigured string
		a.Do(func() {
			sample.AddAPI(a.Sandbox, sample.Options{})
			plain := a.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "plain", Desired: 1})
			plain.FinishBoots()
			unconfigured = plain.InstanceIDs()[0]
			// A member with no daemon and a failed install makes the gate look for proof itself.
			a.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "bare", Desired: 1}).FinishBoots()
			broken := a.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
				Application: "shop", Name: "bare", AutoScalingGroups: []string{"bare"},
				Fails: func(string, string) *codedeploy.Failure { return &codedeploy.Failure{} },
			})
			broken.SeedRelease("v1", time.Hour)
			_, err := broken.Release("v2")
			must(t, err)
		})
		// A daemon with empty settings makes the gate search CodeDeploy.
		defer daemons.Start(a.Sandbox, daemons.Options{
			Config: config.Default(), Wanted: func(i *ec2.Instance) bool { return i.ID == unconfigured },
		}).Close()
		// The advice on a rollout that waits for approval goes by its alarm's state and history.
		s.expect(exitNo, "ecs deploy --cluster prod --service api --force --approve --bake 0s --alarm errors")
		a.Do(func() { a.CloudWatch.SetState(sample.Alarm, cloudwatch.NoData) })
		time.Sleep(5 * time.Second)
		a.ForgetCalls()
		s.expect(exitDone, "init --table other")
		s.expect(exitDone, "status")
		s.expect(exitDone, "wait --asg web")
		s.expect(exitDone, "wait --asg plain")
		s.expect(exitNo, "wait --asg bare --timeout 5s --codedeploy-application shop --codedeploy-group bare")
		s.expect(exitNo, "doctor --cluster prod")
		s.expect(exitDone, "rollouts list")
		s.expect(exitDone, "rollouts show last")
		matchesPolicy(t, a.Sandbox, policy.Operator)
	})
}

func TestRightsizePolicyMatchesItsCalls(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		sb.Do(func() { sample.AddAPI(sb, sample.Options{}) })
		sb.ForgetCalls()
		s.expect(exitDone, "ecs rightsize --cluster prod --service api")
		matchesPolicy(t, sb, policy.ECSRightsize)
	})
}

func TestAPolicyGrantsOnlyWhatIsNamed(t *testing.T) {
	s := shell{T: t}
	const line = "iam-policy ecs-replace --cluster prod --service api --asg api-hosts"
	wide := s.expect(exitDone, line+" --strict=false", "codedeploy:CreateDeployment", "iam:PassRole")
	s.has(wide.stderr, "wide: iam:PassRole on every resource; narrow it with --role", "--codedeploy-group")

	strict := s.expect(exitDone, line, "task-definition/api:*", "service/prod/api")
	s.has(strict.stderr, "not granted: iam:PassRole; if you need that, give --role")
	for _, unnamed := range []string{"codedeploy:", "iam:", "ssm:PutParameter", "s3:"} {
		if strings.Contains(strict.stdout, `"`+unnamed) {
			t.Errorf("it grants %s", unnamed)
		}
	}
	s.expect(exitDone, line+" --role arn:aws:iam::123456789012:role/team/api", `"arn:aws:iam::123456789012:role/team/api"`)

	// With nothing named, what is left can only read, but for rollcall's own table and the one action that IAM cannot narrow.
	for _, kind := range kinds.Policies() {
		for _, statement := range decode[policy.Document](t, s.expect(exitDone, "iam-policy "+kind.Name).stdout).Statement {
			for _, action := range statement.Action {
				if !cloud.IsRead(action) && !strings.HasPrefix(action, "dynamodb:") && action != "ecs:DeregisterTaskDefinition" {
					t.Errorf("%s grants %s on %v", kind.Name, action, statement.Resource)
				}
			}
		}
	}
}

func TestNamingWhatAPolicyAsksForLeavesNothingOut(t *testing.T) {
	s, hint := shell{T: t}, regexp.MustCompile(`(?m)^not granted: .*, give (.*)$`)
	for _, kind := range kinds.Policies() {
		line := "iam-policy " + kind.Name
		for range 20 {
			first := hint.FindStringSubmatch(s.expect(exitDone, line).stderr)
			if first == nil {
				break
			}
			line += " " + strings.ReplaceAll(first[1], " and ", " x ") + " x"
		}
		if out := s.expect(exitDone, line); strings.Contains(out.stderr, "not granted") {
			t.Errorf("%s says:\n%s", line, out.stderr)
		}
	}
}

func TestACanaryMayUseTheConsumableResourcesThatAreNamed(t *testing.T) {
	const (
		line  = "iam-policy batch-replace --region r --account 1 --environment crunch --canary smoke "
		batch = "arn:aws:batch:r:1:consumable-resource/"
	)
	for flags, want := range map[string][]string{
		"":               nil,
		"--strict=false": {batch + "*"},
		"--consumable-resource seats --consumable-resource " + batch + "licences": {batch + "seats", batch + "licences"},
	} {
		var granted []string
		out := shell{T: t}.expect(exitDone, line+flags)
		for _, statement := range decode[policy.Document](t, out.stdout).Statement {
			granted = append(granted, statement.Resource...)
		}
		const hint = "not granted: batch:SubmitJob with consumable resources; if you need that, give --consumable-resource"
		if strings.Contains(out.stderr, hint) != (want == nil) {
			t.Errorf("with %q it says:\n%s", flags, out.stderr)
		}
		if got := slices.DeleteFunc(granted, func(arn string) bool { return !strings.HasPrefix(arn, batch) }); !slices.Equal(got, want) {
			t.Errorf("with %q the canary may use %v, want %v", flags, got, want)
		}
	}
}

func TestAPolicyTakesARNsAndKnowsItsPartition(t *testing.T) {
	s := shell{T: t}
	s.expect(exitDone, "iam-policy lambda-release --function arn:aws-cn:lambda:cn-north-1:123456789012:function:thumbs:live "+
		"--bucket s3://zips/ --parameter arn:aws-cn:ssm:cn-north-1:123456789012:parameter/a/b",
		`"arn:aws-cn:lambda:cn-north-1:123456789012:function:thumbs"`, `"arn:aws-cn:s3:::zips/thumbs/*"`, `123456789012:parameter/a/b"`)
	s.expect(exitDone, "iam-policy host --region us-gov-west-1 --cluster prod --asg "+
		"arn:aws-us-gov:autoscaling:us-gov-west-1:1:autoScalingGroup:8f:autoScalingGroupName/web", `"arn:aws-us-gov:dynamodb:`, `*:autoScalingGroupName/web"`)
	s.expect(exitDone, "iam-policy batch-replace --region cn-north-1 --environment crunch", `"arn:aws-cn:batch:`)
	s.expect(exitUsage, "iam-policy lambda-release --region us-east-1 --bucket arn:aws-cn:s3:::zips", "partition")
	s.expect(exitUsage, "iam-policy host --codedeploy-application shop --codedeploy-group web --stop-standalone", "needs --cluster")
}
