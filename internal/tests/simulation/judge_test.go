package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/gateway"
)

// lateAfter is how late a request must land for the promise to excuse it.
const lateAfter = 30 * time.Second

// misjudged is checked every second.
func (r *run) misjudged() (violations []string) {
	for _, id := range r.fleet.IDs() {
		s := r.fleet.Status(id)
		r.Do(func() {
			if s.State == roster.Ready && r.checked && !r.passed[id] {
				violations = append(violations, id+" is ready before its check has passed")
			}
			for _, g := range r.applications {
				switch {
				case s.State == roster.Ready && (g.Installed(id) == "" || targets(g, id, codedeploy.Succeeded) == 0):
					violations = append(violations, id+" is ready without its revision")
				case s.Abandoned: // auditLaunches judges that
				case id == r.doomed && s.WaitsFor == "":
				case s.State == roster.Failed && (s.WaitsFor == "" || s.WaitsFor == fleetOf(g).String()) && targets(g, id, codedeploy.Failed) < 3:
					violations = append(violations, id+" has paid for failures that were not its own")
				}
			}
		})
	}
	return violations
}

// targets counts the deployments in which an instance ended that way, other than by a stop.
func targets(g *codedeploy.Group, id string, status codedeploy.Status) (n int) {
	for _, d := range g.Deployments() {
		if t := d.Target(id); t != nil && t.Status == status && (status != codedeploy.Failed || t.Failure != nil) {
			n++
		}
	}
	return n
}

// unfinished says what is still to happen, or "".
func (r *run) unfinished() (waiting string) {
	var members []string
	r.Do(func() {
		members = r.group.InstanceIDs()
		if len(r.group.InstanceIDs(autoscaling.InService)) != r.group.Desired || len(members) != r.group.Desired {
			waiting = "the group is still changing"
		}
	})
	for _, id := range members {
		if s := r.fleet.Status(id); !s.Ready {
			return fmt.Sprintf("%s is %s: %s %v", id, s.State, s.Reason, s.Problems)
		}
	}
	if redundant := r.redundant(); waiting == "" && redundant > 0 && redundant != r.counted() {
		return fmt.Sprintf("%d deployments are redundant, and %d have been counted", redundant, r.counted())
	}
	return waiting
}

// allowance is the time that CodeDeploy and the operator take, and rollcall cannot shorten:
// two passes of installs, one host at a time, and each wait for an instance that has gone.
func (r *run) allowance() (extra time.Duration) {
	r.Do(func() {
		for _, g := range r.applications {
			extra += 2 * time.Duration(r.group.Desired+2) * (g.InstallTime + 2*g.TrafficTime) / speed
		}
		if len(r.broken) > 0 || slices.ContainsFunc(r.deployments(), func(d *codedeploy.Deployment) bool { return d.Revision == badRevision }) {
			extra += 2 * attendEvery
		}
		if r.doomed != "" {
			extra += readyTimeout
		}
		if r.handler != nil { // a bad revision can cost several instances in a row, and the handler holds each
			extra += time.Duration(min(r.drains(), 10)) * min(r.handler.takes, drainTimeout)
		}
		stops := r.settings.CodeDeploy.StopStalled && !r.CodeDeploy.Switches.StopWaitsForEvent
		for _, d := range r.deployments() {
			waitedForTheDead := slices.ContainsFunc(d.Targets, func(t *codedeploy.Target) bool {
				timedOut := t.Failure != nil && t.Failure.Script == ""
				return (timedOut || t.Status == codedeploy.InProgress) && r.EC2.Instance(t.InstanceID).State == ec2.Terminated
			})
			if waitedForTheDead && (!stops || !isOurs(d)) {
				extra += deadTargetHold
			}
		}
	})
	return extra
}

// drains counts the hooks that have ended, other than rollcall's launch hook. It needs the world held.
func (r *run) drains() int {
	return len(slices.DeleteFunc(slices.Clone(r.AutoScaling.EndedActions()), func(end autoscaling.ActionEnd) bool { return end.Hook == launchHook }))
}

func isOurs(d *codedeploy.Deployment) bool { return strings.HasPrefix(d.Description, "rollcall") }

// roundOf takes the round's id from a description: "rollcall catch-up ID round 1 attempt 1".
func roundOf(description string) string {
	round, _, _ := strings.Cut(description, " attempt ")
	return round
}

func (r *run) redundant() (extra int) {
	r.Do(func() {
		rounds := map[string]bool{}
		for _, d := range r.deployments() {
			round := roundOf(d.Description)
			if isOurs(d) {
				if rounds[round] {
					extra++
				}
				rounds[round] = true
			}
		}
	})
	return extra
}

// counted reads the count of redundant deployments from the table.
func (r *run) counted() (n int) {
	last := map[string]int{}
	for _, c := range r.Calls("dynamodb:UpdateItem") {
		if w, ok := leaseWriteOf(c); ok {
			n, last[w.partition] = n-last[w.partition]+w.ledger.Redundant, w.ledger.Redundant
		}
	}
	return n
}

// unwatched reports whether a redundant deployment is uncounted, and a leader that gave up on a request has gone since.
// Ready nodes do not read the lease, so it may be that none knows to look.
func (r *run) unwatched() (gone bool) {
	if extra := r.redundant(); extra == 0 || extra <= r.counted() { // counting is slow, and this runs every second
		return false
	}
	last := map[string]time.Time{}
	for _, c := range r.Calls("dynamodb:UpdateItem") {
		if w, ok := leaseWriteOf(c); ok && w.holder != "" && w.ledger.WatchUntil.After(last[w.partition]) {
			last[w.partition] = w.ledger.WatchUntil
			r.Do(func() { gone = gone || r.EC2.Instance(w.holder).State == ec2.Terminated })
		}
	}
	return gone
}

// leaseWrite is a write of the lease that took effect.
type leaseWrite struct {
	partition, holder string
	ledger            struct {
		Round     struct{ Token string }
		Redundant int
		// WatchUntil is set when a request is given up on.
		WatchUntil time.Time `json:"stray_until"`
	}
}

type updateRequest struct {
	Key                       struct{ PK, SK struct{ S string } }
	ExpressionAttributeNames  map[string]string
	ExpressionAttributeValues map[string]struct{ S string }
}

func updateOf(c gateway.Call) (u updateRequest) {
	if c.Operation == "UpdateItem" {
		_ = json.Unmarshal(c.Body, &u) // what the sandbox could not read had no effect
	}
	return u
}

func leaseWriteOf(c gateway.Call) (w leaseWrite, ok bool) {
	if c.Refusal != "" || !strings.Contains(string(c.Body), `"lease"`) {
		return w, false
	}
	u := updateOf(c)
	w.partition, w.holder = u.Key.PK.S, u.ExpressionAttributeValues[":holder"].S
	_ = json.Unmarshal([]byte(u.ExpressionAttributeValues[":payload"].S), &w.ledger) // the first has no payload
	return w, u.Key.SK.S == "lease"
}

// audit checks the safety promises against the record of calls.
func (r *run) audit() []string {
	calls := r.Calls()
	return slices.Concat(auditCreates(calls), auditLeaders(calls), r.auditHook(), r.auditLaunches(),
		r.auditPace(calls), r.auditStops(calls), r.auditOrder())
}

// surveyAge is how long before a request leaves the leader may last have seen history:
// its own limit, a write to the table, and CodeDeploy's lag.
const surveyAge = 20 * time.Second

// auditPace requires a serving instance to be installed at its group's pace, and under its alarms. The one
// exception is another deployment that both began and ended after the leader's last look.
func (r *run) auditPace(calls []gateway.Call) (violations []string) {
	r.Do(func() {
		all := r.deployments()
		for i, d := range all {
			serving := slices.IndexFunc(d.Targets, func(t *codedeploy.Target) bool {
				return t.WasServing || r.bare[t.InstanceID] && !t.Began.IsZero() // the old hosts all serve the first application
			})
			if !isOurs(d) || d.Config == d.Group.Config && !d.IgnoreAlarms || serving < 0 {
				continue
			}
			sent := creationOf(calls, d).Sent
			slippedIn := slices.ContainsFunc(all[:i], func(other *codedeploy.Deployment) bool {
				return other.Group == d.Group && other.Creator != codedeploy.ByLaunch &&
					other.CreateTime.After(sent.Add(-surveyAge)) && other.EndTime.After(sent)
			})
			if !slippedIn {
				violations = append(violations, fmt.Sprintf("%s served, and %s took it at another pace than its group's",
					d.Targets[serving].InstanceID, d.ID))
			}
		}
	})
	return violations
}

// auditStops requires that daemons stop only their own catch-ups, and only when told
// that they may. No stop, on rollcall's advice either, may cut a live install short.
func (r *run) auditStops(calls []gateway.Call) (violations []string) {
	r.Do(func() {
		for _, d := range r.deployments() {
			byDaemon := slices.ContainsFunc(calls, func(c gateway.Call) bool {
				return c.Operation == "StopDeployment" && strings.Contains(string(c.Body), d.ID)
			})
			if byDaemon && (!isOurs(d) || !r.settings.CodeDeploy.StopStalled) {
				violations = append(violations, "a daemon stopped "+d.ID+", which was not its to stop")
			}
			for _, t := range d.Targets {
				if t.CutShort && (byDaemon || d.ErrorCode == "MANUAL_STOP") && d.ErrorCode != "ALARM_ACTIVE" {
					violations = append(violations, fmt.Sprintf("the stop of %s cut the install on %s short", d.ID, t.InstanceID))
				}
			}
		}
	})
	return violations
}

func auditCreates(calls []gateway.Call) (violations []string) {
	var (
		stored  = map[string]time.Time{}
		arrived = map[string]bool{}
		prompt  = map[string]int{} // each round's deployments that no lateness excuses
	)
	for _, c := range calls {
		if w, ok := leaseWriteOf(c); ok && stored[w.ledger.Round.Token].IsZero() {
			stored[w.ledger.Round.Token] = c.At
		}
		if c.Operation != "CreateDeployment" {
			continue
		}
		var in struct {
			Description                 string
			UpdateOutdatedInstancesOnly bool
		}
		err := json.Unmarshal(c.Body, &in)
		token := in.Description
		if c.Refusal == "" && c.At.Sub(c.Sent) <= lateAfter {
			prompt[roundOf(token)]++
		}
		switch {
		case err != nil || !in.UpdateOutdatedInstancesOnly:
			violations = append(violations, "a deployment is not outdated-only: "+string(c.Body))
		case token == "" || stored[token].IsZero():
			violations = append(violations, fmt.Sprintf("the token %q was not in the table when its call arrived", token))
		case arrived[token]:
			violations = append(violations, fmt.Sprintf("the token %q was sent twice", token))
		case prompt[roundOf(token)] > 1:
			violations = append(violations, "a second deployment for "+roundOf(token))
		}
		arrived[token] = true
	}
	return violations
}

// auditLeaders requires whoever sends a leader's call to be the table's holder at that instant.
func auditLeaders(calls []gateway.Call) (violations []string) {
	type spell struct {
		partition, holder string
		from, until       time.Time
	}
	var spells []*spell
	last := map[string]*spell{}
	for _, c := range calls {
		if w, ok := leaseWriteOf(c); ok && (last[w.partition] == nil || last[w.partition].holder != w.holder) {
			if before := last[w.partition]; before != nil {
				before.until = c.At
			}
			last[w.partition] = &spell{partition: w.partition, holder: w.holder, from: c.At}
			spells = append(spells, last[w.partition])
		}
	}
	for _, c := range calls {
		leaders := c.Service == "codedeploy" && c.Caller != sandbox.Operator ||
			strings.Contains(string(c.Body), `"note"`) && updateOf(c).ExpressionAttributeNames["#part"] == "note"
		if leaders && !slices.ContainsFunc(spells, func(s *spell) bool {
			return s.holder == c.Caller && cmp.Or(partitionOf(c), s.partition) == s.partition &&
				!c.Sent.Before(s.from) && (s.until.IsZero() || !c.Sent.After(s.until))
		}) {
			return []string{
				fmt.Sprintf("two leaders: %s sent %s at %s, when the lease was not its own", c.Caller, c.Action(), c.Sent.Format(daemons.ClockFormat)),
			}
		}
	}
	return nil
}

// partitionOf gives the fleet that a call is for, or "" if any fleet's leader may make it.
func partitionOf(c gateway.Call) string {
	if c.Operation == "ListDeployments" {
		return "" // a leader reads its hosts' other groups too, to learn who serves
	}
	var in struct{ DeploymentGroupName string }
	if json.Unmarshal(c.Body, &in) == nil && in.DeploymentGroupName != "" {
		return "fleet#shop/" + in.DeploymentGroupName
	}
	return updateOf(c).Key.PK.S
}

func (r *run) auditHook() (violations []string) {
	r.Do(func() {
		for _, end := range r.AutoScaling.EndedActions() {
			host := r.ECS.Host(end.Instance)
			// A clock that is ahead brings a stored deadline forward.
			early := end.At.Before(r.terminatedAt.Add(drainTimeout - 2*maxSkew))
			switch {
			case end.Hook != hookName:
			case end.Expired:
				violations = append(violations, "the hook of "+end.Instance+" expired")
			case early && !r.handler.endedBy(end.Instance, end.At):
				violations = append(violations, "the hook of "+end.Instance+" was completed before its handler had ended")
			case host != nil && early:
				for _, task := range host.Tasks() {
					if task.StoppedAt.IsZero() || task.StoppedAt.After(end.At) || slices.Contains(host.Killed, task) {
						violations = append(violations, fmt.Sprintf("the hook of %s was completed while task %s still ran", end.Instance, task.ID))
					}
				}
			}
		}
	})
	return violations
}
