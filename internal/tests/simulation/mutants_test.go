package simulation

import (
	"testing"

	"rollcall/internal/tests/seeded"
)

var mutants = []seeded.Mutant{
	{
		Name: "no attempt token", File: "agent/scaleout/act.go",
		Old: "if err = t.save(); err == nil {",
		New: "if err == nil {", Violation: "was not in the table", From: 1,
	},
	{
		Name: "SDK retries on for CreateDeployment", File: "internal/cloud/awscodedeploy/send.go",
		Old: ", codedeploy.WithAPIOptions(cloud.SendOnce)",
		New: "", Violation: "was sent twice", From: 1,
	},
	{
		Name: "takeover without waiting", File: "internal/fleet/lease/contender.go",
		Old: "c.unchanged >= c.seen.TTL",
		New: "c.unchanged >= 0", Violation: "two leaders", From: 1,
	},
	{
		Name: "trusting task counts", File: "internal/cloud/ecscluster/hosttasks.go",
		Old: "task.Stopped() || c.daemon",
		New: "task.Stopping || c.daemon", Violation: "while task", From: 94,
	},
	{
		Name: "no search for an unanswered attempt", File: "agent/scaleout/act.go",
		Old: "searchFor = 35 * time.Second",
		New: "searchFor = 0", Violation: "a second deployment", From: 245,
	},
	{
		Name: "a deployment to the whole fleet", File: "internal/cloud/awscodedeploy/send.go",
		Old: "UpdateOutdatedInstancesOnly:   true",
		New: "UpdateOutdatedInstancesOnly: false", Violation: "not outdated-only", From: 1,
	},
	{
		Name: "ready on the overall result", File: "agent/scaleout/judge.go",
		Old: "if c.evidence.Current {",
		New: "if c.evidence.Current || in.finished != nil && in.finished.Succeeded() {", Violation: "ready without its revision", From: 1,
	},
	{
		Name: "redundant deployments go uncounted", File: "agent/scaleout/act.go",
		Old: "t.ledger.Redundant++",
		New: "", Violation: "have been counted", From: 33,
	},
	{
		Name: "all at once beside a serving host that is outdated", File: "internal/cloud/awscodedeploy/serving.go",
		Old: "succeeded && newest.Revision.Is(g.Revision)",
		New: "succeeded", Violation: "at another pace", From: 48,
	},
	{
		Name: "a stop that does not ask who is gone", File: "internal/cloud/awscodedeploy/stall.go",
		Old: "return !found[id].Up() })",
		New: "return true })", Violation: "cut the install", From: 243,
	},
	{
		Name: "a release that does not wait for the handler", File: "agent/drain/state.go",
		Old: "return s.noTasks() && s.handlerDone()",
		New: "return s.noTasks()", Violation: "before its handler", From: 5,
	},
	{
		Name: "a host tags itself before its turn", File: "agent/scaleout/turntag.go",
		Old: "if self.Turn() != (roster.Turn{}) {",
		New: "if self.Turn() != (roster.Turn{}) && self.Turn().Lost {", Violation: " before web, in", From: 30,
	},
	{
		Name: "all at once beside a host that serves another application", File: "agent/scaleout/serving.go",
		Old: "case !never:",
		New: "case !never && false:", Violation: "at another pace", From: 257,
	},
	{
		Name: "a success in a stopped catch-up always counts as current", File: "agent/scaleout/serving.go",
		Old: `if f.doubt == "" && *s.ledger.Counted.After(p.Deployment.Stopped()) != roster.Current {`,
		New: "if false {", Violation: "at another pace", From: 84,
	},
	{
		Name: "the hook does not wait for the ready check", File: "agent/launch/decide.go",
		Old: "case f.State == roster.Ready:",
		New: "case f.Installed:", Violation: "entered service early", From: 16,
	},
	{
		Name: "a catch-up that misses a new tag ends the hold", File: "agent/scaleout/judge.go",
		Old: "case c.freshlyTagged(d.Created):",
		New: "case false:", Violation: "entered service early", From: 55,
	},
	{
		Name: "a round waits for as long as hosts keep arriving", File: "agent/scaleout/decide.go",
		Old: `case missing != "" && !f.waitOver:`,
		New: `case missing != "":`, Violation: "has waited on others", From: 5,
	},
	{
		Name: "an alarm uses attempts", File: "agent/scaleout/judge.go",
		Old: "case c.evidence.Failure != nil && c.evidence.Deployment == d.ID:",
		New: "case c.evidence.Failure != nil && c.evidence.Deployment == d.ID, d.Interrupted():", Violation: "not its own", From: 16,
	},
}

func TestMutants(t *testing.T) { seeded.Mutants(t, mutants) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
