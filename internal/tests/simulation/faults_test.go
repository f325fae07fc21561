package simulation

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/gateway"
)

// event is a fault starting or ending.
type event struct {
	at     time.Duration
	strike func()
}

// fault returns what starts it, and what ends it or nil.
type fault func(r *run) (name string, start, end func())

var faults = []fault{
	killAndRestart, killAndRestart, stopAndRestart, freeze, partition, tableOutage, flakyCalls, flakyCalls, slowCalls,
	troubledCreate, troubledCreate, troubledCreate, clockJump, competingRelease, termination, termination, death, death,
	failingRelease, alarm, longAlarm,
}

// schedule draws up to five faults. A seed is the same schedule every time.
func (r *run) schedule() (events []event) {
	for range 1 + r.dice.IntN(5) {
		name, start, end := pick(r, faults...)(r)
		at := r.upTo(stormFor)
		if r.chance(50) {
			at /= 4 // when the round is most likely to be open
		}
		events = append(events, event{at, func() { r.note("FAULT: " + name); start() }})
		if end != nil {
			events = append(events, event{at + r.upTo(calmAfter-stormFor), func() { r.note("OVER: " + name); end() }})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	return events
}

func (r *run) note(text string) { r.Do(func() { r.Notef("%s", text) }) }

// victim chooses, when the fault strikes, the leader or some other node.
func (r *run) victim() func() string {
	leader, other, chosen := r.chance(60), pick(r, r.first...), ""
	return func() string {
		if chosen == "" && leader {
			chosen = r.fleet.Leader()
		}
		chosen = cmp.Or(chosen, other)
		r.note("  on " + chosen)
		return chosen
	}
}

// injected is a fault of the gateway's that lasts until it is lifted.
func (r *run) injected(name string, f func() gateway.Fault) (_ string, start, end func()) {
	var lift func()
	return name, func() { lift = r.Inject(f()) }, func() { lift() }
}

// sometimes has dice of its own, because calls come in no fixed order.
func (r *run) sometimes(percent int) func(gateway.Call) bool {
	dice := rand.New(rand.NewPCG(r.dice.Uint64(), 2))
	return func(c gateway.Call) bool { return c.Service != "ecs-agent" && dice.IntN(100) < percent }
}

func killAndRestart(r *run) (string, func(), func()) {
	id := r.victim()
	return "kill -9", func() { r.fleet.Kill(id()) }, func() { r.fleet.Run(id()) }
}

func stopAndRestart(r *run) (string, func(), func()) {
	id := r.victim()
	return "stop", func() { r.fleet.Stop(id()) }, func() { r.fleet.Run(id()) }
}

func freeze(r *run) (string, func(), func()) {
	id, d := r.victim(), r.upTo(40*time.Second)
	return "freeze for " + d.String(), func() { r.fleet.Freeze(id(), d) }, nil
}

func partition(r *run) (string, func(), func()) {
	id, service := r.victim(), pick(r, "", "dynamodb")
	return r.injected("partition "+service, func() gateway.Fault {
		// Its own metadata and agent are on the host.
		return gateway.Fault{Caller: id(), Service: service, Failure: gateway.Drop, When: func(c gateway.Call) bool {
			return c.Service != "imds" && c.Service != "ecs-agent"
		}}
	})
}

func tableOutage(r *run) (string, func(), func()) {
	failure := pick(r, gateway.ErrorBefore, gateway.Drop, gateway.Throttle)
	return r.injected("DynamoDB outage", func() gateway.Fault { return gateway.Fault{Service: "dynamodb", Failure: failure} })
}

func flakyCalls(r *run) (string, func(), func()) {
	failure, when := pick(r, gateway.Throttle, gateway.ErrorBefore, gateway.ErrorAfter, gateway.HangUp), r.sometimes(10+r.dice.IntN(50))
	return r.injected("some calls: "+string(failure), func() gateway.Fault { return gateway.Fault{Failure: failure, When: when} })
}

// delaying notes when the request will land, so that the run outlasts it.
func (r *run) delaying(f gateway.Fault) gateway.Fault {
	when := f.When
	f.When = func(c gateway.Call) bool {
		strikes := when == nil || when(c)
		if strikes {
			r.landsAt(time.Now().Add(f.Delay))
		}
		return strikes
	}
	return f
}

func (r *run) landsAt(t time.Time) {
	if t.After(r.lastLanding()) {
		r.lastFault.Store(&t)
	}
}

func (r *run) lastLanding() time.Time {
	if lands := r.lastFault.Load(); lands != nil {
		return *lands
	}
	return time.Time{}
}

func slowCalls(r *run) (string, func(), func()) {
	f := r.delaying(gateway.Fault{Service: pick(r, "dynamodb", ""), Delay: r.upTo(30 * time.Second), When: r.sometimes(15)})
	return r.injected("some calls land "+f.Delay.String()+" late", func() gateway.Fault { return f })
}

// troubledCreate aims at the one call that matters most, whenever that comes.
func troubledCreate(r *run) (string, func(), func()) {
	f := gateway.Fault{
		Operation: "CreateDeployment", Times: 1, Failure: pick(r, gateway.HangUp, gateway.ErrorAfter, gateway.ErrorBefore, gateway.Drop, ""),
	}
	if f.Failure == "" {
		f.Delay = r.upTo(pick(r, 30*time.Second, 100*time.Second))
	}
	name := "CreateDeployment: " + string(f.Failure) + " " + f.Delay.String()
	if f.Delay == 0 && r.chance(50) {
		name += ", and its caller is killed"
		f.After = func(c gateway.Call) {
			r.fleet.Kill(c.Caller)
			r.fleet.Run(c.Caller)
		}
	}
	return name, func() { r.Inject(r.delaying(f)) }, nil
}

func clockJump(r *run) (string, func(), func()) {
	id, by := r.victim(), r.upTo(2*maxSkew)-maxSkew
	return "clock jumps by " + by.String(), func() { r.fleet.Skew(id(), by) }, func() { r.fleet.Skew(id(), 0) }
}

func (r *run) release(revision string) (_ string, start, end func()) {
	return "someone releases " + revision, func() {
		r.Do(func() {
			if _, err := r.deployment.Release(revision); err != nil {
				r.Notef("  refused: %v", err)
			}
		})
	}, nil
}

func competingRelease(r *run) (string, func(), func()) { return r.release("v2") }

func failingRelease(r *run) (string, func(), func()) { return r.release(badRevision) }

func alarm(r *run) (string, func(), func()) {
	set := func(state cloudwatch.State) func() {
		return func() { r.Do(func() { r.CloudWatch.SetState(alarmName, state) }) }
	}
	return "an alarm rings", set(cloudwatch.Alarm), set(cloudwatch.OK)
}

// longAlarm outlasts the storm, and three catch-ups.
func longAlarm(r *run) (string, func(), func()) {
	lasts := 3*time.Minute + r.upTo(2*time.Minute)
	return "an alarm rings for " + lasts.String(), func() {
		r.landsAt(time.Now().Add(lasts))
		r.Do(func() {
			r.CloudWatch.SetState(alarmName, cloudwatch.Alarm)
			r.After(lasts, func() { r.CloudWatch.SetState(alarmName, cloudwatch.OK) })
		})
	}, nil
}

// depart takes an instance away, and the group replaces it. One at most goes.
func (r *run) depart(name string, how func(id string)) (_ string, start, end func()) {
	victim := r.victim()
	return name, func() {
		id := victim()
		r.Do(func() {
			if r.departed == "" && r.EC2.Instance(id).Up {
				r.departed = id
				how(id)
			}
		})
	}, nil
}

func termination(r *run) (string, func(), func()) {
	return r.depart("termination", func(id string) {
		if err := r.AutoScaling.Member(id).Terminate(false); err == nil {
			r.terminatedAt = r.Now()
		}
	})
}

func death(r *run) (string, func(), func()) { return r.depart("an instance dies", r.EC2.Terminate) }
