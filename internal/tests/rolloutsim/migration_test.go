package rolloutsim

import (
	"slices"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/sandbox/ecs"
)

var migration = ecssteps.PreDeploy{Command: "migrate"}

// database is what a seed knows of its pre-deploy tasks, from the sandbox alone. It needs the world held.
type database struct {
	// migrates says that the seed's releases of a service have a pre-deploy command.
	migrates bool
	// service is nil in a seed that has none, and firstDigest is what that began with.
	service     *ecs.Workload
	firstDigest string
	// bypassed says that a person has deployed past rollcall.
	bypassed bool
}

// preDeploy is that of every release.
func (d *database) preDeploy() ecssteps.PreDeploy {
	if !d.migrates {
		return ecssteps.PreDeploy{}
	}
	return migration
}

// useDatabase gives the service's migrations several lengths. If it is unreliable, one in four fails.
func (s *scene) useDatabase(service *ecs.Workload, unreliable bool) {
	s.service, s.firstDigest = service, service.Tasks()[0].Digests[sample.API]
	s.ECS.JobOf = func([]string) ecs.Job {
		n := len(service.Cluster.OneOffs())
		job := ecs.Job{Takes: time.Duration(n%3) * 4 * time.Second, Log: []string{"migrating"}}
		if unreliable && n%4 == 2 {
			job.Exit = 1
		}
		return job
	}
}

func (d *database) migrations() []*ecs.Task {
	if d.service == nil {
		return nil
	}
	return d.service.Cluster.OneOffs()
}

func hasPassed(t *ecs.Task) bool { return t.OneOff.ExitCode != nil && *t.OneOff.ExitCode == 0 }

// migrationFailedAfter reports whether one has failed, or was lost with its host, leaving out so many of the first.
func (d *database) migrationFailedAfter(earlier int) bool {
	return slices.ContainsFunc(d.migrations()[earlier:], func(t *ecs.Task) bool { return t.Last == ecs.Stopped && !hasPassed(t) })
}

// judgeOnce is given how many there had been when the present rollout began.
func (s *scene) judgeOnce(earlier int) {
	if n := len(s.migrations()) - earlier; n > 1 {
		s.violate("pre-deploy rule 1: one rollout has started %d tasks", n)
	}
}

// judgeMigratedFirst requires a task that has passed, of the same digest, before each of the service's own.
func (s *scene) judgeMigratedFirst() {
	if !s.migrates || s.service == nil || s.bypassed {
		return
	}
	for _, t := range s.service.Cluster.Tasks() {
		digest := t.Digests[sample.API]
		prepared := func(m *ecs.Task) bool {
			return hasPassed(m) && m.Digests[sample.API] == digest && !m.ExitedAt.After(t.History[0].At)
		}
		if t.Workload() == s.service && digest != "" && digest != s.firstDigest && !slices.ContainsFunc(s.migrations(), prepared) {
			s.violate("pre-deploy rule 2: the service has started a task of %.19s, and no pre-deploy task of that had passed", digest)
			return
		}
	}
}
