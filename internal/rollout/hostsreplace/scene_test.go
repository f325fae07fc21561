package hostsreplace_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostsreplace"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/testmode"
)

var calls policytest.Tally

func TestMain(m *testing.M) { calls.Main(m, policy.HostsReplace) }

const oldAMI, newAMI, thirdAMI = "ami-00000000000000001", "ami-00000000000000002", "ami-00000000000000003"

var (
	balanced  = sample.PoolOptions{Balanced: true}
	clustered = sample.PoolOptions{Services: 2}
)

// scene is a group on oldAMI. One of AWS's minutes takes a second.
type scene struct {
	*sandbox.Sandbox
	*sample.Pool
	rollouttest.Operator
	t   *testing.T
	ask hostsreplace.Replace
	// settings are what every rollout must leave as they are.
	settings string
	// fewest is the least number of hosts that served as one left, and most the largest size of the group.
	fewest, most int
}

func newScene(t *testing.T, sb *sandbox.Sandbox, o sample.PoolOptions) *scene {
	s := &scene{Sandbox: sb, t: t, Operator: rollouttest.Operator{T: t, AWS: sb.Config()}}
	sb.ForgetCalls() // those that made the table
	t.Cleanup(func() { calls.Add(slices.DeleteFunc(sb.Calls(), byDaemon)) })
	sb.Do(func() {
		o.AMI = cmp.Or(o.AMI, oldAMI)
		s.Pool = sample.AddPool(sb, o)
		s.settings, s.fewest = s.describe(), s.Serving()
		sb.AutoScaling.Observe(func(m *autoscaling.Member) {
			if s.most = max(s.most, len(s.Group.Members())); m.State == autoscaling.Terminating {
				s.fewest = min(s.fewest, s.Serving())
			}
		})
	})
	s.ask.Group, s.ask.Timeout = s.Group.Name, 30*time.Second
	return s
}

func byDaemon(c gateway.Call) bool { return strings.HasPrefix(c.Caller, "i-") }

func play(t *testing.T, o sample.PoolOptions, story func(*scene)) {
	if strings.Contains(t.Name(), "/") { // one case of a sweep
		testmode.SampleByName(t, 4)
	}
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { story(newScene(t, rollouttest.Sandbox(t), o)) })
}

func (s *scene) describe() string {
	protected := slices.DeleteFunc(s.Group.Members(), func(m *autoscaling.Member) bool { return !m.Protected || !m.Counted() })
	return fmt.Sprintf("min %d, desired %d, max %d, %d protected, suspended %v",
		s.Group.Min, s.Group.Desired, s.Group.Max, len(protected), s.Group.SuspendedProcesses())
}

func (s *scene) replace() rollout.Request  { return s.ask }
func (s *scene) rollBack() rollout.Request { return hostsreplace.Rollback{Options: s.ask.Options} }

// add makes a version, and asks for it.
func (s *scene) add(spec ec2.Spec) {
	s.Do(func() { s.ask.Version = fmt.Sprint(s.Template.AddVersion(spec)) })
}

func (s *scene) ship(ami string, says ...string) {
	s.t.Helper()
	s.add(ec2.Spec{AMI: ami})
	s.Run(s.replace, journal.Succeeded, says...)
	s.allOn(s.t, ami)
}

// allOn checks the hosts, what the group would launch next, and all that a rollout must leave as it was.
func (s *scene) allOn(t *testing.T, ami string) {
	t.Helper()
	s.has(t, ami, slices.Repeat([]string{ami}, s.Group.Desired)...)
}

func (s *scene) has(t *testing.T, launches string, amis ...string) {
	t.Helper()
	s.Do(func() {
		if next, _ := s.Group.Next(); next.AMI != launches && !strings.HasPrefix(next.AMI, "resolve:") || !slices.Equal(s.AMIs(), amis) {
			t.Errorf("the hosts have %v, and the group launches %s; want %v and %s", s.AMIs(), next.AMI, amis, launches)
		}
		if got := s.describe(); got != s.settings {
			t.Errorf("the group has %s; it had %s", got, s.settings)
		}
		if s.fewest < s.Group.Min {
			t.Errorf("at one time only %d hosts served", s.fewest)
		}
		for _, m := range s.Group.Members() {
			if h := s.ECS.Host(m.Instance.ID); h != nil && m.Counted() && h.Status != ecs.Active {
				t.Errorf("%s is %s", m.Instance.ID, h.Status)
			}
		}
		for _, service := range s.Services {
			if len(service.Outages) > 0 {
				t.Errorf("%s has had outages: %v", service.Name, service.Outages)
			}
		}
	})
}

// atBatch acts, with the world held, as a batch begins. The first is number 1.
func (s *scene) atBatch(number int, act func()) {
	s.Tell = func(e journal.Event) {
		if e.Kind == journal.Shown && strings.Contains(e.Text, "the next batch") {
			if number--; number == 0 {
				s.Do(act)
			}
		}
	}
}

func (s *scene) perZone() (counts []int) {
	s.Do(func() {
		for _, zone := range s.Group.Zones {
			counts = append(counts, len(slices.DeleteFunc(s.Group.Members(), func(m *autoscaling.Member) bool {
				return m.Instance.Zone != zone || !m.Counted()
			})))
		}
	})
	return counts
}
