package drain

import (
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/agent/instance"
	"rollcall/internal/cloud/ecscluster"
)

// An event changes the inputs. It is given the snapshot so far, as a worker is given its orders.
type event func(in *inputs, s snapshot)

func target(state instance.TargetState) event {
	return func(in *inputs, _ snapshot) {
		in.readings.TargetState = instance.Reading[instance.TargetState]{Value: state, Known: true}
	}
}

func scheduled(ids ...string) event {
	return func(in *inputs, _ snapshot) {
		in.readings.Maintenance = instance.Reading[[]instance.Maintenance]{Known: true}
		for _, id := range ids {
			in.readings.Maintenance.Value = append(in.readings.Maintenance.Value, instance.Maintenance{ID: id, NotBefore: in.now.Add(time.Hour)})
		}
	}
}

func counts(tasks int) event {
	return func(in *inputs, s snapshot) {
		in.host.counted, in.host.countedOn, in.host.blockers = s.turn, s.Host, make([]ecscluster.Blocker, tasks)
	}
}

func hookSays(found hookFindings) event {
	return func(in *inputs, s snapshot) { found.departure, _ = s.Notices.hook(); in.hook = found }
}

func handlerEnds(r result) event {
	return func(in *inputs, s snapshot) { in.called, _ = s.dueCall(); in.called.Result = r }
}

func later(d time.Duration) event { return func(in *inputs, _ snapshot) { in.now = in.now.Add(d) } }

func TestDecide(t *testing.T) {
	start := time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
	var (
		terminate         = target(instance.Terminated)
		foundOpen   event = func(in *inputs, s snapshot) { in.host.foundOpen = s.turn }
		claimStored event = func(in *inputs, _ snapshot) { in.claimStored = true }
		blind       event = func(in *inputs, _ snapshot) { in.readings.TargetState.Known = false }
		rebalanced  event = func(in *inputs, _ snapshot) { in.readings.Rebalance.Value = start }
		shortHook         = hookSays(hookFindings{limit: start.Add(5 * time.Minute)})
	)
	const terminating = "autoscaling:EC2_INSTANCE_TERMINATING"
	type want struct {
		host hostAction
		hook hookAction
		call string
		end  outcome
	}
	for name, c := range map[string]struct {
		handler bool
		events  []event
		want    want
	}{
		"no notice":                      {true, nil, want{}},
		"tasks not counted yet":          {false, []event{terminate}, want{host: hostDrain, hook: hookHold}},
		"a task is left":                 {false, []event{terminate, counts(1)}, want{host: hostDrain, hook: hookHold}},
		"no task is left":                {false, []event{terminate, counts(0)}, want{hostRest, hookRelease, "", emptied}},
		"a count from before the notice": {false, []event{scheduled("e"), counts(0), terminate}, want{host: hostDrain, hook: hookHold}},
		"the deadline, with a task left": {false, []event{terminate, counts(1), later(time.Hour)}, want{hostDrain, hookRelease, "", timedOut}},
		"the group has no such hook":     {false, []event{terminate, hookSays(hookFindings{absent: true}), counts(0)}, want{hostRest, hookWatch, "", emptied}},
		"the hook is completed":          {false, []event{terminate, counts(0), hookSays(hookFindings{completed: true})}, want{hostRest, hookWatch, "", emptied}},
		"a new notice keeps a shortened deadline": {
			false, []event{terminate, shortHook, rebalanced, later(5 * time.Minute)}, want{hostDrain, hookRelease, "", timedOut},
		},

		"maintenance looks first":      {false, []event{scheduled("e")}, want{host: hostLook}},
		"the claim is stored first":    {false, []event{scheduled("e"), foundOpen}, want{host: hostRest}},
		"and then the host drains":     {false, []event{scheduled("e"), foundOpen, claimStored}, want{host: hostDrain}},
		"a slow disk does not stop it": {false, []event{scheduled("e"), foundOpen, later(claimPatience)}, want{host: hostDrain}},
		"our own drain is undone":      {false, []event{scheduled("e"), foundOpen, scheduled()}, want{host: hostRestore}},
		"someone else's is not":        {false, []event{scheduled("e"), scheduled()}, want{}},
		"nor is any, while in doubt":   {false, []event{scheduled("e"), foundOpen, blind, scheduled()}, want{}},

		"the handler holds an empty host": {true, []event{terminate, counts(0)}, want{hostRest, hookHold, terminating, ""}},
		"a task outlasts the handler":     {true, []event{terminate, counts(1), handlerEnds(succeeded)}, want{host: hostDrain, hook: hookHold}},
		"a failed handler holds nothing":  {true, []event{terminate, counts(0), handlerEnds(failed)}, want{hostRest, hookRelease, "", emptied}},
		"a hung handler is ended":         {true, []event{terminate, counts(0), later(time.Hour)}, want{hostRest, hookRelease, "", timedOut}},
		"one call at a time":              {true, []event{scheduled("e"), terminate}, want{hostDrain, hookHold, "ec2:SCHEDULED_MAINTENANCE", ""}},
		"and then the next":               {true, []event{scheduled("e"), terminate, handlerEnds(succeeded)}, want{hostDrain, hookHold, terminating, ""}},
		"a withdrawn notice is told":      {true, []event{scheduled("e"), handlerEnds(succeeded), scheduled()}, want{call: cancelledName}},
		"just once":                       {true, []event{scheduled("e"), scheduled(), handlerEnds(succeeded), later(0)}, want{}},
		"but not during a termination": {
			true, []event{scheduled("e"), handlerEnds(succeeded), terminate, handlerEnds(succeeded), scheduled()}, want{host: hostDrain, hook: hookHold},
		},
		"a termination ends an undo": {true, []event{scheduled("e"), scheduled(), terminate}, want{hostDrain, hookHold, terminating, ""}},
	} {
		s, in := snapshot{settings: config.Default().Drain}.afterRestart(start), inputs{now: start}
		if c.handler {
			s.settings.Handler = "handler"
		}
		in.host.joined, in.readings.Spot.Known = registration{"prod", "arn:host"}, true
		for _, e := range append([]event{target(instance.InService)}, c.events...) {
			e(&in, s)
			s = s.advance(in)
		}
		d := decide(s)
		got := want{host: d.host.action, hook: d.hook.action, end: d.end}
		if d.call != (call{}) {
			args, _ := d.call.commandLine("i-1")
			got.call = args[0]
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
