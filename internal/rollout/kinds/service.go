package kinds

import (
	"context"

	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/record"
)

// ECSOnFreshHosts completes Terraform's replacement, so that it deploys in place where hosts cannot be replaced.
func ECSOnFreshHosts(r ecsreplace.Request) rollout.Request {
	r.IfNeeded = true
	r.InPlace = func(ctx context.Context, s *rollout.Session, d record.Decision) (rollout.Plan, error) {
		deploy, err := ecsdeploy.Deploy{Options: ecsdeploy.Options{Service: r.Service, Timeout: r.Timeout}, Revision: r.Revision}.Check()
		if err != nil {
			return rollout.Plan{}, err
		}
		c, err := deploy.Planner(s).Compare(ctx)
		if err != nil {
			return rollout.Plan{}, err
		}
		return c.Plan(ctx, d)
	}
	return r
}
