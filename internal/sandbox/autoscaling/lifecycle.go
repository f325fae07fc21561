package autoscaling

import (
	"slices"
	"time"

	"rollcall/internal/sandbox/ec2"
)

const (
	// stepTime is how long a state lasts that waits for nothing.
	stepTime    = 2 * time.Second
	metadataLag = 3 * time.Second
	// unclaimedTime is how long instances launched on request may exceed the desired capacity.
	unclaimedTime = time.Minute
)

func (m *Member) become(state State) {
	s := m.Group.s
	m.State = state
	m.logActivity()
	m.balance()
	if state == InService && (m == m.Group.balancer || m.Group.count(State.counted) > m.Group.Desired) {
		m.Group.review()
	}
	s.w.Notef("%s is %s in group %s", m.Instance.ID, state, m.Group.Name)
	for _, fn := range s.observers {
		fn(m)
	}
}

// balance keeps the member's entry in the target group in step with it.
func (m *Member) balance() {
	g := m.Group
	passing := m.Instance.Up && (g.Ailing == nil || !g.Ailing(m.Instance))
	switch {
	case m.Balanced == nil && m.State == InService && g.TargetGroup != nil:
		m.Balanced = g.TargetGroup.Register(m.Instance.ID, passing, func() {})
	case m.Balanced == nil:
	case m.State == InService:
		m.Balanced.SetPassing(passing)
	default:
		m.Balanced.Deregister()
		m.Balanced = nil
	}
}

// interrupt drops whatever the member was waiting for.
func (m *Member) interrupt() {
	m.next.Stop()
	for _, a := range m.actions {
		a.timeout.Stop()
	}
	m.actions = nil
}

func (s *Service) onInstance(i *ec2.Instance, event ec2.Event) {
	m := s.members[i.ID]
	switch {
	case m == nil:
	case event == ec2.PoweredOn && m.State == Pending:
		m.awaitLaunch(PendingWait, func() { m.become(InService) })
	case event == ec2.Booted && m.State == WarmedPending && m.next == nil:
		// The pause gives what user-data started a moment to see the pool.
		m.next = s.w.Work(stepTime, func() { m.awaitLaunch(WarmedPendingWait, m.park) })
	case event == ec2.Booted, event == ec2.ShutDown:
		m.balance()
	case event == ec2.Halted && i.State == ec2.Terminated:
		m.interrupt()
		delete(s.members, i.ID)
		m.Group.members = slices.DeleteFunc(m.Group.members, func(other *Member) bool { return other == m })
		m.become(Terminated)
		m.Group.review()
	case event == ec2.Halted && m.State.counted():
		m.leave(false) // a stopped instance fails its health check
	}
}

func (m *Member) awaitLaunch(wait State, then func()) {
	m.await(Launching, wait, func(result Result) {
		if result == Abandon {
			m.leave(false)
			return
		}
		then()
	})
}

func (m *Member) park() {
	m.become(m.Group.warmState())
	if m.State == WarmedStopped {
		m.Group.s.ec2.Stop(m.Instance.ID)
	}
	m.Group.review()
}

// enterService takes a member out of the warm pool.
func (m *Member) enterService() {
	s := m.Group.s
	m.Target = InService
	m.become(Pending)
	if m.Instance.State == ec2.Stopped {
		s.ec2.Start(m.Instance.ID)
		return
	}
	m.next = s.w.Work(stepTime, func() { s.onInstance(m.Instance, ec2.PoweredOn) })
}

// leave takes a member out of service, for good or into the warm pool.
func (m *Member) leave(reuse bool) {
	g, s := m.Group, m.Group.s
	state, wait, target, finish := Terminating, TerminatingWait, Terminated, m.terminate
	if reuse {
		state, wait, target, finish = WarmedPending, WarmedPendingWait, g.warmState(), m.park
	}
	m.interrupt()
	if !s.Switches.MetadataTrails {
		m.Target = target
	}
	m.next = s.w.Work(max(g.DeregistrationDelay, stepTime), func() {
		if m.Target != target {
			m.next = s.w.Work(metadataLag, func() { m.Target = target })
		}
		m.await(Ending, wait, func(result Result) {
			m.next.Stop()
			if m.Target = target; result == Abandon && g.RetainAbandoned {
				m.become(Retained)
				return
			}
			finish()
		})
	})
	m.become(state)
	g.review()
}

func (m *Member) terminate() {
	s := m.Group.s
	m.next = s.w.Work(stepTime, func() { s.ec2.Terminate(m.Instance.ID) })
	m.become(TerminatingGoesOn)
}

// Terminate ends the member through its group's hooks. Without decrement, it is replaced.
func (m *Member) Terminate(decrement bool) error {
	g, repeat := m.Group, m.Group.s.Switches.TerminateTwice
	switch {
	case m.State == Retained:
		m.terminate()
		return nil
	case m.State.warmed():
		return invalid("The instance %s is in a warm pool and cannot be terminated by this call", m.Instance.ID)
	case m.State.leaving() && repeat == RepeatRefused:
		return invalid("The instance %s is already being terminated", m.Instance.ID)
	case m.State.leaving() && repeat == RepeatIgnored:
		return nil
	}
	if decrement && m.State != Standby {
		if err := g.decrement(); err != nil {
			return err
		}
	}
	if !m.State.leaving() {
		m.leave(false)
	}
	return nil
}

func (g *Group) decrement() error {
	if g.Desired == g.Min {
		return invalid("Currently, desiredSize equals minSize (%d). "+
			"Terminating instance without replacement will violate group's min size constraint.", g.Min)
	}
	g.Desired--
	g.review()
	return nil
}

// EnterStandby takes the member out of service. Without decrement, it is replaced.
func (m *Member) EnterStandby(decrement bool) error {
	if m.State != InService {
		return invalid("The instance %s is not in InService", m.Instance.ID)
	}
	if decrement {
		if err := m.Group.decrement(); err != nil {
			return err
		}
	}
	m.Target = Standby
	m.become(Standby)
	m.Group.review()
	return nil
}
