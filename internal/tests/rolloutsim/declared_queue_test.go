package rolloutsim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/tests/rolloutsim/model"
	"rollcall/internal/tests/terraformtest"
)

// declaredQueue is one place in the sample's queue, under rollcall_batch_handover. Each version is an environment.
type declaredQueue struct {
	*story
	resource *terraformtest.Resource
	// family begins the name of each of its environments, and queues all list one.
	family string
	queues []string
	// environment is the one that the configuration names, and replaces the one that served when the resource was new.
	environment, replaces string
	builds                int
}

func declareQueue(s *story) (lanes []*lane) {
	sample.AddCrunch(s.Sandbox)
	s.Batch.Definitions["short"] = batch.Definition{Runs: time.Minute}
	s.Batch.Switches.WritesWhileUpdating = s.chance(50)
	families, queues := []string{sample.Environment}, []string{sample.Queue}
	if s.elaborate {
		families, queues = append(families, "spot"), append(queues, "urgent")
		must(s.Batch.AddEnvironment(sample.EnvironmentRequest("spot", sample.OldAMI)))
		places := []batch.Place{{Order: 1, Environment: "spot"}, {Order: 2, Environment: sample.Environment}}
		must(s.Batch.AddQueue("urgent", places...))
		must(0, s.Batch.Arrange(s.Batch.Queue(sample.Queue), places...))
	}
	for _, family := range families {
		q := &declaredQueue{story: s, resource: s.terraform.Resource("batch_handover", nil), family: family, queues: queues, environment: family}
		lanes = append(lanes, &lane{subject: q, name: family, resource: q.resource})
	}
	s.Notef("== the queues %v, with %v", queues, families)
	return lanes
}

func (q *declaredQueue) build(flawed bool) string {
	q.builds++
	name, ami := fmt.Sprint(q.family, "-", q.builds), fmt.Sprintf("ami-%.1s%016d", q.family, q.builds)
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

// serving requires each queue to list the same one of the family, and that one to be enabled.
func (q *declaredQueue) serving() (v model.Version) {
	var listed []*batch.Environment
	for _, name := range q.queues {
		for _, p := range q.Batch.Queue(name).Places {
			if e := q.Batch.Environment(p.Environment); strings.HasPrefix(e.Name, q.family) {
				listed = append(listed, e)
			}
		}
	}
	if len(listed) == len(q.queues) && len(slices.Compact(listed)) == 1 && listed[0].State == batch.Enabled {
		v = versionOfEnvironment(listed[0].Name)
	}
	return v
}

func (q *declaredQueue) importID() string {
	return strings.Join(q.queues, ",") + "/" + q.serving().Code
}

func (q *declaredQueue) draft(_ *terraformtest.Process, unknown bool, _ []terraformtest.Flag) draft {
	asked := q.wanted()
	block := terraformtest.Block{"environment": asked.Code, "queues": q.queues, "canary_job_definition": "short"}
	if unknown {
		block["environment"] = terraformtest.Later(asked.Code)
	}
	if !q.resource.Exists() && q.unfinished() == nil {
		q.replaces = ""
		own := q.lanes[slices.IndexFunc(q.lanes, func(l *lane) bool { return l.name == q.family })]
		if present := own.record.Present(); present != asked {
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
