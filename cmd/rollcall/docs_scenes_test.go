package main

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/imds"
)

// scenes are what has happened in the sample account before a console block. A page names one in a comment.
// Some also say what must serve once the page's commands have run.
var scenes = map[string]func(shell, *sample.Account){
	"sample": func(shell, *sample.Account) {},
	"broken image": func(s shell, a *sample.Account) {
		a.Do(func() {
			web := a.CodeDeploy.Groups()[0]
			web.Fails = func(id, _ string) *codedeploy.Failure {
				if a.EC2.Instance(id).AMI != badImage {
					return nil
				}
				return &codedeploy.Failure{Script: "start.sh", LogTail: "start.sh: line 4: java: command not found\n"}
			}
			a.EC2.Terminate(a.Spare)
			a.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "web-v2", Desired: 2, Max: 2, Template: ec2.Spec{AMI: badImage}}).FinishBoots()
			web.Attach("web-v2")
		})
		s.Cleanup(daemons.Start(a.Sandbox, daemons.Options{
			Config: sample.Settings("rollcall"), Wanted: func(i *ec2.Instance) bool { return i.AMI == badImage },
		}).Close)
		s.expect(exitNo, "wait --asg web-v2")
		time.Sleep(10 * time.Minute)
	},
	"bad release": func(s shell, a *sample.Account) {
		s.Cleanup(func() { s.wantInstalled(a.Sandbox, sample.Revision) })
		s.release(a, "shop-2.zip")
		time.Sleep(time.Hour)
	},
	"release to roll back": func(s shell, a *sample.Account) { s.bakeInPipeline(a, "rolled back by oncall@laptop") },
	"release to abort":     func(s shell, a *sample.Account) { s.bakeInPipeline(a, "aborted by oncall@laptop") },
	"release to approve": func(s shell, a *sample.Account) {
		s.endsOnWorker(a, pushWorker(a))
		s.expect(exitNo, deployWorker+" --approve --alarm errors")
		s.vars["ROLLCALL_OPERATOR"] = "oncall@laptop"
	},
	"table down":        shell.loseTable,
	"cancelled replace": func(s shell, _ *sample.Account) { s.cancelReplace() },
	"moved tag":         func(_ shell, a *sample.Account) { pushWorker(a) },
	"deployed tag": func(s shell, a *sample.Account) {
		s.endsOnWorker(a, runningWorker(a))
		pushWorker(a)
		s.expect(exitDone, deployWorker)
		time.Sleep(time.Hour)
	},
	"failed deploy": func(s shell, a *sample.Account) { s.failDeploy(a) },
	"mended cause": func(s shell, a *sample.Account) {
		digest := s.failDeploy(a)
		a.Do(func() { delete(a.ECS.Flaws, digest) })
		s.endsOnWorker(a, digest)
	},
	"released function": func(s shell, a *sample.Account) {
		s.endsOnFirstZip(a)
		s.expect(exitDone, releaseFlags+"--source build --alias live")
		time.Sleep(time.Hour)
	},
	"maintenance": func(_ shell, a *sample.Account) {
		a.Do(func() {
			begins := a.Now().Add(48 * time.Hour).Truncate(time.Hour)
			for _, m := range slices.Concat(a.Worker.Group.Members(), a.API.Group.Members()) {
				a.Metadata.Notices(m.Instance.ID).Maintenance = []imds.Maintenance{
					{ID: "instance-event-1", Code: "system-reboot", State: "active", NotBefore: begins, NotAfter: begins.Add(2 * time.Hour)},
				}
			}
		})
		time.Sleep(time.Minute)
	},
	"stuck drain": func(s shell, a *sample.Account) {
		a.Do(func() {
			a.Worker.Group.Min = 0
			_, err := a.Worker.Service.Tasks()[0].Host.RunTask(a.Worker.Service.Definition)
			must(s, err)
			must(s, a.Worker.Group.Members()[0].Terminate(true))
		})
		time.Sleep(2 * time.Minute)
	},
}

func pushWorker(a *sample.Account) (digest string) {
	a.Do(func() { digest = a.ECR.Repository(sample.WorkerImage).Push("latest", "worker 2").Digest })
	return digest
}

const releaseShop = "codedeploy release --application shop --group web --revision s3://releases/"

// failDeploy returns the digest that has failed.
func (s shell) failDeploy(a *sample.Account) string {
	digest := pushWorker(a)
	a.Do(func() { a.ECS.Flaws[digest] = ecs.CrashLoops })
	s.expect(exitFailed, deployWorker)
	time.Sleep(time.Hour)
	return digest
}

// bakeInPipeline leaves a release baking. The page must stop it, as the person on call, and the pipeline must then say so.
func (s shell) bakeInPipeline(a *sample.Account, says string) {
	s.endsOnWorker(a, runningWorker(a))
	pushWorker(a)
	pipeline := s
	pipeline.vars = map[string]string{"ROLLCALL_OPERATOR": "ci@runner"}
	s.vars["ROLLCALL_OPERATOR"] = "oncall@laptop"
	var running sync.WaitGroup
	s.Cleanup(running.Wait)
	running.Go(func() {
		if out, status := pipeline.exec(strings.Fields(deployWorker + " --bake 30m")); status != exitFailed || !strings.Contains(out.stderr, says) {
			s.Errorf("the pipeline exits %d, and says:\n%s", status, out.both)
		}
	})
	time.Sleep(5 * time.Minute)
}

// loseTable makes a release of each sort, and then has DynamoDB fail until the page has gone back by hand for the last of them.
func (s shell) loseTable(a *sample.Account) {
	s.endsOnWorker(a, runningWorker(a))
	s.endsOnFirstZip(a)
	s.Cleanup(func() { s.wantInstalled(a.Sandbox, sample.Revision) })
	a.Do(func() { a.ECR.Repository(sample.WorkerImage).Push("2.0", "worker 2") })
	s.expect(exitDone, deployWorker+" --image "+strings.TrimSuffix(sample.WorkerImage, "latest")+"2.0")
	s.expect(exitDone, releaseFlags+"--source build --alias live")
	s.expect(exitDone, releaseShop+"shop-2.zip")
	time.Sleep(time.Hour)
	var back atomic.Bool
	a.Inject(gateway.Fault{Service: "dynamodb", Failure: gateway.ErrorBefore, When: func(gateway.Call) bool { return !back.Load() }})
	a.Inject(gateway.Fault{Operation: "CreateDeployment", After: func(gateway.Call) { back.Store(true) }})
}

// runningWorker has the digests that the service's tasks run.
func runningWorker(a *sample.Account) (digests string) {
	a.Do(func() {
		var all []string
		for _, task := range a.Worker.Service.Tasks() {
			all = append(all, task.Digests[sample.Worker])
		}
		digests = strings.Join(slices.Compact(all), ",")
	})
	return digests
}

func (s shell) endsOnWorker(a *sample.Account, digest string) {
	s.Cleanup(func() {
		if got := runningWorker(a); got != digest || got == "" {
			s.Errorf("the page leaves %q running, want %s", got, digest)
		}
	})
}

func (s shell) endsOnFirstZip(a *sample.Account) {
	live := func() (hash string) {
		a.Do(func() { hash = a.Lambda.Function(sample.Function).Resolve(sample.Alias).SHA256 })
		return hash
	}
	first := live()
	s.Cleanup(func() {
		if live() != first {
			s.Error("the page does not bring the first zip back")
		}
	})
}
