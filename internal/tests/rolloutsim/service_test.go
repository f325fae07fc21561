package rolloutsim

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/images"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rollouttest"
)

const imagePointer = "/rollcall/api/image"

// service is the sample's api, released in place or onto fresh hosts.
type service struct {
	*run
	*sample.Setup
	options ecsdeploy.Options
	// byFamily makes each version a revision, and not a move of the tag.
	replaces, byFamily bool
	// aimed says that the group has a zone that the service cannot use, so that only rollcall can give it a host.
	aimed  bool
	pushes int
	first  *ecs.Definition

	// minimum and maximum are what the last apply set, and applied is when.
	minimum, maximum int
	applied          time.Time
	drained          map[*ecs.Host]time.Time
}

func newDeployed(r *run) target { return newService(r, false, sample.Options{Tasks: pick(r, 1, 1, 2)}) }
func newReplaced(r *run) target { return newService(r, true, sample.Options{Tasks: pick(r, 1, 1, 2)}) }

func newService(r *run, replaces bool, o sample.Options) *service {
	s := &service{run: r, replaces: replaces, byFamily: r.chance(35), drained: map[*ecs.Host]time.Time{}}
	o.Controller, o.MaxHosts, o.Wait = pick(r, sample.Rolling, sample.BlueGreen, sample.CodeDeploy), 8, time.Minute
	if o.Controller != sample.CodeDeploy && r.chance(50) {
		o.Breaker = ecs.Breaker{Enable: true, Rollback: r.chance(80)}
	}
	s.Setup = sample.AddAPI(r.Sandbox, o)
	r.useDatabase(s.Service, true)
	s.first, s.minimum, s.maximum = s.Service.Definition, s.Group.Min, s.Group.Max
	if s.aimed = o.Tasks == 1 && r.chance(30); !s.aimed {
		s.Group.Subnets, s.Group.Zones = s.Group.Subnets[:1], s.Group.Zones[:1]
	}
	r.ECS.Switches.RollbackUnderFreshID, r.ECS.Switches.RedrainFails = r.chance(50), r.chance(50)
	r.AutoScaling.Switches.LaunchKeepsDesired = r.chance(50)
	s.options = ecsdeploy.Options{Service: ecsservice.Name{Cluster: sample.Cluster, Service: sample.API}, Timeout: timeout}
	if !replaces && r.chance(60) {
		s.options.Parameters = []string{imagePointer}
		r.SSM.Put(imagePointer, sample.APIImage)
	}
	r.Notef("== %+v; replaces %t, by family %t, aimed %t, pointers %v", o, replaces, s.byFamily, s.aimed, s.options.Parameters)
	return s
}

func (s *service) push(flawed bool) version {
	s.pushes++
	tag := "1.0"
	if s.byFamily {
		tag = fmt.Sprint("v", s.pushes)
		spec := s.first.DefinitionSpec
		spec.Image = strings.TrimSuffix(sample.APIImage, "1.0") + tag
		if _, err := s.ECS.RegisterDefinition(spec); err != nil {
			s.t.Error(err)
		}
	}
	digest := s.ECR.Repository(sample.APIImage).Push(tag, fmt.Sprint("push ", s.pushes)).Digest
	if flawed {
		s.ECS.Flaws[digest] = ecs.FailsChecks
	}
	return version(digest)
}

func (s *service) release() rollout.Request {
	revision := ecssteps.Revision{PreDeploy: s.preDeploy()}
	switch {
	case s.byFamily:
		revision.Definition = sample.API
	case s.replaces:
		revision.Images = []string{sample.APIImage}
	}
	if s.replaces {
		return ecsreplace.Request{Service: s.options.Service, Revision: revision, IfNeeded: s.byFamily, Timeout: timeout}
	}
	return ecsdeploy.Deploy{Options: s.options, Revision: revision}
}

func (s *service) rollback() rollout.Request {
	return kinds.ECSRollback(ecsdeploy.Rollback{Options: s.options})
}

func (s *service) serving() (v version) {
	for _, t := range s.Service.Tasks() {
		if digest := version(t.Digests[sample.API]); t.Healthy && t.Deployment == s.Service.Serving() {
			if v != "" && v != digest {
				return ""
			}
			v = digest
		}
	}
	return v
}

func (s *service) missing(v version) string {
	if s.serving() != v || slices.ContainsFunc(s.Service.Tasks(), func(t *ecs.Task) bool { return t.Deployment != s.Service.Serving() }) {
		return fmt.Sprintf("%.19q serves, in %d tasks, and not %.19s", s.serving(), len(s.Service.Tasks()), v)
	}
	if held, _ := s.SSM.Get(imagePointer); held != "" && held != s.Service.Definition.Image && images.DigestOf(held) != string(v) {
		return "the pointer holds " + held
	}
	return ""
}

// original leaves out the revision: where a tag has moved, only a pinned copy can run what ran.
func (s *service) original() string {
	held, _ := s.SSM.Get(imagePointer)
	agrees := held == "" || held == s.Service.Definition.Image || images.DigestOf(held) == string(s.serving())
	return fmt.Sprintf("%.19s serving, the pointer agreeing: %t, min %d, max %d", s.serving(), agrees, s.Group.Min, s.Group.Max)
}

func (s *service) untidy(bool) string {
	if suspended := s.Group.SuspendedProcesses(); len(suspended) > 0 {
		return fmt.Sprint(suspended, " is suspended")
	}
	if s.applied.IsZero() && (s.Group.Min != s.minimum || s.Group.Max != s.maximum) {
		return fmt.Sprintf("the group has min %d and max %d", s.Group.Min, s.Group.Max)
	}
	for _, m := range s.Group.Members() {
		switch h := s.ECS.Host(m.Instance.ID); {
		case !m.Counted() || h == nil:
		case m.Protected:
			return m.Instance.ID + " is protected"
		case strings.Contains(fmt.Sprint(h.Attributes), "rollcall"):
			return m.Instance.ID + " is fenced"
		case h.Status == ecs.Draining && s.drained[h].IsZero():
			return m.Instance.ID + " is DRAINING"
		}
	}
	return ""
}

// raced reports whether rollcall wrote so soon after someone's act that it could not have seen it. AWS has no conditional write for these.
func (s *service) raced(action string, act time.Time) bool {
	return slices.ContainsFunc(s.Calls(action), func(c gateway.Call) bool {
		return c.At.After(act) && (c.At.Before(act.Add(quiet+time.Second)) || c.Failure != "" || c.Refusal != "")
	})
}

func (s *service) overridden() string {
	defer func() { s.minimum, s.maximum, s.applied = s.Group.Min, s.Group.Max, time.Time{} }()
	if (s.Group.Min != s.minimum || s.Group.Max != s.maximum) && !s.applied.IsZero() && !s.raced("autoscaling:UpdateAutoScalingGroup", s.applied) {
		return fmt.Sprintf("an apply set min %d and max %d, and the group has %d and %d", s.minimum, s.maximum, s.Group.Min, s.Group.Max)
	}
	return ""
}

func (s *service) meddle() (what string) {
	act := pick(s.run, "apply", "apply", "lose", "drain", "activate", "deploy", "point")
	if act == "deploy" {
		var d *ecs.Definition
		s.Do(func() { d, s.bypassed = s.Service.Serving().Definition, true })
		if rollouttest.DeployByHand(s.t.Context(), s.Config(), s.Setup, d) != nil {
			return ""
		}
		return "deploys " + d.ARN
	}
	s.Do(func() {
		h := s.ECS.Host(pick(s.run, append(s.Group.InstanceIDs(), "")...))
		switch {
		case act == "apply":
			if !s.aimed {
				s.minimum = s.Service.Desired + s.rand.IntN(2)
			}
			s.maximum, s.applied = pick(s.run, 8, 9), s.Now()
			s.Group.SetSuspended(false, "AZRebalance")
			if err := s.Group.Resize(s.minimum, s.maximum, max(s.minimum, min(s.Group.Desired, s.maximum))); err != nil {
				s.t.Error(err)
			}
			what = fmt.Sprintf("applies min %d and max %d", s.minimum, s.maximum)
		case act == "point" && s.options.Parameters != nil:
			s.SSM.Put(imagePointer, sample.NextImage)
			what = "writes the pointer"
		case h == nil || s.aimed:
		case act == "lose":
			s.EC2.Terminate(h.Instance.ID)
			what = "loses " + h.Instance.ID
		case act == "drain" && h.Status == ecs.Active:
			h.SetStatus(ecs.Draining)
			s.drained[h], what = s.Now(), "drains "+h.Instance.ID
		case act == "activate" && h.Status == ecs.Draining:
			h.SetStatus(ecs.Active)
			what = "activates " + h.Instance.ID
		}
	})
	return what
}

func (s *service) surplus() bool { return s.Group.Desired > s.Service.Desired }

// mend ends the maintenance that keeps a task from being placed.
func (s *service) mend() {
	for h := range s.drained {
		if h.Status == ecs.Draining {
			h.SetStatus(ecs.Active)
		}
	}
}

func (s *service) harm(c gateway.Call) string {
	form, _ := url.ParseQuery(string(c.Body))
	h := s.ECS.Host(form.Get("InstanceId"))
	if c.Operation != "TerminateInstanceInAutoScalingGroup" || h == nil || !slices.ContainsFunc(h.LiveTasks(), (*ecs.Task).ContainerRuns) {
		return ""
	}
	return "terminates " + h.Instance.ID + " while it runs a task"
}

func (s *service) gap() time.Duration {
	if s.migrates { // ECS then forgets the task
		return 2 * time.Hour
	}
	return timeout + 90*time.Second
}
