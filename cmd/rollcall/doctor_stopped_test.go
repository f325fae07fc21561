package main

import (
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
)

func TestDoctorNamesAStoppedInstanceThatIsSelectedByTag(t *testing.T) {
	for name, mend := range map[string]func(*sandbox.Sandbox, *ec2.Instance){
		"start":     func(sb *sandbox.Sandbox, i *ec2.Instance) { sb.EC2.Start(i.ID) },
		"terminate": func(sb *sandbox.Sandbox, i *ec2.Instance) { sb.EC2.Terminate(i.ID) },
		"untag":     func(_ *sandbox.Sandbox, i *ec2.Instance) { delete(i.Tags, "role") },
	} {
		t.Run(name, func(t *testing.T) {
			inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
				web, ids := addWeb(sb, codedeploy.GroupSpec{TagFilters: []codedeploy.TagFilter{{Key: "role", Value: "web"}}})
				var spare *ec2.Instance
				sb.Do(func() {
					web.SeedRelease("v1", time.Hour, ids...)
					spare = sb.EC2.Launch(ec2.Spec{Tags: map[string]string{"role": "web"}})
					sb.EC2.FinishBoot(spare.ID)
					sb.EC2.Stop(spare.ID)
				})
				defer startOn(sb, sample.Settings("rollcall"), ids...).Close()
				time.Sleep(5 * time.Minute)
				s.expect(exitDone, "doctor --asg web", "stopped_instance (a note", spare.ID)

				sb.Do(func() { mend(sb, spare) })
				time.Sleep(5 * time.Minute)
				if out := s.expect(exitDone, "doctor --asg web"); strings.Contains(out.both, "stopped_instance") {
					s.Errorf("the fix did not clear the note:\n%s", out.both)
				}
				var release *codedeploy.Deployment
				var err error
				sb.Do(func() { release, err = web.Release("v2") })
				must(s, err)
				s.gateOnWeb(sb, exitDone, "--deployment "+release.ID, "2 of 2")
			})
		})
	}
}
