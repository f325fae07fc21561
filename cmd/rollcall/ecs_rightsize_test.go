package main

import (
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"rollcall/internal/inspect/rightsize"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
)

func (s shell) advises(flags, want string, phrases ...string) {
	s.Helper()
	s.expect(exitDone, "ecs rightsize "+flags, phrases...)
	advice := decode[rightsize.Advice](s, s.expect(exitDone, "ecs rightsize --json "+flags).stdout)
	var names []string
	for _, c := range advice.Candidates {
		names = append(names, c.Name)
	}
	if got := strings.Join(names, " "); got != want {
		s.Errorf("%s: got %q, want %q", flags, got, want)
	}
}

func TestRightsizeBySize(t *testing.T) {
	// The selector, left to itself, logs and deletes this file.
	const cache = "-ec2-instance-types.json"
	t.Chdir(t.TempDir())
	must(t, os.WriteFile(cache, nil, 0o600))
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)

	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		s.advises("--cpu 1024 --memory 4096", "t3a.large t3.large t2.large m7i.large c6i.xlarge",
			"smaller task, of 1024 CPU and 3500 MiB, would fit t3a.medium")
		s.advises("--cpu 1024 --memory 3500", "t3a.medium t3.medium t2.medium c6i.large")
		s.advises("--cpu 1024 --memory 3500 --architecture arm64 --limit 2", "t4g.medium m6g.medium")
		s.advises("--cpu 128 --memory 128", "", "No type seats exactly one", "t3.micro seats 6")
		s.expect(exitNo, "ecs rightsize --cpu 1024 --memory 999999", "no current x86_64 instance type")

		s.aws.Region = "eu-west-1"
		s.advises("--cpu 1024 --memory 3500 --limit 1", "t3a.medium", "0.0376")
		sb.Inject(gateway.Fault{Service: "pricing", Failure: gateway.Deny})
		s.advises("--cpu 1024 --memory 3500", "c6i.large t2.medium t3.medium t3a.medium", "ranked by size", "pricing:GetProducts")
	})
	if files, _ := os.ReadDir("."); len(files) != 1 || logged.Len() > 0 {
		t.Errorf("it left the files %v, and logged %q", files, &logged)
	}
}

func TestRightsizeAService(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		sb.Do(func() {
			sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "hosts", Desired: 2, Max: 2, Template: ec2.Spec{Type: "m5.xlarge"}})
			cluster := sb.ECS.CreateCluster("prod")
			cluster.AddGroup("hosts")
			api, err := sb.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "api", CPU: 1024, MemoryMiB: 3500})
			must(s, err)
			logs, err := sb.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "logs", CPU: 128, MemoryMiB: 512})
			must(s, err)
			_, err = cluster.CreateService(ecs.ServiceSpec{Name: "api", Definition: api, Desired: 2, DistinctInstance: true})
			must(s, err)
			_, err = cluster.CreateService(ecs.ServiceSpec{Name: "logs", Definition: logs, Strategy: ecs.Daemon})
			must(s, err)
		})
		time.Sleep(10 * time.Second)
		s.advises("--task-definition api --limit 1", "t3a.medium")
		// Two m5.xlarge less two t3a.large, for 730 hours.
		s.advises("--cluster prod --service api --limit 1", "t3a.large",
			"Daemon tasks take 128 CPU and 512 MiB", "2 tasks on 2 hosts of type m5.xlarge", "170.53", "3000 MiB, would fit t3a.medium")
		s.advises("--cluster prod --service api --cpu 1024 --memory 3100 --limit 1", "t3a.medium", "225.42")
		s.expect(exitFailed, "ecs rightsize --cluster prod --service nothing", `service "nothing" does not exist`)
		s.expect(exitFailed, "ecs rightsize --cluster nothing --service api", `cluster "nothing" does not exist`)
		s.expect(exitFailed, "ecs rightsize --task-definition api:9", `unknown task definition "api:9"`)
	})
}

func TestRightsizeUsage(t *testing.T) {
	for flags, says := range map[string]string{
		"":                                       "name the task",
		"--cpu 1024":                             "go together",
		"--cpu 1 --memory -1":                    "from 1 to",
		"--service api":                          "--cluster is required",
		"--task-definition a --cpu 1":            "not both",
		"--task-definition a --architecture ppc": "x86_64 or arm64",
	} {
		shell{T: t}.expect(exitUsage, "ecs rightsize "+flags, says)
	}
}
