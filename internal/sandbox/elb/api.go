package elb

import (
	"fmt"

	"rollcall/internal/sandbox/wire"
)

type healthInput struct{ TargetGroupArn string }

type healthOutput struct {
	Targets []healthInfo `xml:"TargetHealthDescriptions>member"`
}

type healthInfo struct {
	ID          string `xml:"Target>Id"`
	Port        int    `xml:"Target>Port"`
	State       State  `xml:"TargetHealth>State"`
	Reason      string `xml:"TargetHealth>Reason,omitempty"`
	Description string `xml:"TargetHealth>Description,omitempty"`
}

var reasons = map[State]struct{ code, words string }{
	Initial:   {"Elb.InitialHealthChecking", "Initial health checks in progress"},
	Unhealthy: {"Target.FailedHealthChecks", "Health checks failed"},
	Draining:  {"Target.DeregistrationInProgress", "Target deregistration is in progress"},
}

func (s *Service) describeHealth(in healthInput) (out healthOutput, err error) {
	g := s.groups[in.TargetGroupArn]
	if g == nil {
		return out, wire.Errorf("TargetGroupNotFound", "Target groups '%s' not found", in.TargetGroupArn)
	}
	for _, t := range g.targets {
		out.Targets = append(out.Targets, healthInfo{t.ID, t.Port, t.State, reasons[t.State].code, reasons[t.State].words})
	}
	return out, nil
}

type attributesOutput struct {
	Attributes []attribute `xml:"Attributes>member"`
}

type attribute struct{ Key, Value string }

func (s *Service) describeAttributes(in healthInput) (out attributesOutput, err error) {
	g := s.groups[in.TargetGroupArn]
	if g == nil {
		return out, wire.Errorf("TargetGroupNotFound", "Target groups '%s' not found", in.TargetGroupArn)
	}
	out.Attributes = []attribute{
		{"stickiness.enabled", "false"}, {"deregistration_delay.timeout_seconds", fmt.Sprint(g.DeregistrationDelay.Seconds())},
	}
	return out, nil
}
