package e2e

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
)

const callLatency = 100 * time.Millisecond

var apiService = ecsservice.Name{Cluster: sample.Cluster, Service: sample.API}

// TestMeasureAlarmToUndo rings the alarm at a random moment of a bake, and counts the polls until the first write to AWS.
func TestMeasureAlarmToUndo(t *testing.T) {
	const runs = 20
	next := ecssteps.Revision{Definition: "api:2"}
	for name, prepare := range map[string]func(*account) rollout.Request{
		"ecs-deploy": func(a *account) rollout.Request {
			sample.AddAPI(a.Sandbox, sample.Options{Controller: sample.Rolling})
			return ecsdeploy.Deploy{Options: ecsdeploy.Options{Service: apiService}, Revision: next}
		},
		"ecs-replace": func(a *account) rollout.Request {
			sample.AddAPI(a.Sandbox, sample.Options{Controller: sample.CodeDeploy})
			return ecsreplace.Request{Service: apiService, Revision: next}
		},
		"ecs-replace-same": func(a *account) rollout.Request {
			sample.AddAPI(a.Sandbox, sample.Options{Controller: sample.Rolling})
			return ecsreplace.Request{Service: apiService}
		},
		"batch-replace": func(a *account) rollout.Request {
			sample.AddCrunch(a.Sandbox)
			r := batchreplace.Request{Environment: sample.Environment}
			r.AMI = sample.NewAMI
			return r
		},
		"lambda-release": func(a *account) rollout.Request {
			sample.AddThumbs(a.Sandbox)
			r := lambdarelease.Release{Source: a.t.TempDir(), Bucket: sample.Bucket}
			r.Function, r.Alias, r.Parameter, r.Shift = sample.Function, sample.Alias, "/thumbs", []int{10}
			a.must(os.WriteFile(filepath.Join(r.Source, "main.py"), nil, 0o600))
			return r
		},
	} {
		show := measurement(t, "AlarmToUndoVirtual/"+name, runs)
		var took []time.Duration
		for range runs {
			synctest.Test(t, func(t *testing.T) { took = append(took, virtualAccount(t, 0).alarmToUndo(prepare)) })
		}
		show(float64(slices.Max(took))/float64(rollout.DefaultPoll), "longest-polls")
	}
}

func (a *account) alarmToUndo(prepare func(*account) rollout.Request) time.Duration {
	var request rollout.Request
	a.Do(func() {
		request = prepare(a)
		a.CloudWatch.SetState(sample.Alarm, cloudwatch.OK)
	})
	a.Inject(gateway.Fault{Delay: callLatency})
	var rang time.Time
	j, err := kinds.NewEngine(rollout.Options{
		AWS: a.Config(), Table: "rollcall", Safeguards: journal.Safeguards{Bake: 10 * time.Minute, Alarms: []string{sample.Alarm}},
		Tell: func(e journal.Event) {
			if e.Text == "baking: 8m0s left" {
				rang = time.Now().Add(rand.N(time.Minute))
				time.AfterFunc(time.Until(rang), func() { a.Do(func() { a.CloudWatch.SetState(sample.Alarm, cloudwatch.Alarm) }) })
			}
		},
	}).Start(a.t.Context(), request)
	calls := a.Calls()
	first := slices.IndexFunc(calls, func(c gateway.Call) bool {
		return c.At.After(rang) && c.Service != "dynamodb" && !cloud.IsRead(c.Action())
	})
	if j == nil || j.Status != journal.Failed || first < 0 {
		a.t.Fatalf("it was not undone: %v", err)
	}
	return calls[first].At.Sub(rang)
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
		var took, own time.Duration
		most := 0
		for ; ctx.Err() == nil; took += tick {
			time.Sleep(tick)
			a.Do(func() {
				members := api.Group.Members()
				most = max(most, len(members))
				if slices.ContainsFunc(members, func(m *autoscaling.Member) bool {
					h := a.ECS.Host(m.Instance.ID)
					return m.State != autoscaling.InService || h == nil || h.Status == ecs.Draining && len(h.LiveTasks()) > 0
				}) {
					own += tick
				}
			})
		}
		show(float64(most), "most-hosts")
		show(took.Seconds(), "run-s")
		show(own.Seconds(), "aws-s")
		show(took.Seconds()/own.Seconds(), "run/aws")
	})
}
