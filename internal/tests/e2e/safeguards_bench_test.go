package e2e

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

const callLatency = 100 * time.Millisecond

var apiService = ecsservice.Name{Cluster: sample.Cluster, Service: sample.API}

// baking is a release that bakes, and its rollback, which is nil if the kind has none.
type baking struct{ release, rollback rollout.Request }

var (
	nextRevision = ecssteps.Revision{Definition: "api:2"}
	apiRollback  = kinds.ECSRollback(ecsdeploy.Rollback{Options: ecsdeploy.Options{Service: apiService}})
)

// bakingKinds fill a sandbox, with the world held.
var bakingKinds = map[string]func(*account) baking{
	"ecs-deploy": func(a *account) baking {
		sample.AddAPI(a.Sandbox, sample.Options{Controller: sample.Rolling})
		return baking{ecsdeploy.Deploy{Options: ecsdeploy.Options{Service: apiService}, Revision: nextRevision}, apiRollback}
	},
	"ecs-replace": func(a *account) baking {
		sample.AddAPI(a.Sandbox, sample.Options{Controller: sample.CodeDeploy})
		return baking{ecsreplace.Request{Service: apiService, Revision: nextRevision}, apiRollback}
	},
	"ecs-replace-same": func(a *account) baking {
		sample.AddAPI(a.Sandbox, sample.Options{Controller: sample.Rolling})
		return baking{ecsreplace.Request{Service: apiService}, apiRollback}
	},
	"batch-replace": func(a *account) baking {
		sample.AddCrunch(a.Sandbox)
		r := batchreplace.Request{Environment: sample.Environment}
		r.AMI = sample.NewAMI
		return baking{release: r}
	},
	"batch-handover": func(a *account) baking {
		sample.AddCrunch(a.Sandbox)
		_, err := a.Batch.AddEnvironment(sample.EnvironmentRequest("crunch-2", sample.NewAMI))
		a.must(err)
		return baking{release: batchreplace.Handover{Environment: "crunch-2", Queues: []string{sample.Queue}}}
	},
	"lambda-release": func(a *account) baking {
		sample.AddThumbs(a.Sandbox)
		r := lambdarelease.Release{Source: a.t.TempDir(), Bucket: sample.Bucket}
		r.Function, r.Alias, r.Parameter, r.Shift = sample.Function, sample.Alias, "/thumbs", []int{10}
		a.must(os.WriteFile(filepath.Join(r.Source, "main.py"), nil, 0o600))
		return baking{r, lambdarelease.Rollback{Options: lambdarelease.Options{Function: sample.Function}}}
	},
	"codedeploy-release": func(a *account) baking {
		hosts := a.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: "api", Desired: 3})
		hosts.FinishBoots()
		group := a.CodeDeploy.CreateGroup(codedeploy.GroupSpec{Application: "shop", Name: "api", AutoScalingGroups: []string{"api"}})
		group.SeedRelease("v1.zip", time.Hour, hosts.InstanceIDs()...)
		o := codedeployrelease.Options{Fleet: roster.Fleet{Application: "shop", Group: "api"}}
		return baking{codedeployrelease.Release{Options: o, Revision: "s3://releases/v2.zip"}, codedeployrelease.Rollback{Options: o}}
	},
}

// TestMeasureTimeToUndo stops a bake at a random moment in each way, and counts the polls until the first write to AWS.
func TestMeasureTimeToUndo(t *testing.T) {
	const runs = 20
	for name, prepare := range bakingKinds {
		for _, way := range []string{"alarm", "abort", "rollback"} {
			if way == "rollback" && strings.HasPrefix(name, "batch") {
				continue
			}
			t.Run(way+"/"+name, func(t *testing.T) {
				show := measurement(t, "TimeToUndoVirtual/"+way+"/"+name, runs)
				var took []time.Duration
				for range runs {
					synctest.Test(t, func(t *testing.T) { took = append(took, virtualAccount(t, 0).timeToUndo(prepare, way)) })
				}
				show(float64(slices.Max(took))/float64(rollout.DefaultPoll), "longest-polls")
			})
		}
	}
}

func (a *account) timeToUndo(prepare func(*account) baking, way string) time.Duration {
	var requests baking
	a.Do(func() {
		requests = prepare(a)
		a.CloudWatch.SetState(sample.Alarm, cloudwatch.OK)
	})
	a.Inject(gateway.Fault{Delay: callLatency})
	var (
		asked    time.Time
		stopping sync.WaitGroup
	)
	j, err := kinds.NewEngine(rollout.Options{
		AWS: a.Config(), Table: "rollcall", Safeguards: journal.Safeguards{Bake: 3 * time.Minute, Alarms: []string{sample.Alarm}},
		Tell: func(e journal.Event) {
			if e.Text == "baking: 2m0s left" {
				id := e.Journal.ID
				asked = time.Now().Add(rand.N(time.Minute))
				stopping.Go(func() {
					time.Sleep(time.Until(asked))
					a.must(a.stopBy(way, id, requests.rollback))
				})
			}
		},
	}).Start(a.t.Context(), requests.release)
	stopping.Wait()
	calls := a.Calls()
	first := slices.IndexFunc(calls, func(c gateway.Call) bool {
		return c.At.After(asked) && c.Service != "dynamodb" && !cloud.IsRead(c.Action())
	})
	if j == nil || (j.Status != journal.Failed && j.Status != journal.Aborted) || first < 0 {
		a.t.Fatalf("it was not undone: %v", err)
	}
	return calls[first].At.Sub(asked)
}

func (a *account) stopBy(way, id string, rollback rollout.Request) (err error) {
	switch colleague := kinds.NewEngine(rollout.Options{AWS: a.Config(), Table: "rollcall", Operator: "alice"}); way {
	case "abort":
		_, err = colleague.Abort(a.t.Context(), id)
	case "rollback":
		_, err = colleague.Start(a.t.Context(), rollback)
	default:
		a.Do(func() { a.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm) })
	}
	return err
}

// TestMeasureBatches moves 50 hosts, 5 at a time. AWS's own waits are the times during which,
// by the sandbox's state, a host boots, a task moves or a host leaves.
func TestMeasureBatches(t *testing.T) {
	const hosts, tick = 50, 100 * time.Millisecond
	show := measurement(t, "BatchesVirtual", 1)
	synctest.Test(t, func(t *testing.T) {
		a := virtualAccount(t, 0)
		api, _ := a.addAPI(sample.Options{Controller: sample.Rolling, Tasks: hosts, Hosts: hosts, MaxHosts: hosts + 5})
		a.Inject(gateway.Fault{Delay: callLatency})
		ctx, ended := context.WithCancel(t.Context())
		go func() {
			defer ended()
			e := kinds.NewEngine(rollout.Options{AWS: a.Config(), Table: "rollcall"})
			if _, err := e.Start(ctx, ecsreplace.Request{Service: apiService, BatchSize: 5}); err != nil {
				t.Error(err)
			}
		}()
		took, own, most := a.watchReplacement(ctx, api.Group, tick)
		show(float64(most), "most-hosts")
		show(took.Seconds(), "run-s")
		show(own.Seconds(), "aws-s")
		show(took.Seconds()/own.Seconds(), "run/aws")
	})
}
