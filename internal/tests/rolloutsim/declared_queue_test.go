package rolloutsim

import (
	"fmt"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/tests/rolloutsim/model"
	"rollcall/internal/tests/terraformtest"
)

// declaredQueue is the sample's queue under rollcall_batch_handover. Each version is an environment.
type declaredQueue struct {
	*story
	resource *terraformtest.Resource
	// environment is the one that the configuration names, and replaces the one that served when the resource was new.
	environment, replaces string
	builds                int
}

func declareQueue(s *story) []*lane {
	q := &declaredQueue{story: s, resource: s.terraform.Resource("batch_handover", nil), environment: sample.Environment}
	sample.AddCrunch(s.Sandbox)
	s.Batch.Definitions["short"] = batch.Definition{Runs: time.Minute}
	s.Batch.Switches.WritesWhileUpdating = s.chance(50)
	s.Notef("== a queue")
	return []*lane{{subject: q, name: sample.Queue, resource: q.resource}}
}

func (q *declaredQueue) build(flawed bool) string {
	q.builds++
	name, ami := fmt.Sprint("crunch-", q.builds), fmt.Sprintf("ami-%017d", q.builds)
	must(q.Batch.AddEnvironment(sample.EnvironmentRequest(name, ami)))
	q.flawed[name], q.Batch.NeverJoins[ami] = flawed, flawed
	return name
}

func (q *declaredQueue) vary(v model.Version) model.Version {
	v.Code = q.build(false)
	return v
}

// want cannot name an environment that has been drained, since Terraform deletes that next.
func (q *declaredQueue) want(v model.Version) {
	if q.Batch.Environment(v.Code).State == batch.Enabled && q.unfinished() == nil {
		q.environment = v.Code
	}
}

// versionOfEnvironment is code, in that a push brings it, and hosts, in that its flaw is that they never join.
func versionOfEnvironment(name string) model.Version { return model.Version{Code: name, Hosts: name} }

func (q *declaredQueue) wanted() model.Version { return versionOfEnvironment(q.environment) }

func (q *declaredQueue) serving() (v model.Version) {
	if places := q.Batch.Queue(sample.Queue).Places; len(places) == 1 {
		v = versionOfEnvironment(q.Batch.Environment(places[0].Environment).Name)
	}
	return v
}

func (q *declaredQueue) importID() string { return sample.Queue + "/" + q.serving().Code }

func (q *declaredQueue) draft(_ *terraformtest.Process, unknown bool, _ []terraformtest.Flag) draft {
	asked := q.wanted()
	block := terraformtest.Block{"environment": asked.Code, "queues": []string{sample.Queue}, "canary_job_definition": "short"}
	if unknown {
		block["environment"] = terraformtest.Later(asked.Code)
	}
	if !q.resource.Exists() && q.unfinished() == nil {
		q.replaces = ""
		if present := q.lanes[0].record.Present(); present != asked {
			q.replaces = present.Code
		}
	}
	if q.replaces != "" {
		block["replaces"] = q.replaces
	}
	return draft{
		block: block, names: func() string { return asked.Code },
		asks: func(model.Version, reading) model.Version { return asked },
	}
}
