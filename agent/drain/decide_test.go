package drain

import (
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/agent/instance"
	"rollcall/agent/turns"
	"rollcall/internal/cloud/ecscluster"
)

// An event changes the inputs. It is given the snapshot so far, as a worker is given its orders.
type event func(in *inputs, s snapshot)

func target(state instance.TargetState) event {
	return func(in *inputs, _ snapshot) {
		in.readings.TargetState = instance.Reading[instance.TargetState]{Value: state, Known: true}
	}
}

func scheduledAs(code instance.EventCode, ids ...string) event {
	return func(in *inputs, _ snapshot) {
		in.readings.Maintenance = instance.Reading[[]instance.Maintenance]{Known: true}
		for _, id := range ids {
			e := instance.Maintenance{ID: id, Code: code, NotBefore: in.now.Add(time.Hour)}
			in.readings.Maintenance.Value = append(in.readings.Maintenance.Value, e)
		}
	}
}

func scheduled(ids ...string) event { return scheduledAs("system-reboot", ids...) }

func answers(found turnFindings) event {
	return func(in *inputs, s snapshot) { found.request = s.request; in.turn = found }
}

func counts(tasks int) event {
	return func(in *inputs, s snapshot) {
		in.host.counted, in.host.countedOn, in.host.blockers = s.generation, s.Host, make([]ecscluster.Blocker, tasks)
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
		terminate                 = target(instance.Terminated)
		foundOpen           event = func(in *inputs, s snapshot) { in.host.foundOpen = s.generation }
		claimStored         event = func(in *inputs, _ snapshot) { in.claimStored = true }
		blind               event = func(in *inputs, _ snapshot) { in.readings.TargetState.Known = false }
		rebalanced          event = func(in *inputs, _ snapshot) { in.readings.Rebalance.Value = start }
		shortHook                 = hookSays(hookFindings{limit: start.Add(5 * time.Minute)})
		opens                     = hookSays(hookFindings{open: true})
		due, granted              = scheduled("e"), answers(turnFindings{})
		refused, unanswered       = answers(turnFindings{refusal: turns.Last}), answers(turnFindings{problem: "no route"})
		done                      = handlerEnds(succeeded)
		spotted             event = func(in *inputs, _ snapshot) {
			in.readings.Spot.Value = instance.Spot{Action: "terminate", Time: in.now.Add(2 * time.Minute)}
		}
		scraped    event = func(in *inputs, _ snapshot) { in.scraped = in.now }
		notStarted event = func(in *inputs, s snapshot) { handlerEnds(failed)(in, s); in.called.NotStarted = true }
	)
	const terminating, interrupted, maintained = "autoscaling:EC2_INSTANCE_TERMINATING", "ec2:SPOT_INSTANCE_TERMINATION", "ec2:SCHEDULED_MAINTENANCE"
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
		"a count from before the notice": {false, []event{due, granted, counts(0), terminate}, want{host: hostDrain, hook: hookHold}},
		"the deadline, with a task left": {false, []event{terminate, counts(1), later(time.Hour)}, want{hostDrain, hookRelease, "", timedOut}},
		"the group has no such hook":     {false, []event{terminate, hookSays(hookFindings{absent: true}), counts(0)}, want{hostRest, hookWatch, "", emptied}},
		"the hook is completed":          {false, []event{terminate, counts(0), hookSays(hookFindings{completed: true})}, want{hostRest, hookWatch, "", emptied}},
		"a new notice keeps a shortened deadline": {
			false, []event{terminate, shortHook, rebalanced, later(5 * time.Minute)}, want{hostDrain, hookRelease, "", timedOut},
		},

		"maintenance waits for a turn":      {true, []event{due, refused, later(57 * time.Minute)}, want{}},
		"and for the table":                 {true, []event{due, unanswered, later(57 * time.Minute)}, want{}},
		"until just before the event":       {true, []event{due, unanswered, later(58 * time.Minute)}, want{host: hostLook, call: maintained}},
		"unless the event is a brief one":   {true, []event{scheduledAs("system-maintenance", "e"), refused, later(59 * time.Minute)}, want{}},
		"a rebalance is never forced":       {true, []event{rebalanced, refused, later(24 * time.Hour)}, want{}},
		"its time begins with its turn":     {true, []event{rebalanced, later(time.Hour), granted}, want{host: hostLook, call: "ec2:REBALANCE_RECOMMENDATION"}},
		"a turn outlasts the table":         {true, []event{due, granted, unanswered}, want{host: hostLook, call: maintained}},
		"but not the last other host":       {true, []event{due, granted, foundOpen, refused}, want{host: hostRestore, call: cancelledName}},
		"unless the event is near":          {true, []event{due, granted, later(57 * time.Minute), refused}, want{host: hostLook, call: maintained}},
		"a turn is good for only one drain": {false, []event{due, granted, scheduled(), scheduled("f")}, want{}},

		"maintenance looks first":      {false, []event{due, granted}, want{host: hostLook}},
		"the claim is stored first":    {false, []event{due, granted, foundOpen}, want{host: hostRest}},
		"and then the host drains":     {false, []event{due, granted, foundOpen, claimStored}, want{host: hostDrain}},
		"a slow disk does not stop it": {false, []event{due, granted, foundOpen, later(claimPatience)}, want{host: hostDrain}},
		"our own drain is undone":      {false, []event{due, granted, foundOpen, scheduled()}, want{host: hostRestore}},
		"someone else's is not":        {false, []event{due, granted, scheduled()}, want{}},
		"nor is any, while in doubt":   {false, []event{due, granted, foundOpen, blind, scheduled()}, want{}},

		"the handler waits for the hook":    {true, []event{terminate, counts(0)}, want{hostRest, hookHold, "", ""}},
		"however long that takes":           {true, []event{terminate, counts(0), later(time.Hour)}, want{hostRest, hookHold, "", ""}},
		"and then has its whole time":       {true, []event{terminate, counts(0), later(time.Hour), opens, later(29 * time.Minute)}, want{hostRest, hookHold, terminating, ""}},
		"but not for a hook that is absent": {true, []event{terminate, counts(0), hookSays(hookFindings{absent: true})}, want{hostRest, hookHold, terminating, ""}},
		"nor after a Spot notice":           {true, []event{terminate, spotted, done}, want{hostDrain, hookHold, terminating, ""}},
		"nor just before an event":          {true, []event{due, later(57 * time.Minute), terminate, later(time.Minute)}, want{hostDrain, hookHold, terminating, ""}},
		"though it does until then":         {true, []event{due, later(56 * time.Minute), terminate, later(time.Minute)}, want{host: hostDrain, hook: hookHold}},

		"a task outlasts the handler":    {true, []event{terminate, opens, counts(1), done}, want{host: hostDrain, hook: hookHold}},
		"a failed handler holds nothing": {true, []event{terminate, opens, counts(0), handlerEnds(failed)}, want{hostRest, hookRelease, "", emptied}},
		"but for one scrape":             {true, []event{terminate, opens, counts(0), scraped, handlerEnds(failed)}, want{hostRest, hookHold, "", emptied}},
		"which frees it":                 {true, []event{terminate, opens, counts(0), scraped, handlerEnds(failed), later(15 * time.Second), scraped}, want{hostRest, hookRelease, "", emptied}},
		"as a minute does":               {true, []event{terminate, opens, counts(0), scraped, handlerEnds(failed), later(time.Minute)}, want{hostRest, hookRelease, "", emptied}},
		"a hung handler is ended":        {true, []event{terminate, opens, counts(0), later(time.Hour)}, want{hostRest, hookRelease, "", timedOut}},

		"a run goes on until the hook opens": {true, []event{due, granted, terminate}, want{hostDrain, hookHold, maintained, ""}},
		"and then gives way":                 {true, []event{due, granted, terminate, opens}, want{hostDrain, hookHold, terminating, ""}},
		"for good":                           {true, []event{due, granted, terminate, opens, counts(0), done}, want{hostRest, hookRelease, "", emptied}},
		"a Spot notice goes before all":      {true, []event{terminate, opens, spotted}, want{hostDrain, hookHold, interrupted, ""}},
		"an old deadline shortens nothing":   {true, []event{rebalanced, granted, done, later(29 * time.Minute), terminate, opens, later(29 * time.Minute)}, want{hostDrain, hookHold, terminating, ""}},

		"a withdrawn notice is told":       {true, []event{due, granted, done, scheduled()}, want{call: cancelledName}},
		"just once":                        {true, []event{due, granted, scheduled(), done, later(time.Hour)}, want{}},
		"or again, if that fails":          {true, []event{due, granted, scheduled(), handlerEnds(failed), later(undoAgain)}, want{call: cancelledName}},
		"whatever metadata does meanwhile": {true, []event{due, granted, scheduled(), blind}, want{call: cancelledName}},
		"but not if the handler never ran": {true, []event{due, granted, notStarted, scheduled()}, want{}},
		"nor during a termination": {
			true, []event{due, granted, done, terminate, opens, done, scheduled()}, want{host: hostDrain, hook: hookHold},
		},
		"a termination ends an undo": {true, []event{due, granted, scheduled(), terminate}, want{host: hostDrain, hook: hookHold}},
	} {
		s, in := snapshot{settings: config.Default().Drain}.resume(saved{}, start), inputs{now: start}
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
