package codedeploy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/world"
)

const (
	agentTimeout = 5 * time.Minute
	eventTimeout = time.Hour
)

// An in-place install's steps, in order, without and with a load balancer.
var (
	installEvents = []string{
		"ApplicationStop", "DownloadBundle", "BeforeInstall", "Install", "AfterInstall", "ApplicationStart", "ValidateService",
	}
	balancedEvents = slices.Concat(
		[]string{
			"BeforeBlockTraffic", "BlockTraffic", "AfterBlockTraffic",
		}, installEvents, []string{"BeforeAllowTraffic", "AllowTraffic", "AfterAllowTraffic"})
)

func (g *Group) events() []string {
	if g.TrafficTime > 0 {
		return balancedEvents
	}
	return installEvents
}

func (g *Group) timeOf(event string) time.Duration {
	switch {
	case slices.Contains(installEvents, event):
		return g.InstallTime / time.Duration(len(installEvents))
	case event == "BlockTraffic", event == "AllowTraffic":
		return g.TrafficTime
	}
	return 0
}

// ignorable are the events that run the last install's scripts, whose failure a deployment may ignore.
var ignorable = []string{"ApplicationStop", "BeforeBlockTraffic", "AfterBlockTraffic"}

// Failure is how an install went wrong.
type Failure struct {
	// Event defaults to ApplicationStart, and Code to ScriptFailed.
	Event, Code              string
	Script, Message, LogTail string
}

// Target is one instance's part in a deployment.
type Target struct {
	InstanceID string
	Status     Status
	Failure    *Failure
	// WasServing says that the instance served when its turn came. CutShort says
	// that a stop ended the install while the instance's agent ran.
	WasServing, CutShort bool
	// Began is when its turn came, and Ended when it was over.
	Began, Ended time.Time

	d       *Deployment
	before  string // the revision recorded for it until this install
	event   int    // the one under way
	updated time.Time
	next    *world.Timer
	taken   bool // by its agent
	// starts holds when each event that has begun did so.
	starts []time.Time
	queued bool // behind another deployment group's install
}

type agent struct {
	running bool
	atBoot  *bool // what StartAgent or StopAgent last asked for
	work    []*Target
}

func (s *Service) agent(id string) *agent {
	if s.agents[id] == nil {
		s.agents[id] = &agent{}
	}
	return s.agents[id]
}

// AgentRunning reports whether an instance's agent is up.
func (s *Service) AgentRunning(instanceID string) bool { return s.agent(instanceID).running }

// StartAgent starts an instance's agent: now if the instance is on, and after every boot.
func (s *Service) StartAgent(instanceID string) {
	s.agent(instanceID).atBoot = new(true)
	s.setAgent(instanceID, s.ec2.Instance(instanceID).State == ec2.Running)
}

// StopAgent stops an instance's agent, and keeps it from starting at boot.
func (s *Service) StopAgent(instanceID string) {
	s.agent(instanceID).atBoot = new(false)
	s.setAgent(instanceID, false)
}

func (s *Service) onInstance(i *ec2.Instance, event ec2.Event) {
	switch event {
	case ec2.Booted:
		s.setAgent(i.ID, *cmp.Or(s.agent(i.ID).atBoot, new(!s.ManualAgents)))
	case ec2.ShutDown, ec2.Halted:
		s.setAgent(i.ID, false)
	default:
	}
}

func (s *Service) setAgent(id string, running bool) {
	a := s.agent(id)
	if a.running == running {
		return
	}
	a.running = running
	for _, t := range a.work {
		if running {
			t.work()
		} else {
			t.awaitAgent(eventTimeout) // nothing tells CodeDeploy that a host has died
		}
	}
}

func (t *Target) start() {
	s := t.d.Group.s
	t.Status, t.updated, t.WasServing = InProgress, s.w.Now(), t.d.Group.Serving(t.InstanceID)
	t.Began = t.updated
	a := s.agent(t.InstanceID)
	a.work = append(a.work, t)
	switch {
	case a.running:
		t.work()
	case s.Switches.LongAgentTimeout:
		t.awaitAgent(eventTimeout)
	default:
		t.awaitAgent(agentTimeout)
	}
}

func (t *Target) awaitAgent(limit time.Duration) {
	t.next.Stop()
	t.next = t.d.Group.s.w.After(limit, t.timeOut)
}

func (t *Target) timeOut() {
	t.finish(&Failure{Event: t.eventName(), Code: "UnknownError", Message: "CodeDeploy agent was not able to receive the lifecycle event."})
}

func (t *Target) eventName() string { return t.d.Group.events()[t.event] }

// work carries out the event under way, and then the rest.
func (t *Target) work() {
	g := t.d.Group
	t.next.Stop()
	// An agent serves one deployment group at a time, and CodeDeploy does not wait long for it.
	if t.queued = g.s.agent(t.InstanceID).work[0].d.Group != g; t.queued {
		t.next = g.s.w.Work(agentTimeout, t.timeOut)
		return
	}
	h := g.host(t.InstanceID)
	h.serving, t.taken = false, true
	t.starts = append(t.starts[:t.event], g.s.w.Now())
	t.next = g.s.w.Work(g.timeOf(t.eventName()), func() {
		if failure := t.failure(); failure != nil {
			t.finish(failure)
			return
		}
		if t.eventName() == "Install" {
			h.installed, h.installedBy = t.d.Revision, t.d.ID
		}
		t.event++
		switch {
		case t.event == len(g.events()):
			t.finish(nil)
		case t.d.stopCode != "":
			t.cut()
			t.d.advanceIfIdle()
		default:
			t.work()
		}
	})
}

// failure is how the event under way fails, or nil.
func (t *Target) failure() *Failure {
	g, event := t.d.Group, t.eventName()
	if event == "Install" && g.FilesInImage && t.d.FileExists == disallow && g.Installed(t.InstanceID) == "" {
		return &Failure{
			Event: event, Code: "UnknownError", Message: "The deployment failed because a specified file already exists at this location",
		}
	}
	if key, etag, pinned := strings.Cut(t.d.Revision, pinMark); event == "DownloadBundle" && pinned {
		if o := g.s.objects.Get(g.s.Bucket, key); o == nil || o.ETag() != etag {
			return &Failure{Event: event, Code: "UnknownError", Message: "The bundle does not have the ETag " + etag}
		}
	}
	if g.Fails == nil || t.d.IgnoreStopFailures && slices.Contains(ignorable, event) {
		return nil
	}
	f := g.Fails(t.InstanceID, t.d.Revision)
	if f == nil || cmp.Or(f.Event, "ApplicationStart") != event {
		return nil
	}
	const maxTail = 4 << 10
	return &Failure{event, cmp.Or(f.Code, "ScriptFailed"), f.Script, f.Message, f.LogTail[max(0, len(f.LogTail)-maxTail):]}
}

func (t *Target) finish(failure *Failure) {
	d, h := t.d, t.d.Group.host(t.InstanceID)
	t.Failure, t.before, h.healthy = failure, h.recorded, failure == nil
	if failure == nil {
		h.recorded, h.serving = d.Revision, true
		d.passes++
		t.leave(Succeeded)
	} else {
		d.failures++
		t.leave(Failed)
	}
	d.advanceIfIdle()
}

// leave takes the target off its agent's work.
func (t *Target) leave(status Status) {
	s := t.d.Group.s
	a := s.agent(t.InstanceID)
	a.work = slices.DeleteFunc(a.work, func(other *Target) bool { return other == t })
	t.next.Stop()
	t.Status, t.updated, t.Ended = status, s.w.Now(), s.w.Now()
	for _, next := range a.work {
		if next.queued && a.running && next.d.Group == a.work[0].d.Group {
			next.work()
		}
	}
	t.d.running--
	s.w.Notef("%s %s in deployment %s", t.InstanceID, status, t.d.ID)
}
