package provider_test

import (
	"fmt"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/terraformtest"
)

// core is an account, with Terraform and the command line, in virtual time. The real Terraform is in `make interop`.
type core struct {
	*testing.T
	*sandbox.Sandbox
	tf  *terraformtest.Terraform
	cli rollouttest.Operator
}

type block = terraformtest.Block

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func inSandbox(t *testing.T, story func(core)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sb := rollouttest.Sandbox(t)
		story(core{T: t, Sandbox: sb, tf: terraformtest.New(t, sb.Config()), cli: rollouttest.Operator{T: t, AWS: sb.Config()}})
	})
}

func (c core) expect(result fmt.Stringer, phrases ...string) {
	c.Helper()
	c.tf.Expect(result, phrases...)
}

var retryAdvice = regexp.MustCompile(`set retry = "([^"]+)"`)

// refused requires an apply to fail for a rejection, with no write to AWS. It returns the retry that it advises.
func (c core) refused(r *terraformtest.Resource, phrases ...string) string {
	c.Helper()
	before := len(c.Calls())
	result := r.Apply()
	c.expect(result, append(phrases, "ERROR", "is rejected", "Serving now: ")...)
	for _, call := range c.Calls()[before:] {
		if call.Service != "dynamodb" && !cloud.IsRead(call.Action()) {
			c.Errorf("it called %s", call.Action())
		}
	}
	return retryAdvice.FindStringSubmatch(result.Errors[0].Detail)[1]
}

// interrupt stops an apply as Ctrl-C does, a while after the first call of an operation.
func (c core) interrupt(r *terraformtest.Resource, operation string, after time.Duration) {
	c.Helper()
	c.expect(r.Interrupt(c.Sandbox, operation, after), "ERROR", "is interrupted", "Next: apply again")
}

func (c core) lastRollout() *journal.Journal {
	return must(c.cli.Engine().History().Last(c.Context(), ""))
}

func (c core) setAlarm(state cloudwatch.State) {
	c.Do(func() { c.CloudWatch.SetState(sample.Alarm, state) })
}

// covered requires one of the policies to allow each call that was made.
func (c core) covered(policies ...policy.Policy) {
	var calls policytest.Tally
	calls.Add(c.Calls())
	lacking := map[string]int{}
	for _, p := range policies {
		missing, _ := calls.Compare(p)
		for _, action := range missing {
			if lacking[action]++; lacking[action] == len(policies) {
				c.Errorf("no policy allows %s", action)
			}
		}
	}
}
