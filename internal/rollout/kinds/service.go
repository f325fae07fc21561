package kinds

import (
	"context"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
)

// ServiceGoal is a rollout.Goal that an ECS service runs a revision. It takes both ECS kinds to reach.
type ServiceGoal struct {
	Service ecsservice.Name
	ecssteps.Wish
	// FreshHosts, if set, has the options for moving onto fresh hosts. Its service, revision and time-out are ignored.
	FreshHosts *ecsreplace.Request
	Timeout    time.Duration

	// Seen is what Compare last found.
	Seen ecssteps.Difference
}

// Names implements rollout.Goal.
func (g *ServiceGoal) Names() ([]cloud.Name, error) {
	c, err := g.replace(ecssteps.Revision{Definition: g.Definition}).Check()
	return c.Names, err
}

// Target implements rollout.Goal.
func (g *ServiceGoal) Target() string {
	name, _ := g.Service.Resolve()
	return name.String()
}

func (g *ServiceGoal) replace(revision ecssteps.Revision) (r ecsreplace.Request) {
	if g.FreshHosts != nil {
		r = *g.FreshHosts
	}
	r.Service, r.Revision, r.Timeout, r.IfNeeded = g.Service, revision, g.Timeout, true
	return r
}

// Compare implements rollout.Goal. It does not look at the hosts.
func (g *ServiceGoal) Compare(ctx context.Context, s *rollout.Session) (c rollout.Comparison, _ error) {
	name, err := g.Service.Resolve()
	if err != nil {
		return c, err
	}
	st, err := ecssteps.New(s, name).Observe(ctx)
	if err != nil {
		return c, err
	}
	d, err := st.Compare(ctx, g.Wish)
	g.Seen, c = d, d.Comparison
	// A first deployment that never gets healthy must not keep its own fix out.
	neverServed := len(st.Service.Sets()) == 1 && (st.Service.Deploying() || st.Service.Primary().Failed) && d.Differs != ""
	if st.Service.Deploying() && !neverServed {
		c.Unsettled = st.Service.Unsteady()
	}
	c.Requests = func(t rollout.Terms) []rollout.Request {
		return g.requests(t, d, neverServed || st.Service.DesiredCount == 0)
	}
	return c, err
}

// requests deploys in place where a replacement could not: for an idle service, and before hosts move in batches.
func (g *ServiceGoal) requests(t rollout.Terms, d ecssteps.Difference, idle bool) (all []rollout.Request) {
	ships, inPlace := d.Differs != "" && !t.Withhold, g.FreshHosts == nil || idle
	deploy := ecsdeploy.Deploy{
		Options: ecsdeploy.Options{Service: g.Service, Timeout: g.Timeout}, Revision: d.Revision, Force: inPlace && t.Force || idle,
	}
	hosts := g.replace(ecssteps.Revision{})
	hosts.IfNeeded = !t.Force
	switch {
	case inPlace && (ships || t.Force):
		return append(all, deploy)
	case inPlace:
		return nil
	case ships && hosts.BatchSize > 0:
		all = append(all, deploy)
	case ships:
		hosts.Revision = d.Revision
	}
	return append(all, hosts)
}
