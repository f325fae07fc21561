package scenario

import (
	"strings"
	"testing"
	"time"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/dynamodb"
	"rollcall/internal/sandbox/gateway"
)

func TestUnansweredCreate(t *testing.T) {
	for name, c := range map[string]struct {
		fault gateway.Fault
		kill  bool
	}{
		"reply lost":                     {fault: gateway.Fault{Failure: gateway.HangUp}},
		"500 after the effect":           {fault: gateway.Fault{Failure: gateway.ErrorAfter}},
		"500 before the effect":          {fault: gateway.Fault{Failure: gateway.ErrorBefore}},
		"request slow":                   {fault: gateway.Fault{Delay: 28 * time.Second}},
		"leader killed after the effect": {fault: gateway.Fault{Failure: gateway.HangUp}, kill: true},
		"leader killed before it":        {fault: gateway.Fault{Failure: gateway.Drop}, kill: true},
	} {
		t.Run(name, func(t *testing.T) {
			spec := allAtOnce
			spec.InstallTime = time.Second // over before any search is, so a resend would be accepted
			bothWays(t, spec, func(s shop) {
				fault := c.fault
				fault.Operation, fault.Times = "CreateDeployment", 1
				if read(s.scene, func() bool { return s.CodeDeploy.Switches.RevisionRequired }) {
					fault.When = func(call gateway.Call) bool { return strings.Contains(string(call.Body), `"revision"`) }
				}
				if c.kill {
					fault.After = func(call gateway.Call) { s.fleet.Kill(call.Caller) }
				}
				s.Inject(fault)
				ids := s.replace("green", 3)
				if c.kill {
					s.until(2*time.Minute, "a takeover", func() bool { return s.fleet.Sum("rollcall_lease_takeovers_total") == 1 })
					ids = s.fleet.IDs()
				}
				s.ready(3*time.Minute, "v1", ids...)
				time.Sleep(40 * time.Second)
				s.settle(1)
			})
		})
	}
}

func TestRequestThatLandsTooLateIsCounted(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		s.Inject(gateway.Fault{Operation: "CreateDeployment", Delay: 4 * time.Minute, Times: 1})
		s.ready(3*time.Minute, "v1", s.replace("green", 2)...)
		s.settle(1)
		time.Sleep(6 * time.Minute)
		s.settle(2)
		s.wantMetric(1, "rollcall_redundant_deployments_total")
	})
}

func TestLeaderHandsOver(t *testing.T) {
	for name, lose := range map[string]func(s shop, leader string){
		"stopped": func(s shop, leader string) { s.fleet.Stop(leader) },
		"frozen":  func(s shop, leader string) { s.fleet.Freeze(leader, 30*time.Second) },
		"cut off": func(s shop, leader string) { s.Inject(gateway.Fault{Caller: leader, Failure: gateway.Drop}) },
		"cut off from CodeDeploy alone": func(s shop, leader string) {
			s.Inject(gateway.Fault{Caller: leader, Service: "codedeploy", Failure: gateway.Drop})
		},
		"terminated": func(s shop, leader string) {
			s.Do(func() { s.AutoScaling.Group("green").DeregistrationDelay = 5 * time.Minute })
			s.must(func() error { return s.AutoScaling.Member(leader).Terminate(true) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			playShop(t, allAtOnce, func(s shop) {
				ids := s.replace("green", 3)
				s.Do(func() { s.CodeDeploy.StopAgent(ids[2]) })
				time.Sleep(45 * time.Second)
				if leader := s.fleet.Leader(); leader != ids[0] {
					s.t.Fatalf("%q leads, want the first to boot", leader)
				}
				lose(s, ids[0])
				s.until(3*time.Minute, "a new leader", func() bool { return s.fleet.Status(ids[1]).Leader || s.fleet.Status(ids[2]).Leader })
				s.Do(func() { s.CodeDeploy.StartAgent(ids[2]) })
				s.ready(time.Minute, "v1", ids[1:]...)
				s.wantCalls(1, create)
			})
		})
	}
}

func TestLongestWaitSurvivesAChangeOfLeader(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		ids := s.replace("green", 3)
		s.Do(func() { s.CodeDeploy.StopAgent(ids[2]) })
		time.Sleep(150 * time.Second)
		s.fleet.Stop(s.fleet.Leader())
		s.until(70*time.Second, "the deployment", func() bool { return len(s.catchUps()) == 1 })
	})
}

func TestMissingTableIsOutlasted(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		s.Do(func() { s.DynamoDB.DropTable("rollcall") })
		ids := s.replace("green", 2)
		time.Sleep(2 * time.Minute)
		s.wantReason(ids[0], "rollcall init")
		if err := s.fleet.Agent(ids[0]).Stuck(); err != nil {
			s.t.Error(err)
		}
		s.Do(func() { s.DynamoDB.MakeTable("rollcall") })
		s.ready(2*time.Minute, "v1", ids...)
		s.settle(1)
	})
}

func TestDenialNamesTheAction(t *testing.T) {
	for _, operation := range []string{"ListDeployments", "CreateDeployment"} {
		t.Run(operation, func(t *testing.T) {
			playShop(t, allAtOnce, func(s shop) {
				lift := s.Inject(gateway.Fault{Operation: operation, Failure: gateway.Deny})
				ids := s.replace("green", 2)
				time.Sleep(time.Minute)
				s.wantReason(ids[1], "allow the IAM action codedeploy:"+operation)
				lift()
				s.ready(2*time.Minute, "v1", ids...)
			})
		})
	}
}

func TestDeletedRecordIsRebuilt(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		id := s.replace("green", 1)[0]
		s.ready(2*time.Minute, "v1", id)
		s.Do(func() { s.DynamoDB.Delete("rollcall", "fleet#shop/web", "node#"+id) })
		s.until(2*time.Minute, "the proof to be stored again", func() bool {
			s.reach(0, roster.Ready, id)
			return read(s.scene, func() bool { return len(s.DynamoDB.Get("rollcall", "fleet#shop/web", "node#"+id)) == 6 })
		})
		s.settle(1)
	})
}

func TestNewerRecordIsLeftAlone(t *testing.T) {
	playShop(t, allAtOnce, func(s shop) {
		ids := s.replace("green", 2)
		newer := dynamodb.Item{"pk": dynamodb.String("fleet#shop/web"), "sk": dynamodb.String("node#" + ids[1]), "format": dynamodb.Number("2")}
		s.must(func() error { return s.DynamoDB.Put("rollcall", newer) })
		s.ready(5*time.Minute, "v1", ids[0])
		s.reach(time.Minute, roster.Unreadable, ids[1])
		s.wantReason(ids[1], "newer rollcall")
		if got := read(s.scene, func() dynamodb.Item { return s.DynamoDB.Get("rollcall", "fleet#shop/web", "node#"+ids[1]) }); len(got) != 3 {
			s.t.Errorf("the record was changed: %v", got)
		}
	})
}
