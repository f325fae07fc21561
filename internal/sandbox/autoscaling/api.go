package autoscaling

import (
	"time"

	"rollcall/internal/sandbox/wire"
)

func (s *Service) operations() map[string]wire.QueryOperation {
	return map[string]wire.QueryOperation{
		"DescribeAutoScalingGroups":           wire.Action(s.describeGroups),
		"DescribeAutoScalingInstances":        wire.Action(s.describeInstances),
		"DescribeLifecycleHooks":              wire.Action(s.describeHooks),
		"PutLifecycleHook":                    wire.Action(s.putHook),
		"CompleteLifecycleAction":             wire.Action(s.completeAction),
		"RecordLifecycleActionHeartbeat":      wire.Action(s.recordHeartbeat),
		"DescribePolicies":                    wire.Action(s.describePolicies),
		"DescribeScalingActivities":           wire.Action(s.describeActivities),
		"DescribeInstanceRefreshes":           wire.Action(s.describeRefreshes),
		"SetInstanceProtection":               wire.Action(s.setProtection),
		"SuspendProcesses":                    wire.Action(s.setSuspended(true)),
		"ResumeProcesses":                     wire.Action(s.setSuspended(false)),
		"LaunchInstances":                     wire.Action(s.launchInstances),
		"SetDesiredCapacity":                  wire.Action(s.setDesiredCapacity),
		"UpdateAutoScalingGroup":              wire.Action(s.updateGroup),
		"TerminateInstanceInAutoScalingGroup": wire.Action(s.terminateInstance),
	}
}

// Serve implements wire.Service.
func (s *Service) Serve(r *wire.Request) (wire.Response, error) {
	if !s.bucket.Take(s.w.Now(), s.Switches.Rate, max(1, int(s.Switches.Rate))) {
		return wire.Response{}, s.Throttled()
	}
	return s.Query.Serve(r)
}

type nothing struct{}

func (s *Service) named(name string) (*Group, error) {
	if g := s.Group(name); g != nil {
		return g, nil
	}
	return nil, invalid("AutoScalingGroup name not found - AutoScalingGroup '%s' not found", name)
}

type putHookInput struct {
	AutoScalingGroupName, LifecycleHookName string
	LifecycleTransition                     Transition
	DefaultResult                           Result
	HeartbeatTimeout                        int
}

func (s *Service) putHook(in putHookInput) (nothing, error) {
	g, err := s.named(in.AutoScalingGroupName)
	switch {
	case err != nil:
		return nothing{}, err
	case in.LifecycleTransition != Launching && in.LifecycleTransition != Ending:
		return nothing{}, invalid("LifecycleTransition must be %s or %s", Launching, Ending)
	case in.DefaultResult != "" && in.DefaultResult != Continue && in.DefaultResult != Abandon:
		return nothing{}, invalid("DefaultResult must be %s or %s", Continue, Abandon)
	case in.HeartbeatTimeout != 0 && (in.HeartbeatTimeout < 30 || in.HeartbeatTimeout > 7200):
		return nothing{}, invalid("HeartbeatTimeout must be from 30 to 7200")
	}
	g.PutHook(Hook{
		Name: in.LifecycleHookName, Transition: in.LifecycleTransition, Default: in.DefaultResult,
		Timeout: time.Duration(in.HeartbeatTimeout) * time.Second,
	})
	return nothing{}, nil
}

type heartbeatInput struct {
	Group    string `query:"AutoScalingGroupName"`
	Hook     string `query:"LifecycleHookName"`
	Instance string `query:"InstanceId"`
}

// held finds the member on which the request's action is open.
func (s *Service) held(in heartbeatInput) (*Member, error) {
	g, err := s.named(in.Group)
	if err != nil {
		return nil, err
	}
	if m := s.members[in.Instance]; m != nil && m.Group == g && m.HeldBy(in.Hook) {
		return m, nil
	}
	if s.Switches.BadHookNameDiffers && g.hookIndex(in.Hook) < 0 {
		return nil, invalid("No Lifecycle Hook found with name '%s' for group '%s'", in.Hook, g.Name)
	}
	return nil, invalid("No active Lifecycle Action found with instance ID %s", in.Instance)
}

func (s *Service) recordHeartbeat(in heartbeatInput) (nothing, error) {
	m, err := s.held(in)
	if err == nil {
		m.Heartbeat(in.Hook)
	}
	return nothing{}, err
}

type completeInput struct {
	Group    string `query:"AutoScalingGroupName"`
	Hook     string `query:"LifecycleHookName"`
	Instance string `query:"InstanceId"`
	Result   Result `query:"LifecycleActionResult"`
}

func (s *Service) completeAction(in completeInput) (nothing, error) {
	if in.Result != Continue && in.Result != Abandon {
		return nothing{}, invalid("LifecycleActionResult must be CONTINUE or ABANDON, not '%s'", in.Result)
	}
	m, err := s.held(heartbeatInput{in.Group, in.Hook, in.Instance})
	if err == nil {
		m.Complete(in.Hook, in.Result)
	}
	return nothing{}, err
}

type capacityInput struct {
	AutoScalingGroupName string
	DesiredCapacity      *int
}

func (s *Service) setDesiredCapacity(in capacityInput) (nothing, error) {
	if in.DesiredCapacity == nil {
		return nothing{}, invalid("DesiredCapacity is required")
	}
	return s.updateGroup(updateInput{AutoScalingGroupName: in.AutoScalingGroupName, DesiredCapacity: in.DesiredCapacity})
}

type updateInput struct {
	AutoScalingGroupName              string
	MinSize, MaxSize, DesiredCapacity *int
	LaunchTemplate                    *templateInfo
	MixedInstancesPolicy              *mixedInfo
}

func (s *Service) updateGroup(in updateInput) (nothing, error) {
	g, err := s.named(in.AutoScalingGroupName)
	if err == nil {
		err = g.setTemplate(in.LaunchTemplate, in.MixedInstancesPolicy)
	}
	if err != nil {
		return nothing{}, err
	}
	low, high := valueOr(in.MinSize, g.Min), valueOr(in.MaxSize, g.Max)
	return nothing{}, g.Resize(low, high, valueOr(in.DesiredCapacity, min(max(g.Desired, low), high)))
}

func valueOr(given *int, otherwise int) int {
	if given == nil {
		return otherwise
	}
	return *given
}

type terminateInput struct {
	Instance  string `query:"InstanceId"`
	Decrement *bool  `query:"ShouldDecrementDesiredCapacity"`
}

type terminateOutput struct {
	ID     string    `xml:"Activity>ActivityId"`
	Group  string    `xml:"Activity>AutoScalingGroupName"`
	Cause  string    `xml:"Activity>Cause"`
	Start  time.Time `xml:"Activity>StartTime"`
	Status string    `xml:"Activity>StatusCode"`
}

func (s *Service) terminateInstance(in terminateInput) (out terminateOutput, err error) {
	m := s.members[in.Instance]
	switch {
	case in.Decrement == nil:
		return out, invalid("ShouldDecrementDesiredCapacity is required")
	case m == nil:
		return out, invalid("Instance Id not found - No managed instance found for instance ID: %s", in.Instance)
	}
	out = terminateOutput{s.w.UUID(), m.Group.Name, "a user asked to terminate " + in.Instance, s.w.Now().UTC(), "InProgress"}
	return out, m.Terminate(*in.Decrement)
}
