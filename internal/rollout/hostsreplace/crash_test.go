package hostsreplace_test

import (
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/tests/rollouttest"
)

func patching(name string, o sample.PoolOptions, ami string) rollouttest.Case {
	o.Hosts = 2
	c := rollouttest.Case{Name: name, Fails: ami == ec2.DeadAMI, Poll: time.Second}
	c.SetUp = func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
		s := newScene(t, sb, o)
		s.add(ec2.Spec{AMI: ami})
		s.ask.Timeout = 15 * time.Second
		return rollouttest.Scene{
			Request: s.replace, TakeBack: s.rollBack,
			Finished: func(t *testing.T) { s.allOn(t, ami) }, Original: func(t *testing.T) { s.allOn(t, oldAMI) },
		}
	}
	return c
}

func TestCrash(t *testing.T) {
	rollback := rollouttest.Case{Name: "rollback", Rollback: true, Poll: time.Second}
	rollback.SetUp = func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
		sb.Do(func() { sb.SSM.Put("/ami", oldAMI) })
		s := newScene(t, sb, sample.PoolOptions{Hosts: 1, AMI: "resolve:ssm:/ami"})
		s.Do(func() { sb.SSM.Put("/ami", newAMI) })
		s.Run(s.replace, journal.Succeeded)
		return rollouttest.Scene{
			Request:  s.rollBack,
			Finished: func(t *testing.T) { s.allOn(t, oldAMI) }, Original: func(t *testing.T) { s.allOn(t, newAMI) },
		}
	}
	rollouttest.Crash(t, patching("cluster", clustered, newAMI), patching("dead AMI", balanced, ec2.DeadAMI), rollback)
}

func TestTheFirstBatchIsTheCanary(t *testing.T) {
	rollouttest.Guarded(t, "ROLLCALL_AMI="+newAMI, patching("guarded", clustered, newAMI))
}
