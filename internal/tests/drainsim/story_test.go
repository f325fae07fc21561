package drainsim

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/imds"
)

// event is something that AWS or a fault does.
type event struct {
	at     time.Duration
	name   string
	strike func()
}

func (r *run) at(at time.Duration, name string, strike func()) {
	r.events = append(r.events, event{at, name, strike})
}

// aws is an event that needs the world held, and an instance that is still in its group.
func (r *run) aws(at time.Duration, name, id string, strike func(*imds.Notices)) {
	r.at(at, name+" on "+id, func() {
		r.Do(func() {
			if r.AutoScaling.Member(id) != nil {
				strike(r.Metadata.Notices(id))
			}
		})
	})
}

// victim is mostly the same host, so that notices and faults meet.
func (r *run) victim() string {
	if r.chance(65) {
		return r.first[0]
	}
	return pick(r, r.first...)
}

func (r *run) drawNotices() {
	if r.chance(65) {
		r.drawWindow()
	}
	if r.chance(25) {
		for _, id := range r.first[:1+r.dice.IntN(len(r.first))] {
			at := r.upTo(2 * time.Minute)
			r.aws(at, "rebalance", id, func(n *imds.Notices) { n.Rebalance = r.Now() })
			pick(r, r.terminate, r.interrupt)(at+r.upTo(5*time.Minute), id)
		}
	}
	if len(r.events) == 0 || r.chance(35) {
		id, at := r.victim(), r.upTo(5*time.Minute)
		departures := []func(time.Duration, string){r.terminate, r.interrupt}
		if r.chance(30) {
			slices.Reverse(departures)
		}
		if departures[0](at, id); r.chance(50) {
			departures[1](at+r.upTo(r.group.DeregistrationDelay+time.Minute), id)
		}
	}
}

// drawWindow schedules an event for one host or for all, at one time or a little apart.
func (r *run) drawWindow() {
	ids := pick(r, r.first[:1], r.first, r.first)
	code := pick(r, "system-reboot", "system-reboot", "instance-reboot", "system-maintenance", "instance-retirement")
	begins, apart := 3*time.Minute+r.upTo(5*time.Minute), r.chance(30)
	for _, id := range ids {
		in := begins
		if apart {
			in += r.upTo(4 * time.Minute)
		}
		r.aws(0, code+" is announced", id, func(n *imds.Notices) {
			n.Maintenance = []imds.Maintenance{{ID: "e-" + id, Code: code, State: "active", NotBefore: r.Now().Add(in)}}
		})
		ends := in + 5*time.Second + r.upTo(time.Minute)
		if r.chance(20) {
			ends = r.upTo(in)
		} else {
			r.aws(ends, code, id, func(*imds.Notices) { r.maintain(id, code) })
			ends += r.upTo(90 * time.Second) // metadata is behind
		}
		r.aws(ends, "the event is withdrawn", id, func(n *imds.Notices) { n.Maintenance, r.host(id).withdrawn = nil, r.Now() })
	}
}

func (r *run) maintain(id, code string) {
	if code == "system-maintenance" {
		return
	}
	if r.judgeEvent(id); code == "instance-retirement" {
		r.EC2.Terminate(id)
	} else {
		r.reboot(id)
	}
}

func (r *run) reboot(id string) {
	if r.EC2.Instance(id).Up {
		r.trouble(id, 25*time.Second)
		r.EC2.Reboot(id)
	}
}

func (r *run) terminate(at time.Duration, id string) {
	r.aws(at, "termination", id, func(*imds.Notices) {
		_ = r.AutoScaling.Member(id).Terminate(false) // it may be leaving already
	})
}

func (r *run) interrupt(at time.Duration, id string) {
	r.aws(at, "a Spot notice", id, func(n *imds.Notices) {
		if n.SpotAction == "" {
			n.SpotAction, n.SpotTime = "terminate", r.Now().Add(2*time.Minute)
		}
	})
	r.aws(at+5*time.Second, "time for the handler", id, func(*imds.Notices) { r.judgeInterruption(id) })
	r.aws(at+2*time.Minute, "the interruption", id, func(*imds.Notices) { r.EC2.Terminate(id) })
}

// trouble needs the world held.
func (r *run) trouble(id string, lasts time.Duration) {
	if h, ends := r.host(id), r.Now().Add(lasts); ends.After(h.troubled) {
		h.troubled = ends
	}
}

// drawFaults starts each a little after something else happens, or at any time.
func (r *run) drawFaults() {
	notices := slices.Clone(r.events)
	if id := r.victim(); r.chance(30) {
		r.at(0, "the disk fails on "+id, func() {
			r.Do(func() { r.host(id).diskFails = true })
			if err := os.Mkdir(filepath.Join(r.fleet.StateDir(id), "drain.json.new"), 0o700); err != nil {
				panic(err) // the set-up is wrong, whatever the seed
			}
		})
	}
	for range r.dice.IntN(4) {
		at := pick(r, notices...).at + pick(r, 0, r.group.DeregistrationDelay) + pick(r, r.upTo(40*time.Second), r.upTo(4*time.Minute))
		pick(r, r.restart, r.restart, r.rebootEarly, r.badMetadata, r.badCalls)(at, r.upTo(50*time.Second), r.victim())
	}
}

// fault is on one host, for some time.
func (r *run) fault(at, lasts time.Duration, name, id string, start, end func()) {
	r.at(at, name+" on "+id, func() {
		r.Do(func() { r.trouble(id, lasts) })
		start()
	})
	r.at(at+lasts, "the end of "+name, end)
}

func (r *run) restart(at, lasts time.Duration, id string) {
	stop := pick(r, r.fleet.Kill, r.fleet.Stop)
	r.fault(at, pick(r, 0, lasts), "a restart", id, func() { stop(id) }, func() { r.fleet.Run(id) })
}

func (r *run) rebootEarly(at, _ time.Duration, id string) {
	r.aws(at, "a reboot", id, func(*imds.Notices) { r.reboot(id) })
}

func (r *run) inject(at, lasts time.Duration, id string, f gateway.Fault) {
	var lift func()
	f.Caller = id
	r.fault(at, lasts, f.Service+" "+string(f.Failure)+" "+f.Delay.String(), id, func() { lift = r.Inject(f) }, func() { lift() })
}

func (r *run) badMetadata(at, lasts time.Duration, id string) {
	if r.chance(50) {
		// The SDK holds a lock while it asks for a token, and virtual time stands still for whoever waits on a lock.
		f := pick(r, gateway.Fault{Failure: gateway.ErrorBefore}, gateway.Fault{Delay: time.Minute})
		f.Service, f.When = "imds", func(c gateway.Call) bool { return c.Operation != "api/token" }
		r.inject(at, lasts, id, f)
		return
	}
	garble := func(on bool) func() { return func() { r.Do(func() { r.Metadata.Notices(id).Garbled = on }) } }
	r.fault(at, lasts, "malformed metadata", id, garble(true), garble(false))
}

func (r *run) badCalls(at, lasts time.Duration, id string) {
	f := gateway.Fault{Service: pick(r, "dynamodb", "dynamodb", "autoscaling", "ecs"), Failure: pick(r, gateway.ErrorBefore, gateway.ErrorAfter, gateway.Drop)}
	r.tableFailed = r.tableFailed || f.Service == "dynamodb"
	for _, id := range pick(r, []string{id}, r.first) {
		r.inject(at, lasts, id, f)
	}
}
