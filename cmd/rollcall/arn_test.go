package main

import (
	"os"
	"strings"
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/tests/rollouttest"
)

// Each line has one ARN, with its service in braces. placed fills in the rest.
var linesWithAnARN = []string{
	"lambda release --source main.py --bucket artifacts --parameter /p --function arn:{lambda}:function:thumbs",
	"lambda release --source main.py --bucket artifacts --function thumbs --parameter arn:{ssm}:parameter/p",
	"lambda publish --alias live --function arn:{lambda}:function:thumbs",
	"lambda rollback --function arn:{lambda}:function:thumbs",
	"ecs deploy --force --cluster prod --service arn:{ecs}:service/prod/worker",
	"ecs deploy --force --service worker --cluster arn:{ecs}:cluster/prod",
	"ecs deploy --force --cluster prod --service worker --task-definition arn:{ecs}:task-definition/worker:1",
	"ecs deploy --force --cluster prod --service worker --parameter arn:{ssm}:parameter/p",
	"ecs deploy --force --cluster prod --service worker --parameter worker=arn:{ssm}:parameter/p",
	"ecs rollback --cluster prod --service worker --parameter arn:{ssm}:parameter/p",
	"ecs replace --cluster prod --service arn:{ecs}:service/prod/api",
	"ecs replace --cluster prod --service api --task-definition arn:{ecs}:task-definition/api:2",
	"ecs drift --cluster prod --service arn:{ecs}:service/prod/worker",
	"ecs rightsize --task-definition arn:{ecs}:task-definition/api:1",
	"doctor --cluster prod --service arn:{ecs}:service/prod/api",
	"batch replace --tag a=b --environment arn:{batch}:compute-environment/crunch",
	"batch replace --instance-tag a=b --environment crunch --canary arn:{batch}:job-definition/work:1",
	"batch replace --tag a=b --environment crunch --parameter arn:{ssm}:parameter/p",
	"iam-policy ecs-deploy --region us-east-1 --account 123456789012 --cluster prod --service arn:{ecs}:service/prod/api",
}

func placed(line, partition, region, account string) string {
	return strings.NewReplacer("{", partition+":", "}", ":"+region+":"+account).Replace(line)
}

func TestAForeignARNIsRefusedBeforeAnythingChanges(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("main.py", []byte("new"), 0o600))
	inSample(t, func(s shell, account *sample.Account) {
		account.Do(func() {
			sample.AddAPI(account.Sandbox, sample.Options{})
			sample.AddWorker(account.Sandbox, sample.Options{})
		})
		account.ForgetCalls()
		for _, line := range linesWithAnARN {
			s.expect(exitUsage, placed(line, "aws", "us-east-1", "999999999999"), "account 999999999999", "123456789012")
			s.expect(exitUsage, placed(line, "aws", "eu-west-1", "123456789012"), "is in eu-west-1")
			s.expect(exitUsage, placed(line, "aws-cn", "us-east-1", "123456789012"), "partition aws-cn")
		}
		s.expect(exitUsage, "ecs deploy --cluster arn:aws:ecs:us-east-1:123456789012:service/prod --service worker", "ecs:cluster")
		rollouttest.WroteNothing(s.T, account.Sandbox)
		s.expect(exitDone, "rollouts list", "No rollouts")

		for _, line := range []string{linesWithAnARN[0], linesWithAnARN[4], linesWithAnARN[15], linesWithAnARN[18]} {
			s.expect(exitDone, placed(line, "aws", "us-east-1", "123456789012"))
		}
	})
}
