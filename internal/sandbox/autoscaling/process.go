package autoscaling

import "slices"

// Process is a part of a group's work that can be suspended.
type Process string

// The processes whose suspension has an effect here.
const (
	Launch            Process = "Launch"
	Terminate         Process = "Terminate"
	AlarmNotification Process = "AlarmNotification"
	AZRebalance       Process = "AZRebalance"
)

var allProcesses = []Process{
	Launch, Terminate, AlarmNotification, AZRebalance,
	"AddToLoadBalancer", "HealthCheck", "InstanceRefresh", "ReplaceUnhealthy", "ScheduledActions",
}

// Suspended reports whether the process is suspended.
func (g *Group) Suspended(p Process) bool { return slices.Contains(g.suspended, p) }

// SuspendedProcesses lists them, sorted.
func (g *Group) SuspendedProcesses() []Process { return slices.Sorted(slices.Values(g.suspended)) }

// SetSuspended suspends or resumes processes.
func (g *Group) SetSuspended(suspended bool, processes ...Process) {
	for _, p := range processes {
		g.suspended = slices.DeleteFunc(g.suspended, func(other Process) bool { return other == p })
		if suspended {
			g.suspended = append(g.suspended, p)
		}
	}
	g.review()
}

// SetProtected sets the member's protection from scale-in.
func (m *Member) SetProtected(protected bool) {
	if m.Protected != protected {
		m.Protected = protected
		m.Group.review()
	}
}

type processesInput struct {
	AutoScalingGroupName string
	ScalingProcesses     []Process
}

func (s *Service) setSuspended(suspended bool) func(processesInput) (nothing, error) {
	return func(in processesInput) (nothing, error) {
		g, err := s.named(in.AutoScalingGroupName)
		if err != nil {
			return nothing{}, err
		}
		for _, p := range in.ScalingProcesses {
			if !slices.Contains(allProcesses, p) {
				return nothing{}, invalid("'%s' is not a valid scaling process", p)
			}
		}
		if len(in.ScalingProcesses) == 0 {
			in.ScalingProcesses = allProcesses
		}
		g.SetSuspended(suspended, in.ScalingProcesses...)
		return nothing{}, nil
	}
}

type protectionInput struct {
	Group     string   `query:"AutoScalingGroupName"`
	IDs       []string `query:"InstanceIds"`
	Protected *bool    `query:"ProtectedFromScaleIn"`
}

func (s *Service) setProtection(in protectionInput) (nothing, error) {
	g, err := s.named(in.Group)
	if err != nil {
		return nothing{}, err
	}
	if in.Protected == nil || len(in.IDs) == 0 || len(in.IDs) > maxIDs {
		return nothing{}, invalid("ProtectedFromScaleIn and 1 to %d instance ids are required", maxIDs)
	}
	for _, id := range in.IDs {
		switch m := s.members[id]; {
		case m == nil || m.Group != g:
			return nothing{}, invalid("The instance %s is not part of Auto Scaling group %s.", id, g.Name)
		case m.State != InService && m.State != Standby:
			return nothing{}, invalid("The instance %s is not in InService or EnteringStandby or Standby.", id)
		}
	}
	for _, id := range in.IDs {
		s.members[id].SetProtected(*in.Protected)
	}
	return nothing{}, nil
}
