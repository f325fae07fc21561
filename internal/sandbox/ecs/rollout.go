package ecs

import (
	"cmp"
	"slices"
	"time"

	"rollcall/internal/sandbox/elb"
	"rollcall/internal/sandbox/world"
)

// Deployment owns a service's tasks of one definition. Under CodeDeploy it is a task set.
type Deployment struct {
	ID string
	// ExternalID is the CodeDeploy deployment that made a task set.
	ExternalID  string
	Workload    *Workload
	Definition  *Definition
	TargetGroup *elb.TargetGroup
	Providers   []Share
	CreatedAt   time.Time

	wanted            []*Task           // desired status RUNNING
	pins              map[string]string // container name to digest
	live, healthy     int
	failedTasks       int
	completed, failed bool
	baked             bool // under the service's alarm
	retired           bool // it is to have no tasks
	bake              *world.Timer
	onSteady          func()
}

// release is what ECS calls a service deployment: the lasting record of a rollout.
type release struct {
	arn, status       string
	to, from          *Deployment
	created, finished time.Time
}

// sideBySide reports whether old and new both run at full size, with only one getting traffic.
func (l *Workload) sideBySide() bool { return l.Controller != Rolling || l.BlueGreen }

func (l *Workload) newDeployment(def *Definition) *Deployment {
	l.constraints = l.nextConstraints
	w := l.Cluster.s.w
	d := &Deployment{
		ID: "ecs-svc/" + w.Chars(19, "0123456789"), Workload: l, Definition: def,
		TargetGroup: l.TargetGroup, Providers: l.Providers, CreatedAt: w.Now(),
	}
	if l.serving != nil && l.sideBySide() && l.serving.TargetGroup == l.TargetGroup {
		d.TargetGroup = cmp.Or(l.AlternateGroup, l.TargetGroup)
	}
	l.Deployments, l.condition = append(l.Deployments, d), ""
	l.Cluster.review()
	return d
}

func (d *Deployment) primary() bool { return d.Workload.Deployments[0] == d }

func (d *Deployment) makePrimary() {
	l := d.Workload
	l.Deployments = append([]*Deployment{d}, filter(l.Deployments, func(other *Deployment) bool { return other != d })...)
	l.Definition, l.Providers, l.condition, d.retired = d.Definition, d.Providers, "", false
	l.Cluster.review()
}

// Serving is the deployment that gets the traffic or, in a rolling service, the last that was complete.
func (l *Workload) Serving() *Deployment { return l.serving }

func (d *Deployment) takeTraffic() {
	d.Workload.serving = d
	d.Workload.judgeOutage()
}

// Deploy starts a deployment under the ECS controller.
func (l *Workload) Deploy(def *Definition) *Deployment {
	for _, old := range l.Deployments {
		old.bake.Stop()
		old.bake, old.retired = nil, old != l.serving
	}
	l.endRelease("STOPPED")
	d := l.newDeployment(def)
	d.makePrimary()
	w := l.Cluster.s.w
	l.releases = append(l.releases, &release{
		arn: l.Cluster.arn("service-deployment", l.Name+"/"+w.Hex(21)), status: "IN_PROGRESS", to: d, from: l.serving, created: w.Now(),
	})
	return d
}

func (l *Workload) openRelease() *release {
	return find(l.releases, func(r *release) bool { return r.finished.IsZero() })
}

func (l *Workload) endRelease(status string) {
	if r := l.openRelease(); r != nil {
		r.status, r.finished = status, l.Cluster.s.w.Now()
	}
}

func (r *release) rollBack() {
	l, back := r.to.Workload, r.from
	if back == nil || l.Cluster.s.Switches.RollbackFails {
		l.endRelease("ROLLBACK_FAILED")
		return
	}
	r.status, r.to.failed = "ROLLBACK_IN_PROGRESS", true
	r.to.bake.Stop()
	if l.Cluster.s.Switches.RollbackUnderFreshID {
		back = l.newDeployment(back.Definition)
		if !l.Cluster.s.Switches.RollbackResolvesAgain {
			back.pins = r.from.pins
		}
		if l.BlueGreen { // blue's tasks carry on under the new id
			l.Deployments = l.Deployments[:len(l.Deployments)-1]
			r.from.ID, back = back.ID, r.from
		}
	}
	back.completed, back.bake = false, nil
	back.makePrimary()
	if l.BlueGreen && (back.healthy > 0 || l.serving == back) {
		back.takeTraffic()
	}
	r.to.retired = l.serving != r.to || !l.BlueGreen
	l.eventf("rolling back to deployment %s.", back.ID)
}

// target is how many tasks the deployment should have.
func (d *Deployment) target() int {
	l := d.Workload
	switch {
	case d.retired:
		return 0
	case d.failed && d.primary():
		return len(d.wanted) // it starts no more
	case d.primary() || l.sideBySide():
		return l.Desired
	}
	floor, _ := l.bounds()
	return max(0, floor-l.Deployments[0].healthy)
}

func (d *Deployment) steady() bool {
	return len(d.wanted) == d.Workload.Desired && !slices.ContainsFunc(d.wanted, func(t *Task) bool { return !t.Healthy || t.leaving() })
}

// shiftTimes is how long each strategy keeps blue for its steps. Here traffic still moves at once.
var shiftTimes = map[string]time.Duration{"LINEAR": 9 * 6 * time.Minute, "CANARY": 10 * time.Minute}

// advance moves the service's rollout on, after each pass of the scheduler.
func (l *Workload) advance() {
	first := l.Deployments[0]
	l.Deployments = filter(l.Deployments, func(d *Deployment) bool { return d == first || !d.retired || d.live > 0 })
	if l.Controller != Rolling {
		l.tellSteady()
		return
	}
	l.succeedEarly(first)
	if (first.completed && len(l.Deployments) == 1) || !first.steady() {
		return
	}
	others := l.Deployments[1:]
	retire := func() {
		for _, d := range others {
			d.Retire()
		}
	}
	r := l.openRelease()
	first.takeTraffic()
	switch {
	case len(others) == 0 && r != nil && r.to != first:
		first.completed = true
		l.endRelease("ROLLBACK_SUCCESSFUL")
	case len(others) == 0 && l.Alarm != "" && !first.baked:
		if first.bake == nil {
			first.bake = l.Cluster.s.w.Work(l.AlarmBake, func() { first.baked = true; l.Cluster.review() })
		}
	case len(others) == 0:
		first.completed = true
		l.endRelease("SUCCESSFUL")
	case !l.BlueGreen || r == nil || r.to != first:
		retire()
	case first.bake == nil:
		first.bake = l.Cluster.s.w.Work(shiftTimes[l.Shift]+l.Pause+l.BakeTime, retire)
	}
}

func (l *Workload) succeedEarly(d *Deployment) {
	if r := l.openRelease(); l.EarlySuccess > 0 && r != nil && r.to == d && 100*d.healthy >= l.EarlySuccess*l.Desired {
		d.takeTraffic()
		d.completed = true
		l.endRelease("SUCCESSFUL")
	}
}

func (l *Workload) tellSteady() {
	held := l.Cluster.s.Switches.BlueDrainingHolds && slices.ContainsFunc(l.Tasks(), (*Task).leaving)
	for _, d := range l.Deployments {
		if fn := d.onSteady; fn != nil && !held && d.steady() {
			d.onSteady = nil
			fn()
		}
	}
}

// CreateTaskSet adds a full-size set in the target group that gets no traffic,
// and calls steady once, when it first is.
func (l *Workload) CreateTaskSet(externalID string, def *Definition, providers []Share, steady func()) *Deployment {
	d := l.newDeployment(def)
	d.ExternalID, d.Providers, d.onSteady = externalID, providers, steady
	return d
}

// Promote sends a task set the traffic and makes it primary. The service takes its definition and strategy.
func (d *Deployment) Promote() {
	d.makePrimary()
	d.takeTraffic()
}

// Retire stops the deployment's tasks. It vanishes with the last.
func (d *Deployment) Retire() {
	if !d.retired {
		d.retired, d.onSteady = true, nil
		d.Workload.Cluster.review()
	}
}

// Status is PRIMARY, ACTIVE or DRAINING.
func (d *Deployment) Status() string {
	switch {
	case d.primary():
		return "PRIMARY"
	case d.retired && len(d.wanted) == 0:
		return "DRAINING"
	}
	return "ACTIVE"
}

// Counts gives the numbers of tasks that it should have, that run, and that are starting.
func (d *Deployment) Counts() (desired, running, pending int) {
	c := countTasks(d.wanted)
	return d.target(), c.Running, c.Pending
}

// judgeOutage brings Outages up to date.
func (l *Workload) judgeOutage() {
	up := l.healthy > 0
	if l.sideBySide() {
		up = slices.ContainsFunc(l.Deployments, func(d *Deployment) bool {
			return d.healthy > 0 && d.TargetGroup == l.serving.TargetGroup
		})
	}
	switch now := l.Cluster.s.w.Now(); {
	case up == l.up:
	case !up:
		l.Outages = append(l.Outages, Outage{From: now})
	case len(l.Outages) > 0:
		l.Outages[len(l.Outages)-1].To = now
	}
	l.up = up
}
