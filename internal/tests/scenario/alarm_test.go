package scenario

import (
	"bytes"
	"testing"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/gateway"
)

func ignoreAlarms(c *config.Config) { c.CodeDeploy.IgnoreAlarms = true }

// playUnderLoad has a group whose load alarm rings.
func playUnderLoad(t *testing.T, story func(shop), flags ...flag) {
	spec := oneAtATime
	spec.Alarms = []string{"load"}
	playShop(t, spec, func(s shop) {
		s.Do(func() { s.CloudWatch.SetState("load", cloudwatch.Alarm) })
		story(s)
	}, flags...)
}

func TestAnAlarmNamesTheFlagThatGetsPastIt(t *testing.T) {
	playUnderLoad(t, func(s shop) {
		ids := s.launch("green", 2)
		s.reach(2*time.Minute, roster.Retrying, ids...)
		s.wantReason(ids[0], "the alarm load is ringing", "--codedeploy-ignore-alarms")
	})
}

func TestNewHostsGetPastALoadAlarm(t *testing.T) {
	for name, flags := range map[string][]flag{"together": {ignoreAlarms}, "one at a time": {ignoreAlarms, inBatches}} {
		t.Run(name, func(t *testing.T) {
			playUnderLoad(t, func(s shop) {
				s.serving(2)
				s.ready(3*time.Minute, "v1", s.launch("green", 2)...)
				s.settle(1)
			}, flags...)
		})
	}
}

func TestAlarmsStillGuardAHostThatServes(t *testing.T) {
	playUnderLoad(t, func(s shop) {
		words := doubts["a host outside Auto Scaling missed a release while it was stopped"](s)
		ids := s.launch("green", 2)
		s.reach(2*time.Minute, roster.Retrying, ids...)
		s.wantReason(ids[0], "--codedeploy-ignore-alarms does not apply", words)
	}, ignoreAlarms)
}

func TestAnOverrideThatIsDeniedKeepsNoHostFromItsCode(t *testing.T) {
	playUnderLoad(t, func(s shop) {
		s.Inject(gateway.Fault{
			Operation: "CreateDeployment", Failure: gateway.Deny,
			When: func(c gateway.Call) bool { return bytes.Contains(c.Body, []byte("overrideAlarmConfiguration")) },
		})
		ids := s.launch("green", 2)
		s.reach(2*time.Minute, roster.Retrying, ids...)
		s.wantReason(ids[0], "codedeploy:UpdateDeploymentGroup")
		s.Do(func() { s.CloudWatch.SetState("load", cloudwatch.OK) })
		s.ready(2*time.Minute, "v1", ids...)
	}, ignoreAlarms)
}
