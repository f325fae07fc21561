//go:build interop

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/interop"
)

// A begin sets an account up, with the old CLI if it needs one. It returns a command line, and a check of how that has ended.
type begin func(a *account, old string) (line string, ended func(finished bool))

// The first release could not copy a definition that is compatible with Fargate.
var forRelease = sample.Options{Wait: time.Minute, EC2Only: true}

func beginReplace(a *account, _ string) (string, func(bool)) {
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

func beginDeploy(a *account, _ string) (string, func(bool)) {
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

func beginBatch(a *account, _ string) (string, func(bool)) {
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

func beginRelease(a *account, _ string) (string, func(bool)) {
	thumbs, line := a.addThumbs()
	return line, func(finished bool) { a.wantAlias(thumbs, map[bool]string{true: "2", false: "1"}[finished]) }
}

func beginRollback(a *account, old string) (string, func(bool)) {
	thumbs, line := a.addThumbs()
	a.must(a.cli(old, line).Run())
	return "lambda rollback --function thumbs", func(finished bool) {
		a.wantAlias(thumbs, map[bool]string{true: "1", false: "2"}[finished])
	}
}

// beginBatches moves three hosts, one at a time.
func beginBatches(a *account, _ string) (string, func(bool)) {
	api, _ := a.addAPI(sample.Options{Controller: sample.Rolling, Tasks: 3})
	a.Do(func() { api.Template.AddVersion(ec2.Spec{Type: "m5.xlarge", AMI: sample.NewAMI}) })
	return "ecs replace --cluster prod --service api --batch-size 1", func(finished bool) {
		a.Do(func() {
			g := api.Group
			for _, m := range g.Members() {
				if (m.Instance.AMI == sample.NewAMI) != finished {
					a.t.Errorf("it has left a host of %s", m.Instance.AMI)
				}
			}
			state := fmt.Sprint(g.Min, g.Desired, len(g.Members()), g.SuspendedProcesses(), len(api.Service.Tasks()), api.Service.Outages)
			if state != "3 3 3 [] 3 []" {
				a.t.Errorf("it has left %s", state)
			}
		})
	}
}

func beginShift(a *account, old string) (string, func(bool)) {
	line, ended := beginRelease(a, old)
	return line + " --shift 10 --bake 1s", ended
}

// A stop is the call after which the old CLI is stopped.
type stop struct {
	name string
	begin
	operation string
	nth       int
	committed bool
}

var (
	firstStops = []stop{
		{"replace", beginReplace, "UpdateAutoScalingGroup", 1, false},
		{"replace", beginReplace, "CreateDeployment", 1, false},
		{"replace", beginReplace, "TerminateInstanceInAutoScalingGroup", 1, true},
		{"deploy", beginDeploy, "UpdateService", 1, false},
		{"batch", beginBatch, "UpdateComputeEnvironment", 1, false},
		{"batch", beginBatch, "DeleteComputeEnvironment", 1, true},
		{"release", beginRelease, "UpdateAlias", 1, false},
		{"rollback", beginRollback, "UpdateFunctionCode", 1, true},
	}
	secondStops = slices.Concat(firstStops, []stop{
		{"shift", beginShift, "UpdateAlias", 1, false},
		{"first of three batches", beginBatches, "UpdateContainerInstancesState", 1, false},
		{"second of three batches", beginBatches, "UpdateContainerInstancesState", 2, true},
		{"second of three batches", beginBatches, "TerminateInstanceInAutoScalingGroup", 2, true},
	})
)

var rolloutID = regexp.MustCompile(`\d{8}-\d{6}-\w{6}`)

func TestInteropWhatTheReleasedCLILeftUnfinishedResumesAndAborts(t *testing.T) {
	for release, stops := range map[interop.Release][]stop{interop.First: firstStops, interop.Second: secondStops} {
		old := release.Program(t, binDir, "rollcall")
		for _, s := range stops {
			for _, verb := range []string{"resume", "abort"} {
				if s.committed && verb == "abort" {
					continue
				}
				t.Run(fmt.Sprintf("%s %s %s %s", release, s.name, s.operation, verb), func(t *testing.T) {
					a := fastAccount(t)
					line, ended := s.begin(a, old)
					id := rolloutID.FindString(a.stopAtCall(a.cli(old, line), s.operation, s.nth, syscall.SIGTERM))
					a.exits(0, rollcall, "rollouts "+verb+" "+id)
					ended(verb == "resume")
				})
			}
		}
	}
}

func TestInteropWhatAwaitsApprovalFromTheReleasedCLIResumesAndAborts(t *testing.T) {
	old := interop.Second.Program(t, binDir, "rollcall")
	for name, begin := range map[string]begin{"deploy": beginDeploy, "release": beginRelease, "batches": beginBatches} {
		for _, verb := range []string{"resume", "abort"} {
			t.Run(name+" "+verb, func(t *testing.T) {
				a := fastAccount(t)
				line, ended := begin(a, old)
				id := rolloutID.FindString(a.exits(refused, old, line+" --approve"))
				a.exits(refused, rollcall, line+" --approve") // the same command approves nothing
				a.exits(0, rollcall, "rollouts "+verb+" "+id)
				ended(verb == "resume")
			})
		}
	}
}

func TestInteropAReplacementByTheReleasedCLICanBeRolledBack(t *testing.T) {
	old := interop.First.Program(t, binDir, "rollcall")
	a := fastAccount(t)
	api, _ := a.addAPI(forRelease)
	a.must(a.cli(old, "ecs replace --cluster prod --service api --task-definition api:2").Run())
	out, err := a.cli(rollcall, "ecs rollback --cluster prod --service api").CombinedOutput()
	a.wantWords(fmt.Sprint("the output, with ", err), string(out), "kept no digests", "succeeded")
	a.Do(func() {
		first, _ := a.ECR.Pull(sample.APIImage)
		if tasks := api.Service.Tasks(); len(tasks) != 1 || tasks[0].Digests[sample.API] != first {
			t.Errorf("%d tasks run %v", len(tasks), tasks[0].Digests)
		}
	})
}

// refused is the exit status of a check that said no.
const refused = 3

func fastAccount(t *testing.T) *account {
	t.Parallel()
	a := openAccount(t, sandbox.Options{Speed: 240})
	a.createTable()
	return a
}

// exits runs a command line, requires its exit status, and returns its output.
func (a *account) exits(status int, program, line string) string {
	a.t.Helper()
	cmd := a.cli(program, line)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		a.t.Fatalf("%s %s: %v, want exit status %d\n%s", program, line, err, status, out)
	}
	return string(out)
}
