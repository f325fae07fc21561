package ecsservice

import (
	"cmp"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"rollcall/internal/cloud"
)

func minutes(n *int32, otherwise int32) time.Duration {
	return time.Duration(*cmp.Or(n, &otherwise)) * time.Minute
}

// Waits lists the waits that ECS's own controller is set up to make in a deployment. Absent figures have ECS's defaults.
func (s Service) Waits() (waits cloud.Waits) {
	c := s.DeploymentConfiguration
	if c == nil || s.Controller() != types.DeploymentControllerTypeEcs {
		return nil
	}
	shifts := 1
	switch c.Strategy {
	case types.DeploymentStrategyLinear:
		linear := cmp.Or(c.LinearConfiguration, &types.LinearConfiguration{})
		shifts = int(math.Ceil(100 / cmp.Or(aws.ToFloat64(linear.StepPercent), 10)))
		waits.Add("traffic shifts", time.Duration(shifts-1)*minutes(linear.StepBakeTimeInMinutes, 6))
	case types.DeploymentStrategyCanary:
		shifts = 2
		waits.Add("canary", minutes(cmp.Or(c.CanaryConfiguration, &types.CanaryConfiguration{}).CanaryBakeTimeInMinutes, 10))
	}
	var hooks time.Duration
	for _, hook := range c.LifecycleHooks {
		hooks += hookTime(hook, shifts)
	}
	waits.Add("lifecycle hooks", hooks)
	waits.Add("bake", minutes(c.BakeTimeInMinutes, 0))
	return waits
}

// Alarms are those under which ECS's own controller bakes a deployment.
func (s Service) Alarms() []string {
	c := s.DeploymentConfiguration
	if c == nil || c.Alarms == nil || !c.Alarms.Enable || s.Controller() != types.DeploymentControllerTypeEcs {
		return nil
	}
	return c.Alarms.AlarmNames
}

// Enough is how many healthy tasks complete a deployment. With early success criteria, ECS starts the rest afterwards.
func (s Service) Enough() int {
	c := s.DeploymentConfiguration
	if c == nil || c.EarlySuccessCriteria == nil || !c.EarlySuccessCriteria.Enable {
		return int(s.DesiredCount)
	}
	percent := *cmp.Or(c.EarlySuccessCriteria.HealthyPercent, aws.Int32(100))
	return int(min(max((s.DesiredCount*percent+99)/100, 1), s.DesiredCount))
}

// hookTime leaves out the day that a Lambda hook has by default, which nobody means it to take.
func hookTime(hook types.DeploymentLifecycleHook, shifts int) (total time.Duration) {
	var byDefault int32
	if hook.TargetType == types.DeploymentLifecycleHookTargetTypePause {
		byDefault = 24 * 60
	}
	each := minutes(cmp.Or(hook.TimeoutConfiguration, &types.DeploymentLifecycleHookTimeoutConfiguration{}).TimeoutInMinutes, byDefault)
	for _, stage := range hook.LifecycleStages {
		total += each
		if stage == "PRE_PRODUCTION_TRAFFIC_SHIFT" || stage == "PRODUCTION_TRAFFIC_SHIFT" {
			total += time.Duration(shifts-1) * each
		}
	}
	return total
}
