package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/daemons"
	"rollcall/internal/sandbox/gateway"
)

// lateAfter is how late a request must land for the promise to excuse it.
const lateAfter = 30 * time.Second

// falselyReady is checked every second.
func (r *run) falselyReady() (violations []string) {
	for _, id := range r.fleet.IDs() {
		if !r.fleet.Status(id).Ready {
			continue
		}
		r.Do(func() {
			if r.deployment.Installed(id) == "" || !slices.ContainsFunc(r.deployment.Deployments(), func(d *codedeploy.Deployment) bool {
				return d.Target(id) != nil && d.Target(id).Status == codedeploy.Succeeded
			}) {
				violations = append(violations, id+" is ready without its revision")
			}
		})
	}
	return violations
}

// unfinished says what is still to happen, or "". It also counts the deployments
// that have had to wait for an instance that is gone.
func (r *run) unfinished() (waiting string, held int) {
	var members []string
	r.Do(func() {
		members = r.group.InstanceIDs()
		if len(r.group.InstanceIDs(autoscaling.InService)) != r.group.Desired || len(members) != r.group.Desired {
			waiting = "the group is still changing"
		}
		for _, d := range r.deployment.Deployments() {
			if d.Target(r.departed) != nil && d.Target(r.departed).Status != codedeploy.Succeeded {
				held++
			}
		}
	})
	for _, id := range members {
		if s := r.fleet.Status(id); !s.Ready {
			return fmt.Sprintf("%s is %s: %s %v", id, s.State, s.Reason, s.Problems), held
		}
	}
	if waiting != "" {
		return waiting, held
	}
	if redundant := r.redundant(); redundant > 0 && redundant != r.counted() {
		return fmt.Sprintf("%d deployments are redundant, and %d have been counted", redundant, r.counted()), held
	}
	return "", held
}

// roundOf takes the round's id from a description: "rollcall catch-up ID round 1 attempt 1".
func roundOf(description string) string {
	round, _, _ := strings.Cut(description, " attempt ")
	return round
}

func (r *run) redundant() (extra int) {
	r.Do(func() {
		rounds := map[string]bool{}
		for _, d := range r.deployment.Deployments() {
			if round := roundOf(d.Description); strings.HasPrefix(round, "rollcall") {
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
	for _, c := range r.Calls("dynamodb:UpdateItem") {
		if w, ok := leaseWriteOf(c); ok {
			n = w.ledger.Redundant
		}
	}
	return n
}

// leaseWrite is a write of the lease that took effect.
type leaseWrite struct {
	holder string
	ledger struct {
		Round     struct{ Token string }
		Redundant int
	}
}

type updateRequest struct {
	Key                       struct{ SK struct{ S string } }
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
	w.holder = u.ExpressionAttributeValues[":holder"].S
	_ = json.Unmarshal([]byte(u.ExpressionAttributeValues[":payload"].S), &w.ledger) // the first has no payload
	return w, u.Key.SK.S == "lease"
}

// audit checks the safety promises against the record of calls.
func (r *run) audit() []string {
	calls := r.Calls()
	return slices.Concat(auditCreates(calls), auditLeaders(calls), r.auditHook())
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
		holder      string
		from, until time.Time
	}
	var spells []spell
	for _, c := range calls {
		w, ok := leaseWriteOf(c)
		if last := len(spells) - 1; ok && (last < 0 || spells[last].holder != w.holder) {
			if last >= 0 {
				spells[last].until = c.At
			}
			spells = append(spells, spell{holder: w.holder, from: c.At})
		}
	}
	for _, c := range calls {
		leaders := c.Service == "codedeploy" || strings.Contains(string(c.Body), `"note"`) && updateOf(c).ExpressionAttributeNames["#part"] == "note"
		if leaders && !slices.ContainsFunc(spells, func(s spell) bool {
			return s.holder == c.Caller && !c.Sent.Before(s.from) && (s.until.IsZero() || !c.Sent.After(s.until))
		}) {
			return []string{fmt.Sprintf("two leaders: %s sent %s at %s, when the lease was not its own", c.Caller, c.Action(), c.Sent.Format(daemons.ClockFormat))}
		}
	}
	return nil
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
