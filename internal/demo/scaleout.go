package demo

import (
	"context"
	"math"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

const (
	scaleOutNodes = 12
	scaleOutTable = "rollcall"
)

func scaleOutStory() Story {
	return Story{
		Name:    "scaleout",
		Summary: "12 new instances get one deployment, install together and only then enter service, despite a lost reply and a killed leader",
		play:    playScaleOut,
	}
}

// scaleOut is the stage of the story, and what has been told of it.
type scaleOut struct {
	sb      *sandbox.Sandbox
	daemons *daemons.Fleet
	scaling *autoscaling.Group
	group   *codedeploy.Group
	say     narrator

	states        map[string]roster.State
	statuses      map[string]codedeploy.Status
	leader        string
	toldInService int
	// early counts the instances that entered service with no code. It needs the world held.
	early int
}

func playScaleOut(ctx context.Context, say narrator) ([]Count, error) {
	sb, err := sample.Empty(ctx, scaleOutTable)
	if err != nil {
		return nil, err
	}
	defer sb.Close()
	settings := sample.Settings(scaleOutTable)
	s := &scaleOut{
		sb: sb, daemons: daemons.Start(sb, daemons.Options{Config: settings}), say: say,
		states: map[string]roster.State{}, statuses: map[string]codedeploy.Status{},
	}
	defer s.daemons.Close()

	killed := make(chan string, 1)
	sb.Inject(gateway.Fault{
		Service: "codedeploy", Operation: "CreateDeployment", Times: 1, Failure: gateway.HangUp,
		After: func(c gateway.Call) {
			s.daemons.Kill(c.Caller)
			killed <- c.Caller
		},
	})
	sb.Do(func() { s.replaceGroup(settings.Launch.Hook) })
	say("A new Auto Scaling group launches %d instances. CodeDeploy knows it only by a tag, so none gets code.", scaleOutNodes)
	say("It has the hook rollcall-launch. Its deployment group installs on one host at a time. The daemons have no optional flag.")

	var (
		victim  string
		restart <-chan time.Time
	)
	for (s.ready() < scaleOutNodes || s.inService() < scaleOutNodes) && pace.Sleep(ctx, 50*time.Millisecond) == nil {
		s.narrate()
		select {
		case victim = <-killed:
			say("FAULT: %s sent CreateDeployment. The reply is lost, and its daemon is killed.", victim)
			say("Another node takes over once the lease has been silent for %s.", settings.LeaseTTL)
			restart = time.After(settings.LeaseTTL / 3)
		case <-restart:
			say("%s's daemon is started again", victim)
			s.daemons.Run(victim)
		default:
		}
	}
	s.narrate()
	return s.count(), nil
}

// replaceGroup makes a group that the deployment group knows only by its tag, so CodeDeploy's own launch hook is not on it.
func (s *scaleOut) replaceGroup(hook string) {
	s.group = s.sb.CodeDeploy.CreateGroup(codedeploy.GroupSpec{
		Application: sample.Application, Name: sample.DeploymentGroup, InstallTime: time.Minute,
		TagFilters: []codedeploy.TagFilter{{Key: autoscaling.GroupTag, Value: sample.ScalingGroup}},
	})
	s.statuses[s.group.SeedRelease(sample.Revision, time.Hour).ID] = codedeploy.Succeeded
	s.scaling = s.sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{
		Name: sample.ScalingGroup, Desired: scaleOutNodes, Stagger: 30 * time.Second,
		Hooks: []autoscaling.Hook{{Name: hook, Transition: autoscaling.Launching, Timeout: 10 * time.Minute}},
	})
	s.sb.AutoScaling.Observe(func(m *autoscaling.Member) {
		if m.State == autoscaling.InService {
			s.early += oneIf(!s.group.Serving(m.Instance.ID))
		}
	})
}

func (s *scaleOut) inService() (n int) {
	s.sb.Do(func() { n = len(s.scaling.InstanceIDs(autoscaling.InService)) })
	return n
}

func (s *scaleOut) ready() (n int) {
	for _, id := range s.daemons.IDs() {
		if s.daemons.Status(id).Ready {
			n++
		}
	}
	return n
}

// narrate tells what has changed since it last ran.
func (s *scaleOut) narrate() {
	if leader := s.daemons.Leader(); leader != "" && leader != s.leader {
		s.leader = leader
		s.say("%s takes the lease and leads", leader)
	}
	var news []codedeploy.Deployment
	s.sb.Do(func() {
		for _, d := range s.group.Deployments() {
			if s.statuses[d.ID] != d.Status {
				s.statuses[d.ID], news = d.Status, append(news, *d)
			}
		}
	})
	for _, d := range news {
		s.say("CodeDeploy: deployment %s (%s) is %s", d.ID, d.Config, d.Status)
	}
	for _, id := range s.daemons.IDs() {
		state := s.daemons.Status(id).State
		told := state == roster.Waiting || state == roster.Ready || state.OutOfAttempts()
		if told && state != s.states[id] {
			s.states[id] = state
			s.say("%s is %s", id, state)
		}
	}
	if n := s.inService(); n > s.toldInService {
		s.toldInService = n
		s.say("Auto Scaling: %d of %d are InService", n, scaleOutNodes)
	}
}

// count reads the sandbox's own record. Only the last count takes the daemons' word.
func (s *scaleOut) count() []Count {
	calls := s.sb.Calls("codedeploy:CreateDeployment")
	var lost, made, installed, installTimes, early int
	for _, c := range calls {
		if c.Failure == gateway.HangUp {
			lost++
		}
	}
	s.sb.Do(func() {
		early = s.early
		made = len(s.group.Deployments()) - 1 // the seeded release
		last := s.group.Deployments()[made]
		installTimes = int(math.Round(float64(last.EndTime.Sub(last.StartTime)) / float64(s.sb.Scaled(s.group.InstallTime))))
		for _, id := range s.scaling.InstanceIDs() {
			if s.group.Installed(id) == sample.Revision {
				installed++
			}
		}
	})
	return []Count{
		{"CreateDeployment calls", len(calls), 1},
		{"replies lost", lost, 1},
		{"deployments created", made, 1},
		{"install times that it took", installTimes, 1},
		{"instances with the revision", installed, scaleOutNodes},
		{"instances in service", s.inService(), scaleOutNodes},
		{"that entered it with no code", early, 0},
		{"nodes ready", s.ready(), scaleOutNodes},
	}
}
