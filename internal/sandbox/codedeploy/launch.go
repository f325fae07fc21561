package codedeploy

import (
	"slices"
	"time"

	"rollcall/internal/sandbox/autoscaling"
)

const (
	hookTimeout   = 10 * time.Minute
	hookHeartbeat = 5 * time.Minute
	followOnDelay = 5 * time.Second
)

// Attach adds an Auto Scaling group and puts the launch hook on it. Instances
// that it has already are not deployed to.
func (g *Group) Attach(name string) {
	if g.hooks[name] != "" {
		return
	}
	g.hooks[name] = "CodeDeploy-managed-automatic-launch-deployment-hook-" + g.Name + "-" + g.s.w.UUID()
	g.AutoScalingGroups = append(g.AutoScalingGroups, name)
	g.s.scaling.Group(name).PutHook(autoscaling.Hook{
		Name: g.hooks[name], Transition: autoscaling.Launching, Timeout: hookTimeout, Metadata: g.ID,
	})
}

// Detach removes an Auto Scaling group and its launch hook.
func (g *Group) Detach(name string) {
	g.LoseHook(name)
	delete(g.hooks, name)
	g.AutoScalingGroups = slices.DeleteFunc(g.AutoScalingGroups, func(other string) bool { return other == name })
}

// LoseHook deletes the launch hook on the Auto Scaling side. CodeDeploy still names it.
func (g *Group) LoseHook(name string) {
	if scaling := g.s.scaling.Group(name); scaling != nil {
		scaling.DeleteHook(g.hooks[name])
	}
}

func (s *Service) onMember(m *autoscaling.Member) {
	for _, g := range s.groups {
		hook := g.hooks[m.Group.Name]
		switch {
		case hook == "":
		case m.HeldBy(hook):
			// Later, so that every observer sees the Wait state before it can end.
			s.w.After(0, func() { g.onLaunch(m, hook) })
		case m.State == autoscaling.InService && g.host(m.Instance.ID).missedRelease && g.active == nil:
			g.followOn(g.succeeded)
		}
	}
}

func (g *Group) onLaunch(m *autoscaling.Member, hook string) {
	switch {
	case !m.HeldBy(hook):
	case m.State == autoscaling.WarmedPendingWait:
		m.Complete(hook, autoscaling.Continue)
	case g.Revision == "" && g.s.Switches.LaunchNoRevisionAbandons:
		m.Complete(hook, autoscaling.Abandon)
	case g.Revision == "":
		m.Complete(hook, autoscaling.Continue)
	default:
		g.host(m.Instance.ID).missedRelease = g.active != nil && !g.active.OutdatedOnly
		d := g.again(ByLaunch)
		d.Config, d.only = AllAtOnce, []string{m.Instance.ID}
		d.ended = func() {
			result := autoscaling.Abandon
			if d.Status == Succeeded {
				result = autoscaling.Continue
			}
			m.Complete(hook, result)
		}
		d.start()
		var beat func()
		beat = func() {
			if d.Active() && m.Heartbeat(hook) {
				g.s.w.After(hookHeartbeat, beat)
			}
		}
		beat()
	}
}

// again prepares a deployment of the group's current revision, made by AWS itself.
func (g *Group) again(creator Creator) *Deployment {
	return &Deployment{Group: g, Creator: creator, Revision: g.Revision, Config: g.Config, FileExists: g.succeeded.FileExists}
}

// followOn catches up the members that root left behind, if the group is still idle by then.
func (g *Group) followOn(root *Deployment) {
	if g.IgnoreOutdated || g.BlueGreen {
		return
	}
	g.s.w.Work(followOnDelay, func() {
		if g.active != nil {
			return
		}
		behind := slices.DeleteFunc(g.fleet(), func(id string) bool {
			h := g.host(id)
			return h.recorded == g.Revision || g.s.Switches.FollowOnOnlyForLaunches && !h.missedRelease
		})
		if len(behind) == 0 {
			return
		}
		for _, id := range behind {
			g.host(id).missedRelease = false
		}
		d := g.again(ByFollowOn)
		d.OutdatedOnly, d.root = true, root.ID
		if g.s.Switches.FollowOnOnlyForLaunches {
			d.only = behind
		}
		d.start()
		root.followOns = append(root.followOns, d.ID)
	})
}
