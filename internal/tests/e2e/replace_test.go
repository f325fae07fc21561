package e2e

import (
	"slices"
	"testing"
	"time"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
)

// addAPI adds the sample's service, and returns it with its one task.
func (a *account) addAPI(o sample.Options) (api *sample.Setup, blue *ecs.Task) {
	a.Do(func() {
		api = sample.AddAPI(a.Sandbox, o)
		blue = api.Service.Tasks()[0]
	})
	return api, blue
}

// startReplace runs a replace in the background. wait returns once it has succeeded.
func (a *account) startReplace(definition string, poll time.Duration) (wait func() *journal.Journal) {
	var (
		ended *journal.Journal
		err   error
	)
	done := make(chan struct{})
	a.t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		e := kinds.NewEngine(rollout.Options{AWS: a.Config(), Table: "rollcall", Operator: "test", Poll: poll, SettleScale: sample.SettleScale})
		ended, err = e.Start(a.t.Context(), ecsreplace.Request{
			Service:  ecsservice.Name{Cluster: sample.Cluster, Service: sample.API},
			Revision: ecssteps.Revision{Definition: definition}, Timeout: 300 * poll,
		})
	}()
	return func() *journal.Journal {
		a.t.Helper()
		<-done
		a.must(err)
		return ended
	}
}

func TestAReplaceWithDaemonsAndManagedDraining(t *testing.T) {
	t.Parallel()
	a := openAccount(t, sandbox.Options{Speed: 120})
	a.createTable()
	a.roster.Fleet = roster.Fleet{} // these hosts have no deployment group
	api, blue := a.addAPI(sample.Options{Daemons: true, Wait: time.Minute})
	old := a.joinedHost(blue.Host.Instance.ID)
	old.awaitState(roster.Ready)

	// An empty host goes at once, so its hook is held up while the report is read.
	const complete = "CompleteLifecycleAction"
	release := a.Inject(gateway.Fault{Operation: complete, Failure: gateway.Drop})
	wait := a.startReplace("api:2", 200*time.Millisecond)
	var id string
	a.holds("a second host to join", func() bool {
		for _, h := range api.Cluster.Hosts() {
			id = h.Instance.ID
		}
		return id != old.id
	})
	fresh := a.joinedHost(id)
	old.awaitState(roster.Draining)
	a.await("the table to show the drain", func() bool {
		p := a.record(old.id).Presence
		return p != nil && p.Drain != nil
	})
	release()
	wait()

	fresh.awaitState(roster.Ready)
	if !slices.ContainsFunc(a.Calls("autoscaling:"+complete), func(c gateway.Call) bool {
		return c.Caller == old.id && c.Refusal == "" && c.Failure != gateway.Drop
	}) {
		t.Error("the old host's daemon did not complete its hook")
	}
	a.Do(func() {
		ended := a.AutoScaling.EndedActions()
		if len(ended) != 2 {
			t.Errorf("want rollcall's hook and ECS's to end, got %+v", ended)
		}
		for _, end := range ended {
			if end.Instance != old.id || end.Expired || end.Result != autoscaling.Continue ||
				blue.StoppedAt.IsZero() || end.At.Before(blue.StoppedAt) {
				t.Errorf("blue stopped at %s, and a hook ended as %+v", blue.StoppedAt, end)
			}
		}
		green := a.ECS.Host(fresh.id).LiveTasks()
		if ids := api.Group.InstanceIDs(); !slices.Equal(ids, []string{fresh.id}) || len(green) != 1 || green[0].Definition.Image != sample.NextImage {
			t.Errorf("want only %s, running green; the group has %v, and that host %+v", fresh.id, ids, green)
		}
		if s := api.Service; len(s.Outages)+len(s.SharedHosts) > 0 {
			t.Errorf("outages: %v; shared hosts: %v", s.Outages, s.SharedHosts)
		}
	})
}
