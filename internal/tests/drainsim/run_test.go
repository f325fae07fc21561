package drainsim

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/pace"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/ec2"
)

// These are shorter than the defaults, because a seed's cost grows with its length.
const (
	lead         = 7 * time.Minute
	drainTimeout = 4 * time.Minute
	// settlesWithin is how long after the last event every host must serve again.
	settlesWithin = 8 * time.Minute
	hookName      = "rollcall-drain"
)

// run is one seed's account and history. All of it but the fleet needs the world held.
type run struct {
	*sandbox.Sandbox
	dice     *rand.Rand
	fleet    *daemons.Fleet
	log      daemons.Log
	settings config.Config
	group    *autoscaling.Group
	hooked   bool
	// takes is how long the handler needs, and undoFails how often its undo fails on each host.
	takes     time.Duration
	undoFails int

	first      []string
	hosts      map[string]*host
	events     []event
	violations []string
	// tableFailed says that some write to the table may have been lost.
	tableFailed bool
}

// host is the truth about one instance.
type host struct {
	// stopped says that the handler has stopped its service, until an undo or a reboot.
	stopped bool
	// out says that a drain has begun and is not undone, and early that nothing had forced it.
	out, early bool
	servedAt   time.Time
	// started and finished say when the handler last did, in this boot, by its first argument.
	started, finished map[string]time.Time
	undos             int
	// troubled is when a fault last struck it, or will end.
	troubled   time.Time
	diskFails  bool
	hookOpened time.Time
	// withdrawn is when its event left metadata.
	withdrawn time.Time
}

func (r *run) host(id string) *host {
	if r.hosts[id] == nil {
		r.hosts[id] = &host{started: map[string]time.Time{}, finished: map[string]time.Time{}}
	}
	return r.hosts[id]
}

func (r *run) chance(percent int) bool { return r.dice.IntN(100) < percent }

func (r *run) upTo(d time.Duration) time.Duration {
	return time.Duration(r.dice.Int64N(int64(d))).Truncate(time.Second)
}

func pick[T any](r *run, from ...T) T { return from[r.dice.IntN(len(from))] }

func newRun(seed uint64) *run {
	r := &run{
		Sandbox: sandbox.New(sandbox.Options{Seed: seed}), dice: rand.New(rand.NewPCG(seed, 1)),
		settings: config.Default(), hosts: map[string]*host{},
	}
	onECS := r.chance(40)
	r.hooked, r.takes, r.undoFails = r.chance(90), pick(r, 0, 20*time.Second, 50*time.Second), pick(r, 0, 0, 1, 2)
	r.settings.Drain.MaintenanceLead, r.settings.Drain.Timeout, r.settings.Drain.OnRebalance = lead, drainTimeout, true
	if !onECS || r.chance(60) {
		r.settings.Drain.Handler = "handler"
	}
	spec := autoscaling.GroupSpec{
		Name: "web", Desired: pick(r, 1, 2, 2, 2, 3, 3, 4, 8), Template: ec2.Spec{BootTime: 20 * time.Second},
		DeregistrationDelay: pick(r, 0, time.Minute, 5*time.Minute),
	}
	if r.hooked {
		spec.Hooks = []autoscaling.Hook{{Name: hookName, Transition: autoscaling.Ending, Timeout: 5 * time.Minute, Default: autoscaling.Continue}}
	}
	r.Do(func() {
		r.Notef("%+v; %+v; ECS %t; the handler takes %s, and %d undos fail", r.settings.Drain, spec, onECS, r.takes, r.undoFails)
		r.AutoScaling.Switches.MetadataTrails, r.Metadata.Switches.NoMaintenanceIs404 = r.chance(25), r.chance(50)
		r.ECS.Switches.ReadLag = r.upTo(4 * time.Second)
		r.DynamoDB.MakeTable(r.settings.Table)
		r.group = r.AutoScaling.CreateGroup(spec)
		if r.first = r.group.InstanceIDs(); onECS {
			r.ECS.CreateCluster("prod").AddGroup("web")
		}
		r.EC2.Observe(r.onInstance)
		r.AutoScaling.Observe(r.judgeDeparture)
	})
	r.fleet = daemons.Start(r.Sandbox, daemons.Options{Config: r.settings, Log: r.log.Logger(), Handler: r.handler})
	return r
}

func (r *run) close() {
	r.fleet.Close()
	r.Close()
}

// onInstance starts the service at each boot, whatever the handler had done.
func (r *run) onInstance(i *ec2.Instance, event ec2.Event) {
	if h := r.host(i.ID); event == ec2.Booted {
		h.stopped = false
		clear(h.started)
		clear(h.finished)
	}
}

const (
	terminating = "autoscaling:EC2_INSTANCE_TERMINATING"
	interrupted = "ec2:SPOT_INSTANCE_TERMINATION"
	maintained  = "ec2:SCHEDULED_MAINTENANCE"
	undo        = "rollcall:NOTICE_CANCELLED"
)

// handler stops the host's service, or starts it again. Like many a script, it exits 0 on SIGTERM.
func (r *run) handler(ctx context.Context, args, _ []string, _ hclog.Logger) (err error) {
	name, id := args[0], args[1]
	r.Do(func() {
		if h := r.host(id); name != undo && r.EC2.Instance(id).Up {
			r.judgeStart(name, id)
			h.stopped, h.started[name] = true, r.Now()
		}
	})
	if cutOff := pace.Sleep(ctx, r.takes) != nil; cutOff {
		return nil
	}
	r.Do(func() {
		h := r.host(id)
		if h.finished[name] = r.Now(); name != undo {
			return
		}
		if h.undos++; h.undos <= r.undoFails {
			err = errors.New("exit status 1")
		} else {
			h.stopped = false
		}
	})
	return err
}

// play lets the group come up, runs the story, and waits for every host to serve again.
func (r *run) play() []string {
	time.Sleep(90 * time.Second)
	r.drawNotices()
	r.drawFaults()
	slices.SortStableFunc(r.events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	last := r.events[len(r.events)-1].at
	for start := time.Now(); ; time.Sleep(time.Second) {
		for len(r.events) > 0 && time.Since(start) >= r.events[0].at {
			r.Do(func() { r.Notef("EVENT: %s", r.events[0].name) })
			r.events[0].strike()
			r.events = r.events[1:]
		}
		unsettled, violations := r.judge()
		switch {
		case len(violations) > 0, len(r.events) == 0 && unsettled == "":
			return violations
		case time.Since(start) > last+r.group.DeregistrationDelay+settlesWithin:
			return []string{"long after the last event, " + unsettled}
		}
	}
}
