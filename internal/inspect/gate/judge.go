package gate

import (
	"time"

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
)

// judge goes by the first deployment group that the member lacks.
func (o Observed) judge(r Request, id string) (j judgement) {
	records := o.Records[id]
	for _, record := range records {
		j = judgeRecord(r, record, o.DeploymentGroups[record.Fleet], o.Now)
		if o.Release != nil && (len(records) == 1 || o.Release.Fleet == record.Fleet) {
			j = o.Release.judge(id, j)
		}
		j.fleet = record.Fleet
		if len(records) > 1 && j.State.InRollCall() {
			j.NodeStatus = j.In(record.Fleet)
		}
		if !j.passes || j.State == roster.NoRevision {
			break
		}
	}
	return j
}

func judgeRecord(r Request, record Record, t DeploymentGroup, now time.Time) judgement {
	s := statusOf(record, t, now)
	failed, hasFailed := t.Failed[record.Node.ID]
	switch {
	case absent(s.State) && !cleanlyStopped(record):
		return judgement{NodeStatus: s}
	case hasFailed:
		return failedOn(failed.Failure, "its newest deployment failed on it")
	case t.Unread[record.Node.ID]:
		return judgement{NodeStatus: waiting("the gate is still reading the deployments since its proof, in case one failed on it")}
	case s.State == roster.NoRevision:
		return judgement{NodeStatus: s, passes: r.AllowNoRevision}
	}
	return judgement{NodeStatus: s, passes: s.State == roster.Ready || stoppedWithProof(record, t)}
}

func failedOn(f roster.Failure, reason string) judgement {
	s := roster.NodeStatus{State: roster.Failed, Reason: reason, Deployment: f.Deployment, Failure: f}
	return judgement{NodeStatus: s, cause: laterInstall}
}
