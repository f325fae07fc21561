package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

// judgement is where a member stands, whatever its lifecycle state.
type judgement struct {
	roster.NodeStatus
	passes bool
	cause  cause
	// fleet is the one whose record decided it.
	fleet roster.Fleet
}

// cause is what keeps a member from passing.
type cause int

const (
	ownState     cause = iota // its state says it all
	laterInstall              // a deployment failed on it, and the roll call will not try again
	reinstall                 // it has proof, and a later deployment is installing on it
	readyCheck                // it has its code, and its ready check has not passed
	abandonment               // its daemon has given it up
)

// judge goes by the first deployment group that the member lacks.
func (o Observed) judge(r Request, m asg.Member) judgement {
	records := o.Records[m.ID]
	if s, abandoned := abandonedStatus(records, o.Now); abandoned {
		return judgement{NodeStatus: withHostFacts(s, m, records), cause: abandonment}
	}
	var j judgement
	for _, record := range deciding(records, o.Now) {
		next := judgeRecord(r, record, o.DeploymentGroups[record.Fleet], o.Now)
		if o.Release != nil && (len(records) == 1 || o.Release.Fleet == record.Fleet) {
			next = o.Release.judge(m.ID, next)
		}
		if j.passes && next.passes && !record.Fleet.HasRollCall() {
			break // its proof says more than that its daemon has no deployment group
		}
		j = next
		j.fleet = record.Fleet
		if inSeveralGroups(records) && j.State.InRollCall() && j.cause != readyCheck {
			j.NodeStatus = j.In(record.Fleet)
		}
		if !j.passes || j.State == roster.NoRevision {
			break
		}
	}
	if j.passes && !slices.ContainsFunc(records, fromDaemon) {
		if doubt := o.doubtOfUnrecorded(); doubt != "" {
			j = judgement{NodeStatus: roster.NodeStatus{State: roster.NoDaemon, Reason: doubt}, fleet: j.fleet}
		}
	}
	j.NodeStatus = withHostFacts(j.NodeStatus, m, records)
	return j
}

func inSeveralGroups(records []Record) bool {
	return len(records) > 1 && records[1].Fleet.HasRollCall()
}

// deciding leaves out the records of a daemon that is down, and that had no part in getting the member ready.
func deciding(records []Record, now time.Time) []Record {
	if !records[0].NotInSettings {
		return records
	}
	return slices.DeleteFunc(slices.Clone(records), func(r Record) bool {
		down := r.Node.Presence != nil && r.Node.Silent(now)
		return down && !r.Node.Presence.Leaving() && !lacksCheck(r.Node)
	})
}

// withHostFacts adds what holds for the host, whichever record decided its state.
func withHostFacts(s roster.NodeStatus, m asg.Member, records []Record) roster.NodeStatus {
	var problem string
	for _, r := range records {
		n := r.Node
		if n.Presence == nil {
			continue
		}
		problem = cmp.Or(problem, n.Presence.Hold.Problem)
		s.Held = s.Held || n.Held()
		if n.Proven() && n.Verdict.OutOfOrder {
			s.OutOfOrder = true
		}
	}
	if problem != "" && m.Lifecycle.Pending() {
		s.Reason += "; its daemon cannot end a launch hook's hold: " + problem
	}
	return s
}

func judgeRecord(r Request, record Record, t DeploymentGroup, now time.Time) judgement {
	n, s := record.Node, statusOf(record, t, now)
	failed, hasFailed := t.Failed[n.ID]
	_, proven := t.proofOf(n)
	switch {
	case absent(s.State) && !cleanlyStopped(record):
		return judgement{NodeStatus: s}
	case proven && t.Installing[n.ID] != "":
		return installedOnBy(t.Installing[n.ID])
	case hasFailed:
		return failedOn(failed.Failure, "its newest deployment failed on it")
	case t.PassedBy[n.ID] != "":
		return judgement{NodeStatus: waiting("release " + t.PassedBy[n.ID] + " passed it by, so it has an older revision; " +
			"if it has lost its turn tag, restart rollcalld on it, or else see that it is selected and release again")}
	case t.Unread[n.ID]:
		return judgement{NodeStatus: waiting("the gate is still reading the deployments since its proof, in case one failed on it")}
	case record.TagsUnknown:
		return judgement{NodeStatus: waiting("EC2 does not show its tags yet, which say whether CodeDeploy serves it")}
	case s.State == roster.Ready:
		return afterInstalls(record, s)
	case s.State == roster.NoRevision:
		return judgement{NodeStatus: s, passes: r.AllowNoRevision}
	case s.State == roster.Stopped && lacksCheck(n):
		s.Reason += " before its ready check had passed"
		s.CheckOutput = n.Presence.Check.Output
		return judgement{NodeStatus: s, cause: readyCheck}
	case s.State == roster.Stopped && hasCheck(record):
		s.Reason += ", so nothing vouches for its ready check; the host may be rebooting"
		return judgement{NodeStatus: s}
	case record.NotInSettings && s.State == roster.NoDaemon:
		s.State, s.Reason = roster.Waiting, settingsWanted(record.Fleet)
	case s.State == roster.NoDaemon && !record.Fleet.HasRollCall():
		s.Reason += "; if it has booted, " + listItself
	case s.State == roster.Stopped && record.MayHaveMoved:
		s.Reason += ", and may since have been given other settings; " + listItself
	}
	return judgement{NodeStatus: s, passes: stoppedWithProof(record, t)}
}

func afterInstalls(record Record, s roster.NodeStatus) judgement {
	s = record.Fleet.AfterInstalls(record.Node, s)
	if s.State != roster.Ready {
		return judgement{NodeStatus: s, cause: readyCheck}
	}
	return judgement{NodeStatus: s, passes: true}
}

func installedOnBy(deployment string) judgement {
	s := roster.NodeStatus{State: roster.Deploying, Reason: "deployment " + deployment + " is installing on it", Deployment: deployment}
	return judgement{NodeStatus: s, cause: reinstall}
}

func failedOn(f roster.Failure, reason string) judgement {
	s := roster.NodeStatus{State: roster.Failed, Reason: reason, Deployment: f.Deployment, Failure: f}
	return judgement{NodeStatus: s, cause: laterInstall}
}

func settingsWanted(f roster.Fleet) string {
	return fmt.Sprintf("it lacks the revision of %s, and its daemon's settings do not name that deployment group; %s", f, SettingsFix(f))
}

// SettingsFix says how to put a daemon in a deployment group.
func SettingsFix(f roster.Fleet) string {
	return fmt.Sprintf("put application = %q and group = %q in the codedeploy block of /etc/rollcall/rollcalld.hcl, and restart rollcalld",
		f.Application, f.Group)
}
