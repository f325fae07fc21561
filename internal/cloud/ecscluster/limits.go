package ecscluster

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// DeploymentLimits bound a service's task count while its tasks are replaced.
type DeploymentLimits struct {
	Desired                int
	MinPercent, MaxPercent int
}

// LimitsOf returns the limits that ECS applies. Under any controller but its
// own, those are the defaults.
func LimitsOf(s types.Service) DeploymentLimits {
	l := DeploymentLimits{Desired: int(s.DesiredCount), MinPercent: 100, MaxPercent: 200}
	config := s.DeploymentConfiguration
	if config == nil || s.DeploymentController != nil && s.DeploymentController.Type != types.DeploymentControllerTypeEcs {
		return l
	}
	if config.MinimumHealthyPercent != nil {
		l.MinPercent = int(*config.MinimumHealthyPercent)
	}
	if config.MaximumPercent != nil {
		l.MaxPercent = int(*config.MaximumPercent)
	}
	return l
}

// Floor is the fewest healthy tasks that ECS will leave. It rounds up.
func (l DeploymentLimits) Floor() int { return (l.Desired*l.MinPercent + 99) / 100 }

// Ceiling is the most tasks that ECS will run. It rounds down.
func (l DeploymentLimits) Ceiling() int { return l.Desired * l.MaxPercent / 100 }

// AllowMove reports whether ECS may either start a task first or stop one first.
func (l DeploymentLimits) AllowMove() bool {
	return l.Desired == 0 || l.Ceiling() > l.Desired || l.Floor() < l.Desired
}

// StopsLastTask reports whether ECS may stop every task before it starts another.
func (l DeploymentLimits) StopsLastTask() bool { return l.Desired > 0 && l.Floor() == 0 }

func (l DeploymentLimits) String() string {
	return fmt.Sprintf("at a desired count of %d, minimum %d%% and maximum %d%% mean at least %d and at most %d",
		l.Desired, l.MinPercent, l.MaxPercent, l.Floor(), l.Ceiling())
}
