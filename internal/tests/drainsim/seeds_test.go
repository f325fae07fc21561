package drainsim

import (
	"testing"

	"rollcall/internal/tests/seeded"
)

func TestSeeds(t *testing.T) {
	seeded.Run(t, 100, func(t *testing.T, seed uint64) ([]string, func() string) {
		r := newRun(seed)
		t.Cleanup(r.close)
		return r.play(), func() string { return r.log.Timeline(r.Sandbox) }
	})
}

var mutants = []seeded.Mutant{
	{
		Name: "ready after an undo has failed", File: "agent/drain/calls.go",
		Old: "return c.Undo && c.Result == succeeded",
		New: `return c.Undo && c.Result != ""`, Violation: "is ready, and does not serve", From: 17,
	},
	{
		Name: "a state that cannot be saved is lost", File: "agent/drain/report.go",
		Old: "if s.unsaved {",
		New: "if false {", Violation: "does not serve", From: 3,
	},
	{
		Name: "the handler does not wait for the hook", File: "agent/drain/state.go",
		Old: "(s.hook.open || s.hook.absent",
		New: "(!s.hook.departure.is(notice{}) || s.hook.absent", Violation: "behind its load balancer", From: 1,
	},
	{
		Name: "hosts take no turns", File: "agent/turns/count.go",
		Old: "max(inService/4, 1)",
		New: "inService", Violation: "out of turn", From: 1,
	},
	{
		Name: "the last host that serves gets a turn", File: "agent/turns/turns.go",
		Old: `case c.serving == "" && (!r.UnderWay || !c.mayServe):`,
		New: "case false:", Violation: "the last that served", From: 14,
	},
	{
		Name: "a run that was cut off counts as done", File: "agent/drain/handler.go",
		Old: "if ctx.Err() == nil {\n\t\t\t\td.called",
		New: "if err == nil || ctx.Err() == nil {\n\t\t\t\td.called", Violation: "before its handler had finished", From: 5,
	},
	{
		Name: "a reboot does not have the handler run again", File: "agent/drain/state.go",
		Old: "cmp.Or(s.Calls[i].Boot, s.boot)",
		New: "cmp.Or(s.boot)", Violation: "met its event", From: 138,
	},
}

func TestMutants(t *testing.T) { seeded.Mutants(t, mutants) }
