package batchreplace_test

import (
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
)

var calls policytest.Tally

func TestMain(m *testing.M) { calls.Main(m, policy.BatchReplace) }

const pointer = "/rollcall/crunch/ami"

// scene is the sample's environment, with a job submitted to every queue twice
// a second. One of AWS's minutes takes a second.
type scene struct {
	*sandbox.Sandbox
	rollouttest.Operator
	t    *testing.T
	ask  batchreplace.Request
	blue *batch.Environment
	// queues holds each queue's environments as they began.
	queues  map[string][]batch.Place
	others  int
	jobs    []*batch.Job
	every   time.Duration
	stopped bool
}

func newScene(t *testing.T, sb *sandbox.Sandbox) *scene { return newSceneFor(t, sb, &calls) }

func newSceneFor(t *testing.T, sb *sandbox.Sandbox, calls *policytest.Tally) *scene {
	s := &scene{Sandbox: sb, t: t, every: 30 * time.Second, Operator: rollouttest.Operator{T: t, AWS: sb.Config()}}
	s.ask.Environment, s.ask.AMI, s.ask.Parameter = sample.Environment, sample.NewAMI, pointer
	sb.ForgetCalls() // those that made the table
	t.Cleanup(func() { calls.Add(sb.Calls()) })
	sb.Do(func() {
		s.blue = sample.AddCrunch(sb)
		sb.SSM.Put(pointer, sample.OldAMI)
		sb.Batch.Definitions["short"] = batch.Definition{Runs: time.Minute}
		sb.Batch.Definitions["long"] = batch.Definition{Runs: 10 * time.Hour}
		s.queues = map[string][]batch.Place{sample.Queue: sb.Batch.Queue(sample.Queue).Places}
		s.traffic()
	})
	return s
}

func play(t *testing.T, story func(*scene)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { story(newScene(t, rollouttest.Sandbox(t))) })
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Error(err)
	}
}

func (s *scene) submit(queue, definition string) *batch.Job {
	j, err := s.Batch.Submit(definition, queue, definition)
	s.must(err)
	if err == nil {
		s.jobs = append(s.jobs, j)
	}
	return j
}

func (s *scene) traffic() {
	if s.stopped {
		return
	}
	for queue := range s.queues {
		s.submit(queue, "short")
	}
	s.Work(s.every, s.traffic)
}

func (s *scene) addEnvironment(request string) *batch.Environment {
	e, err := s.Batch.AddEnvironment(request)
	s.must(err)
	return e
}

// addQueue numbers its environments 10, 20, 30, and adds those that are missing.
func (s *scene) addQueue(name string, environments ...string) {
	s.Do(func() {
		var places []batch.Place
		for i, e := range environments {
			if s.Batch.Environment(e) == nil {
				s.addEnvironment(sample.EnvironmentRequest(e, sample.OldAMI))
				s.others++
			}
			places = append(places, batch.Place{Order: 10 * (i + 1), Environment: e})
		}
		q, err := s.Batch.AddQueue(name, places...)
		s.must(err)
		s.queues[name] = q.Places
	})
}

func (s *scene) replacing() rollout.Request { return s.ask }

// unharmed stops the traffic, and checks that every job succeeds and no queue went unserved.
func (s *scene) unharmed(t *testing.T) {
	t.Helper()
	s.Do(func() { s.stopped = true })
	time.Sleep(2 * time.Second)
	s.Do(func() {
		for _, j := range s.jobs {
			if j.Status != batch.Succeeded {
				t.Errorf("a %s job in %s is %s: %s", j.Name, j.Queue.Name, j.Status, j.Reason)
				break
			}
		}
		if slices.ContainsFunc(s.Batch.Outages, func(queue string) bool { return s.queues[queue] != nil }) {
			t.Errorf("queues went unserved: %v", s.Batch.Outages)
		}
	})
}

// endsOn checks that all is as it began, but for the AMI.
func (s *scene) endsOn(t *testing.T, ami string) {
	t.Helper()
	s.unharmed(t)
	s.Do(func() {
		if e := s.Batch.Environment(sample.Environment); e == nil || e.AMI != ami || e.State != batch.Enabled || e.Status != batch.Valid {
			t.Errorf("want a working environment on %s: %+v", ami, e)
		}
		if held, _ := s.SSM.Get(pointer); s.ask.Parameter != "" && held != ami {
			t.Errorf("the pointer holds %s, want %s", held, ami)
		}
		queues := map[string][]batch.Place{}
		for _, q := range s.Batch.Queues() {
			queues[q.Name] = q.Places
		}
		if n := len(s.Batch.Environments()); n != 1+s.others || !reflect.DeepEqual(queues, s.queues) {
			t.Errorf("%d environments, and the queues are %v; want %d and %v", n, queues, 1+s.others, s.queues)
		}
		if canaries := len(s.Batch.Jobs()) - len(s.jobs); canaries > 1 {
			t.Errorf("%d canary jobs", canaries)
		}
	})
}

func (s *scene) finished(t *testing.T) { t.Helper(); s.endsOn(t, sample.NewAMI) }

func (s *scene) original(t *testing.T) {
	t.Helper()
	s.endsOn(t, sample.OldAMI)
	s.Do(func() {
		if s.Batch.Environment(sample.Environment) != s.blue {
			t.Error("the environment was replaced")
		}
	})
}

func (s *scene) last() string {
	s.t.Helper()
	journals, _, err := s.Engine().History().List(s.t.Context(), "")
	if err != nil || len(journals) == 0 {
		s.t.Fatalf("no rollout: %v", err)
	}
	return journals[0].ID
}
