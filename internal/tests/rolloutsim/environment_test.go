package rolloutsim

import (
	"fmt"
	"slices"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/sandbox/gateway"
)

const amiPointer = "/rollcall/crunch/ami"

// environment is the sample's crunch, with jobs coming all the while.
type environment struct {
	*run
	ask    batchreplace.Request
	pushes int
	jobs   []*batch.Job
}

func newEnvironment(r *run) target {
	e := &environment{run: r}
	sample.AddCrunch(r.Sandbox)
	r.SSM.Put(amiPointer, sample.OldAMI)
	r.Batch.Definitions["short"] = batch.Definition{Runs: 3 * time.Minute}
	r.Batch.Switches = batch.Switches{
		DetachLosesJobs: true, DeleteKillsJobs: true, WritesWhileUpdating: r.chance(50), NameHeldWhileListed: r.chance(50),
	}
	e.ask = batchreplace.Request{Environment: sample.Environment, Parameter: amiPointer, Canary: "short", Timeout: 20 * time.Second}
	r.Notef("== a compute environment")
	e.traffic()
	return e
}

func (e *environment) traffic() {
	if j, err := e.Batch.Submit("short", sample.Queue, "short"); err == nil {
		e.jobs = append(e.jobs, j)
	}
	e.Work(7*time.Minute, e.traffic)
}

func (e *environment) push(flawed bool) version {
	e.pushes++
	e.ask.AMI = fmt.Sprintf("ami-%017d", e.pushes)
	e.Batch.NeverJoins[e.ask.AMI] = flawed
	return version(e.ask.AMI)
}

func (e *environment) release() rollout.Request { return e.ask }
func (*environment) rollback() rollout.Request  { return nil }

func (e *environment) serving() version {
	if places := e.Batch.Queue(sample.Queue).Places; len(places) == 1 {
		return version(e.Batch.Environment(places[0].Environment).AMI)
	}
	return ""
}

func (e *environment) missing(v version) string {
	if held, _ := e.SSM.Get(amiPointer); e.serving() != v || held != string(v) {
		return fmt.Sprintf("there is %s, and not %s", e.original(), v)
	}
	return ""
}

func (e *environment) original() string {
	held, _ := e.SSM.Get(amiPointer)
	return fmt.Sprintf("%q serving, and %s at the pointer", e.serving(), held)
}

func (e *environment) untidy(bool) string {
	all := e.Batch.Environments()
	if len(all) != 1 || all[0].Name != sample.Environment || all[0].State != batch.Enabled || len(e.Batch.Queues()) != 1 {
		return fmt.Sprintf("there are %d environments and %d queues, the first %s", len(all), len(e.Batch.Queues()), all[0].State)
	}
	if slices.ContainsFunc(e.jobs, func(j *batch.Job) bool { return j.Status == batch.Failed }) {
		return "a job was lost"
	}
	return ""
}

func (*environment) overridden() string { return "" }

func (e *environment) meddle() (what string) {
	points := e.chance(30)
	e.Do(func() {
		all := e.Batch.Environments()
		if i := slices.IndexFunc(all, func(e *batch.Environment) bool { return e.State == batch.Disabled && e.Status == batch.Valid }); i >= 0 {
			all[i].State, what = batch.Enabled, "enables "+all[i].Name
		} else if points {
			e.SSM.Put(amiPointer, sample.NewAMI)
			what = "writes the pointer"
		}
	})
	return what
}

func (*environment) surplus() bool { return false }
func (*environment) mend()         {}

func (e *environment) harm(c gateway.Call) string {
	working := slices.ContainsFunc(e.Batch.Queue(sample.Queue).Places, func(p batch.Place) bool {
		return e.Batch.Environment(p.Environment).State == batch.Enabled
	})
	if c.Operation == "DeleteComputeEnvironment" && !working {
		return "deletes an environment while no other serves the queue"
	}
	return ""
}

func (*environment) gap() time.Duration { return 21 * time.Minute }
