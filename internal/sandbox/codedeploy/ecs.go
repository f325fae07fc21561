package codedeploy

import (
	"slices"
	"time"

	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/world"
)

// The deployment configs of ECS groups.
const (
	ECSAllAtOnce = "CodeDeployDefault.ECSAllAtOnce"
	ECSLinear    = "CodeDeployDefault.ECSLinear10PercentEvery3Minutes"
	ECSCanary    = "CodeDeployDefault.ECSCanary10Percent15Minutes"
)

// routing is how each config moves traffic, and how long that takes.
var routing = map[string]struct {
	info  object
	takes time.Duration
}{
	ECSAllAtOnce: {object{"type": "AllAtOnce"}, 0},
	ECSLinear: {object{
		"type": "TimeBasedLinear", "timeBasedLinear": object{"linearPercentage": 10, "linearInterval": 3},
	}, 27 * time.Minute},
	ECSCanary: {object{
		"type": "TimeBasedCanary", "timeBasedCanary": object{"canaryPercentage": 10, "canaryInterval": 15},
	}, 15 * time.Minute},
}

const (
	installLimit = time.Hour
	shiftTime    = 5 * time.Second
	stopTime     = 2 * time.Second
	rollbackLag  = 3 * time.Second
)

// ecsEvents are an ECS deployment's steps, in order.
var ecsEvents = []string{
	"BeforeInstall", "Install", "AfterInstall", "AllowTestTraffic",
	"AfterAllowTestTraffic", "BeforeAllowTraffic", "AllowTraffic", "AfterAllowTraffic",
}

// ECSSpec makes a group deploy an ECS service, blue/green.
type ECSSpec struct {
	Service *ecs.Workload
	// TerminationWait is how long blue stays after the traffic has moved.
	TerminationWait time.Duration
	// ReadyWait, if set, is how long a deployment waits to be continued before
	// it stops. It is on the caller's clock.
	ReadyWait time.Duration
	// AppSpecBucket and AppSpecKey are where its revision is, until it has been deployed another.
	AppSpecBucket, AppSpecKey string
}

// swap is the progress of an ECS deployment.
type swap struct {
	blue, green *ecs.Deployment
	event       int // the one under way
	stopping    bool
	next        *world.Timer
}

func (x *swap) shifted() bool { return x.event == len(ecsEvents) }

func (d *Deployment) then(wait time.Duration, step func()) {
	d.swap.next.Stop()
	d.swap.next = d.Group.s.w.Work(wait, step)
}

func (d *Deployment) startSwap() {
	g, w := d.Group, d.Group.s.w
	l, spec := g.ECS.Service, g.s.appSpecs[d.Revision]
	d.register()
	d.swap = &swap{blue: l.Serving()}
	w.Notef("deployment %s of service %s created by %s", d.ID, l.Name, d.Creator)
	d.then(createdTime, func() {
		d.Status, d.StartTime = InProgress, w.Now()
		def, problem := spec.resolve(l)
		if def == nil {
			d.endSwap(Failed, "INVALID_REVISION", problem, false)
			return
		}
		for _, leftover := range l.Deployments[1:] {
			leftover.Retire()
		}
		d.swap.event = slices.Index(ecsEvents, "Install")
		d.swap.green = l.CreateTaskSet(d.ID, def, spec.CapacityProviderStrategy, d.installed)
		d.then(installLimit, func() {
			d.endSwap(Failed, "TIMEOUT", "The deployment timed out while waiting for the replacement task set to become healthy. "+
				"This time out period is 60 minutes.", d.AutoRollback)
		})
	})
}

func (d *Deployment) installed() {
	if !d.Active() || d.swap.stopping {
		return
	}
	d.swap.event = slices.Index(ecsEvents, "BeforeAllowTraffic")
	wait := d.Group.ECS.ReadyWait
	if wait == 0 {
		d.shift()
		return
	}
	d.swap.next.Stop()
	d.Status, d.swap.next = Ready, d.Group.s.w.After(wait, func() { d.endSwap(Stopped, "TIMEOUT", "", false) })
}

func (d *Deployment) shift() {
	d.Status, d.swap.event = InProgress, slices.Index(ecsEvents, "AllowTraffic")
	d.then(shiftTime+routing[d.Config].takes, func() {
		d.swap.event = len(ecsEvents)
		d.swap.green.Promote()
		d.Group.s.w.Notef("deployment %s moved the traffic", d.ID)
		d.then(d.Group.ECS.TerminationWait, d.dropBlue)
	})
}

// dropBlue ends the deployment at once. Blue's tasks take their own time to stop.
func (d *Deployment) dropBlue() {
	d.swap.blue.Retire()
	d.Group.Revision, d.Group.succeeded = d.Revision, d
	d.endSwap(Succeeded, "", "", false)
}

// endSwap leaves the task sets as they are, unless it is to roll back.
func (d *Deployment) endSwap(status Status, code, message string, rollBack bool) {
	w := d.Group.s.w
	d.swap.next.Stop()
	d.Status, d.ErrorCode, d.errorMessage, d.EndTime = status, code, message, w.Now()
	w.Notef("deployment %s %s", d.ID, status)
	if rollBack && d.swap.green != nil {
		w.Work(rollbackLag, d.swapBack)
	}
}

func (d *Deployment) swapBack() {
	g := d.Group
	if g.deployments[len(g.deployments)-1] != d {
		return // a newer deployment has taken the task sets over
	}
	back := &Deployment{Group: g, Creator: ByRollback, Revision: g.Revision, Config: d.Config, rollbackOf: d.ID}
	back.register()
	back.swap = &swap{blue: d.swap.green, green: d.swap.blue, event: slices.Index(ecsEvents, "AllowTraffic")}
	back.Status, back.StartTime, d.rolledBackBy = InProgress, back.CreateTime, back.ID
	back.then(shiftTime, func() {
		back.swap.event = len(ecsEvents)
		back.swap.green.Promote()
		back.dropBlue()
	})
}
