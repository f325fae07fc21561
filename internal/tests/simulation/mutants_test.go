package simulation

import (
	"testing"

	"rollcall/internal/tests/seeded"
)

var mutants = []seeded.Mutant{
	{
		Name: "no attempt token", File: "agent/scaleout/act.go",
		Old: "if err = t.save(); err == nil {",
		New: "if err == nil {", Violation: "was not in the table",
	},
	{
		Name: "SDK retries on for CreateDeployment", File: "internal/cloud/awscodedeploy/send.go",
		Old: ", codedeploy.WithAPIOptions(cloud.SendOnce)",
		New: "", Violation: "was sent twice",
	},
	{
		Name: "takeover without waiting", File: "internal/fleet/lease/contender.go",
		Old: "c.unchanged >= c.seen.TTL",
		New: "c.unchanged >= 0", Violation: "two leaders",
	},
	{
		Name: "trusting task counts", File: "internal/cloud/ecscluster/hosttasks.go",
		Old: "task.Stopped() || c.daemon",
		New: "task.Stopping || c.daemon", Violation: "while task",
	},
	{
		Name: "no search for an unanswered attempt", File: "agent/scaleout/act.go",
		Old: "searchFor = 35 * time.Second",
		New: "searchFor = 0", Violation: "a second deployment",
	},
	{
		Name: "a deployment to the whole fleet", File: "internal/cloud/awscodedeploy/send.go",
		Old: "UpdateOutdatedInstancesOnly:   true",
		New: "UpdateOutdatedInstancesOnly: false", Violation: "not outdated-only",
	},
	{
		Name: "ready on the overall result", File: "agent/scaleout/judge.go",
		Old: "if c.evidence.Current {",
		New: "if c.evidence.Current || in.finished != nil && in.finished.Succeeded() {", Violation: "ready without its revision",
	},
	{
		Name: "redundant deployments go uncounted", File: "agent/scaleout/act.go",
		Old: "t.ledger.Redundant++",
		New: "", Violation: "have been counted",
	},
	{
		Name: "all at once beside a serving host that is outdated", File: "internal/cloud/awscodedeploy/serving.go",
		Old: "succeeded && newest.Succeeded() && newest.Revision.Is(g.Revision)",
		New: "succeeded", Violation: "at another pace",
	},
	{
		Name: "a stop that does not ask who is gone", File: "internal/cloud/awscodedeploy/stall.go",
		Old: ` || !found[id].Gone()`,
		New: "", Violation: "cut the install",
	},
	{
		Name: "a release that does not wait for the handler", File: "agent/drain/state.go",
		Old: "return s.noTasks() && !due",
		New: "return s.noTasks() || due && false", Violation: "before its handler",
	},
	{
		Name: "a later group does not wait for the hosts that are behind", File: "agent/scaleout/decide.go",
		Old: "case len(f.behind) > 0:",
		New: "case len(f.behind) < 0:", Violation: " before web, in",
	},
	{
		Name: "a late joiner ignores a later group's catch-up", File: "agent/scaleout/sequence.go",
		Old: "(i < at || !s.proven)",
		New: "i < at", Violation: "in two catch-ups at once",
	},
	{
		Name: "an alarm uses attempts", File: "agent/scaleout/judge.go",
		Old: "case c.evidence.Failure != nil && c.evidence.Deployment == d.ID:",
		New: "case c.evidence.Failure != nil && c.evidence.Deployment == d.ID, d.Interrupted():", Violation: "not its own",
	},
}

func TestMutants(t *testing.T) { seeded.Mutants(t, mutants) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
