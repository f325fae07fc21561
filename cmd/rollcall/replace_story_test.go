package main

import (
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
)

func TestRightsizeThenReplaceOntoTheSmallerHost(t *testing.T) {
	for name, revision := range map[string]string{"the running revision": "", "a new revision": " --task-definition api:2"} {
		t.Run(name, func(t *testing.T) {
			inEmpty(t, func(s shell, sb *sandbox.Sandbox) { downsize(s, sb, revision) })
		})
	}
}

func downsize(s shell, sb *sandbox.Sandbox, revision string) {
	const service = " --cluster prod --service api"
	var (
		api *sample.Setup
		old *ecs.Host
	)
	sb.Do(func() {
		api = sample.AddAPI(sb, sample.Options{})
		old = api.Service.Tasks()[0].Host
	})
	advice := decode[struct {
		Candidates []struct {
			Type string `json:"instance_type"`
		} `json:"candidates"`
	}](s, s.expect(exitDone, "ecs rightsize --json"+service).stdout)
	if len(advice.Candidates) == 0 {
		s.Fatal("rightsize has no candidate")
	}
	smaller := advice.Candidates[0].Type
	sb.Do(func() { api.Template.AddVersion(ec2.Spec{Type: smaller}) })

	replace := "ecs replace --if-needed" + service + revision
	s.expect(exitDone, replace+" --dry-run", "from m5.xlarge to "+smaller)
	s.expect(exitDone, replace+" --json", `"status":"succeeded"`)
	s.expect(exitDone, replace+" --json", `"status":"unneeded"`)
	s.expect(exitDone, "rollouts list", old.Instance.ID, smaller)
	sb.Do(func() {
		var live []*ecs.Task
		for _, h := range api.Cluster.Hosts() {
			live = append(live, h.LiveTasks()...)
		}
		if len(live) != 1 || !live[0].Healthy || live[0].Host.Instance.Type != smaller {
			s.Fatalf("want one healthy task on a %s, got %+v", smaller, live)
		}
		if left := live[0].Host.Remaining().MemoryMiB; left >= live[0].Definition.MemoryMiB {
			s.Errorf("the new host has %d MiB left, which would seat a second task", left)
		}
		if ids := api.Group.InstanceIDs(); old.Instance.Up || len(ids) != 1 || len(api.Service.Outages) > 0 {
			s.Errorf("the old host is up: %t; the group has %v; outages: %v", old.Instance.Up, ids, api.Service.Outages)
		}
	})
}
