package hostsreplace_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
)

func TestAHostOfAnEarlierBatchThatFailsStopsTheRollout(t *testing.T) {
	play(t, balanced, func(s *scene) {
		s.add(ec2.Spec{AMI: newAMI})
		s.atBatch(2, func() { s.Group.Members()[2].Balanced.SetPassing(false) })
		s.Run(s.replace, journal.Paused, "of the new version too, is not healthy")
		s.Do(func() {
			if amis := s.AMIs(); !slices.Equal(amis, []string{oldAMI, oldAMI, newAMI}) {
				s.t.Errorf("the hosts have %v", amis)
			}
		})
	})
}

func TestADaemonServiceMustRunOnTheNewHosts(t *testing.T) {
	play(t, sample.PoolOptions{Services: 1}, func(s *scene) {
		var proxy *ecs.Workload
		s.Do(func() {
			d, _ := s.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "proxy", MemoryMiB: 64, HealthCheck: true})
			proxy, _ = s.Cluster.CreateService(ecs.ServiceSpec{Name: "proxy", Definition: d, Strategy: ecs.Daemon})
			s.Cluster.Settle()
		})
		s.ship(newAMI, "app1, proxy")
		s.Do(func() { proxy.NewTasksFail = true })
		s.add(ec2.Spec{AMI: thirdAMI})
		s.Run(s.replace, journal.Failed, "proxy")
		s.allOn(s.t, newAMI)
	})
}

func TestARollbackEndsAnOutage(t *testing.T) {
	for _, balanced := range []bool{false, true} {
		t.Run(fmt.Sprint("balanced ", balanced), func(t *testing.T) {
			play(t, sample.PoolOptions{Services: 2, Balanced: balanced}, func(s *scene) {
				s.ship(newAMI)
				services := s.Services
				s.Do(func() {
					s.ECS.BreaksTasks, s.Services = func(i *ec2.Instance) bool { return i.AMI == newAMI }, nil
					for _, task := range slices.Concat(services[0].Tasks(), services[1].Tasks()) {
						task.Exit()
					}
				})
				time.Sleep(10 * time.Second)
				s.Run(s.rollBack, journal.Succeeded)
				s.allOn(s.t, oldAMI)
			})
		})
	}
}

func TestAServiceThatIsDownAlreadyMustBeNamed(t *testing.T) {
	play(t, sample.PoolOptions{Hosts: 1, Services: 1, Tasks: 1, Balanced: true}, func(s *scene) {
		s.Do(func() {
			s.Services[0].NewTasksFail = true
			s.Services[0].Tasks()[0].Exit()
			s.Services = nil
		})
		s.add(ec2.Spec{AMI: newAMI})
		s.Run(s.replace, journal.Failed, "it was down before too")
		s.ask.AllowOutage = []string{"app1"}
		s.Run(s.replace, journal.Succeeded)
		s.allOn(s.t, newAMI)
	})
}

func TestTheWayBackIsWhatServedAndNotWhatAScaleOutLaunched(t *testing.T) {
	play(t, balanced, func(s *scene) {
		s.add(ec2.Spec{AMI: ec2.DeadAMI})
		s.Do(func() {
			s.Group.TemplateVersion = "2"
			s.Group.ScaleTo(4)
			s.settings = s.describe()
		})
		time.Sleep(time.Minute)
		s.ship(newAMI)
		s.Run(s.rollBack, journal.Succeeded)
		s.allOn(s.t, oldAMI)
	})
}

func TestARollbackTakesBackAStrayHostAndNoMore(t *testing.T) {
	play(t, balanced, func(s *scene) {
		s.ship(newAMI)
		s.add(ec2.Spec{AMI: thirdAMI})
		s.atBatch(2, func() { s.Group.LimitLaunches(0) })
		s.Leave(s.Run(s.replace, journal.Paused))
		s.Do(func() { s.Group.LimitLaunches(-1) })
		s.add(ec2.Spec{AMI: ec2.DeadAMI})
		s.Run(s.replace, journal.Failed)
		s.Run(s.rollBack, journal.Succeeded)
		s.allOn(s.t, newAMI)
	})
}

func TestAGroupThatChoosesItsZonesEndsEven(t *testing.T) {
	for _, hosts := range []int{3, 6, 9} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			play(t, sample.PoolOptions{Hosts: hosts, Balanced: true}, func(s *scene) {
				s.Do(func() { s.Group.Overrides = []autoscaling.Override{{InstanceType: "m5.large"}} })
				s.ship(newAMI)
				if zones := s.perZone(); slices.Max(zones) != slices.Min(zones) {
					s.t.Errorf("the zones have %v", zones)
				}
			})
		})
	}
}

func TestTheCanaryHasTasksToMove(t *testing.T) {
	play(t, sample.PoolOptions{Hosts: 5, Services: 1, Tasks: 1}, func(s *scene) {
		var busy *ecs.Host
		s.Do(func() {
			s.Services[0].Tasks()[0].Host.SetStatus(ecs.Draining) // so that the task is not on the first host
		})
		time.Sleep(time.Minute)
		s.Do(func() { busy = s.Services[0].Tasks()[0].Host })
		s.add(ec2.Spec{AMI: newAMI})
		s.Safeguards.Approve = true
		s.Run(s.replace, journal.Paused, "draining "+busy.Instance.ID)
	})
}

func TestRunningAgainWithRaiseMaxGoesOnFromAFullGroup(t *testing.T) {
	play(t, sample.PoolOptions{Balanced: true, Max: 5}, func(s *scene) {
		s.add(ec2.Spec{AMI: newAMI})
		s.During(s.replace, "await", 0, func(*journal.Journal) { s.Do(func() { s.Group.ScaleTo(5) }) }, journal.Paused, "--raise-max")
		s.ask.RaiseMax, s.settings = true, "min 3, desired 5, max 5, 0 protected, suspended []"
		s.Run(s.replace, journal.Succeeded)
		s.allOn(s.t, newAMI)
	})
}

func TestAsManyHostsStayProtectedAsWere(t *testing.T) {
	play(t, sample.PoolOptions{Hosts: 2, Balanced: true}, func(s *scene) {
		s.Do(func() {
			s.Group.Members()[0].SetProtected(true)
			s.settings, s.ask.BatchSize = s.describe(), 2
		})
		s.ship(newAMI)
	})
}

func TestWithNoWayBackTheFailureSaysWhatTheGroupLaunches(t *testing.T) {
	play(t, balanced, func(s *scene) {
		s.Do(func() { s.EC2.Images[oldAMI] = ec2.Image{Missing: true} })
		s.add(ec2.Spec{AMI: ec2.DeadAMI})
		s.Run(s.replace, journal.Failed, "cannot be put back on version 1", "the group launches version 2")
		s.ship(newAMI)
	})
}
