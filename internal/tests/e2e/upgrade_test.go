//go:build interop

package e2e

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/batch"
)

// A begin sets an account up. It returns a command line, and a check of how that has ended.
type begin func(a *account) (line string, ended func(finished bool))

// The first release could not copy a definition that is compatible with Fargate.
var forRelease = sample.Options{Wait: time.Minute, EC2Only: true}

func beginReplace(a *account) (string, func(bool)) {
	api, _ := a.addAPI(forRelease)
	return "ecs replace --cluster prod --service api --task-definition api:2", func(finished bool) {
		a.Do(func() {
			g, tasks := api.Group, api.Service.Tasks()
			state := fmt.Sprint(g.Min, g.Desired, len(g.Members()), g.Members()[0].Protected, g.SuspendedProcesses(), len(tasks), api.Service.Outages)
			if state != "1 1 1 false [] 1 []" || (tasks[0].Definition.Image == sample.NextImage) != finished {
				a.t.Errorf("it has left %s, running %s", state, tasks[0].Definition.Image)
			}
		})
	}
}

func beginDeploy(a *account) (string, func(bool)) {
	var worker *sample.Setup
	var next string
	a.Do(func() {
		worker = sample.AddWorker(a.Sandbox, sample.Options{})
		next = a.ECR.Repository(sample.WorkerImage).Push("latest", "next").Digest
	})
	return "ecs deploy --cluster prod --service worker --parameter /worker", func(finished bool) {
		a.Do(func() {
			if tasks := worker.Service.Tasks(); len(tasks) != 1 || (tasks[0].Digests[sample.Worker] == next) != finished {
				a.t.Errorf("it has left %d tasks, of %v", len(tasks), tasks[0].Digests)
			}
		})
	}
}

func beginBatch(a *account) (string, func(bool)) {
	a.Do(func() {
		// The first release could not copy an ec2Configuration as Batch describes it.
		request := regexp.MustCompile(`"ec2Configuration": \[.*\]`).
			ReplaceAllString(sample.EnvironmentRequest(sample.Environment, ""), `"imageId": "`+sample.OldAMI+`"`)
		sample.AddCrunchAs(a.Sandbox, request)
	})
	return "batch replace --environment crunch --ami " + sample.NewAMI, func(finished bool) {
		a.Do(func() {
			if all := a.Batch.Environments(); len(all) != 1 || all[0].State != batch.Enabled || (all[0].AMI == sample.NewAMI) != finished {
				a.t.Errorf("it has left %d environments, the first %+v", len(all), all[0])
			}
		})
	}
}

func beginRelease(a *account) (string, func(bool)) {
	thumbs, line := a.addThumbs()
	return line, func(finished bool) { a.wantAlias(thumbs, map[bool]string{true: "2", false: "1"}[finished]) }
}

func beginRollback(a *account) (string, func(bool)) {
	thumbs, line := a.addThumbs()
	a.must(a.cli(releasedProgram("rollcall"), line).Run())
	return "lambda rollback --function thumbs", func(finished bool) {
		a.wantAlias(thumbs, map[bool]string{true: "1", false: "2"}[finished])
	}
}

func TestInteropWhatTheReleasedCLILeftUnfinishedResumesAndAborts(t *testing.T) {
	needReleased(t)
	for _, c := range []struct {
		begin
		operation string
		committed bool
	}{
		{beginReplace, "UpdateAutoScalingGroup", false},
		{beginReplace, "CreateDeployment", false},
		{beginReplace, "TerminateInstanceInAutoScalingGroup", true},
		{beginDeploy, "UpdateService", false},
		{beginBatch, "UpdateComputeEnvironment", false},
		{beginBatch, "DeleteComputeEnvironment", true},
		{beginRelease, "UpdateAlias", false},
		{beginRollback, "UpdateFunctionCode", true},
	} {
		for _, verb := range []string{"resume", "abort"} {
			if c.committed && verb == "abort" {
				continue
			}
			t.Run(c.operation+" "+verb, func(t *testing.T) {
				t.Parallel()
				a := openAccount(t, sandbox.Options{Speed: 240})
				a.createTable()
				line, ended := c.begin(a)
				id := regexp.MustCompile(`\d{8}-\d{6}-\w{6}`).FindString(a.stopAt(a.cli(releasedProgram("rollcall"), line), c.operation, syscall.SIGTERM))
				if out, err := a.cli(rollcall, "rollouts "+verb+" "+id).CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
				ended(verb == "resume")
			})
		}
	}
}

func TestInteropAReplacementByTheReleasedCLICanBeRolledBack(t *testing.T) {
	needReleased(t)
	a := openAccount(t, sandbox.Options{Speed: 240})
	a.createTable()
	api, _ := a.addAPI(forRelease)
	a.must(a.cli(releasedProgram("rollcall"), "ecs replace --cluster prod --service api --task-definition api:2").Run())
	out, err := a.cli(rollcall, "ecs rollback --cluster prod --service api").CombinedOutput()
	a.wantWords(fmt.Sprint("the output, with ", err), string(out), "kept no digests", "succeeded")
	a.Do(func() {
		first, _ := a.ECR.Pull(sample.APIImage)
		if tasks := api.Service.Tasks(); len(tasks) != 1 || tasks[0].Digests[sample.API] != first {
			t.Errorf("%d tasks run %v", len(tasks), tasks[0].Digests)
		}
	})
}
