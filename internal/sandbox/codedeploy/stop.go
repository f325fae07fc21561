package codedeploy

import (
	"slices"
	"strings"
)

func (s *Service) onAlarm() {
	for _, g := range s.groups {
		if d := g.active; d != nil && d.Status == InProgress {
			d.stopForAlarms()
		}
	}
}

// stopForAlarms stops the deployment if any of its group's alarms rings, and reports whether one does.
func (d *Deployment) stopForAlarms() bool {
	if d.IgnoreAlarms {
		return false
	}
	g := d.Group
	ringing := slices.DeleteFunc(slices.Clone(g.Alarms), func(name string) bool { return !g.s.alarms.Ringing(name) })
	if len(ringing) > 0 {
		d.stop("ALARM_ACTIVE", "The deployment was stopped because alarms are active. Activated alarms: <"+strings.Join(ringing, "> <")+">")
	}
	return len(ringing) > 0
}

// Stop does what StopDeployment does to an in-place deployment.
func (d *Deployment) Stop() { d.stop("MANUAL_STOP", "The deployment was stopped by a user.") }

// stop starts no more installs, and cuts short those under way.
func (d *Deployment) stop(code, message string) {
	if !d.Active() || d.stopCode != "" {
		return
	}
	d.stopCode, d.errorMessage = code, message
	if d.Status == Created || d.Group.s.Switches.StopWaitsForEvent && d.running > 0 {
		return
	}
	for _, t := range d.Targets {
		if t.Status == InProgress {
			t.cut()
		}
	}
	d.end(code)
}

// cut ends an install before its next event.
func (t *Target) cut() {
	s := t.d.Group.s
	t.CutShort = s.AgentRunning(t.InstanceID)
	t.leave(Skipped)
	if s.Switches.StoppedTargetsFail {
		t.Status = Failed
	}
}
