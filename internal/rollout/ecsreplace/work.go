// Package ecsreplace moves an ECS service onto fresh hosts: `rollcall ecs replace`.
//
// The order is fence, surge, deploy, verify, drain, terminate. Neither an AppSpec
// nor a deployment can say where its tasks go. So the old hosts get an attribute, the
// fence, and green's revision has a constraint that avoids it. Every later host meets that, so
// nothing is left that could stop a scale-out.
package ecsreplace

import (
	"fmt"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/text"
)

// Kind names these rollouts in the journal.
const Kind = "ecs-replace"

// host is an instance and its place in the cluster.
type host struct {
	Instance string `json:"instance"`
	// ARN is "" for an instance that never joined.
	ARN string `json:"arn,omitempty"`
}

func instances(hs []host) (ids []string) {
	for _, h := range hs {
		ids = append(ids, h.Instance)
	}
	return ids
}

func arns(hs []host) (all []string) {
	for _, h := range hs {
		if h.ARN != "" {
			all = append(all, h.ARN)
		}
	}
	return all
}

// sizes are a group's bounds and desired capacity.
type sizes struct {
	Min     int `json:"min"`
	Max     int `json:"max"`
	Desired int `json:"desired"`
}

// work is the rollout's stored state.
type work struct {
	Service ecsservice.Name  `json:"service"`
	Group   string           `json:"group"`
	Timeout time.Duration    `json:"timeout"`
	Needs   ecscluster.Needs `json:"needs"`
	// Zones are those that the service can use; empty means any. Subnet is set if
	// the group also has others, so that launches must name a subnet.
	Zones  []string `json:"zones,omitempty"`
	Subnet string   `json:"subnet,omitempty"`

	// Original and Members are the group as it was found.
	Original sizes    `json:"original"`
	Members  []string `json:"members"`
	// Old are the hosts to replace, and Others the rest that green could land on.
	Old    []host `json:"old"`
	Others []host `json:"others,omitempty"`

	// OldProtected says that the old hosts had scale-in protection, which their
	// successors therefore keep.
	OldProtected bool `json:"old_protected,omitempty"`

	// Green is nil if the running revision is only being moved.
	Green   *ecssteps.Copy   `json:"green,omitempty"`
	Release ecssteps.Release `json:"shipment"`

	// What follows is stored before it is done, so that it is undone and no more.
	Suspended bool     `json:"suspended,omitempty"`
	Protected []string `json:"protected,omitempty"`
	// Launches numbers the launches in that subnet, for their tokens.
	Launches int `json:"launches,omitempty"`
	// Surplus are the new hosts that an undo removes.
	Surplus []host `json:"surplus,omitempty"`

	session *rollout.Session
	clients `json:"-"`
	// surged says that this process has raised the group, so that a lower floor
	// from now on is someone else's doing.
	surged bool
}

// clients are made once, so that each keeps its connections and its retry quota.
type clients struct {
	deployer *ecssteps.Deployer
	cluster  *ecscluster.Cluster
	asg      *asg.Client
	ec2      *ec2instance.Client
}

func newClients(s *rollout.Session, service ecsservice.Name) clients {
	deployer := ecssteps.New(s.AWS(), service)
	return clients{deployer, deployer.Cluster, asg.New(s.AWS()), ec2instance.New(s.AWS())}
}

// Blank returns the work for a stored state to be read into.
func Blank(s *rollout.Session) rollout.Work { return &work{session: s} }

// Restored implements rollout.Restorer.
func (w *work) Restored() { w.clients = newClients(w.session, w.Service) }

// surge is the group's size while old and new hosts run together.
func (w *work) surge() int { return w.Original.Desired + len(w.Old) }

func fenceName(r *rollout.Run) string { return ecstaskdef.FencePrefix + r.ID() }

// Steps implements rollout.Work.
func (w *work) Steps() []rollout.Step {
	old, fresh := text.Some(instances(w.Old), 3), text.Count(len(w.Old), "new host")
	var (
		fence = rollout.Step{Name: "fence", Says: "mark the present hosts, to keep green off them", Do: w.fence, Undo: w.unfence}
		surge = rollout.Step{
			Name: "surge", Says: fmt.Sprintf("raise %s from %d to %d", w.Group, w.Original.Desired, w.surge()), Do: w.raise, Undo: w.shrinkBack,
		}
		await    = rollout.Step{Name: "await", Says: "wait for " + fresh + " to join the cluster", Do: w.await}
		register = rollout.Step{Name: "register", Says: "register green: a copy that avoids the marked hosts", Do: w.register, Undo: w.deregister}
		deploy   = rollout.Step{Name: "deploy", Says: "deploy green", Do: w.deploy, Undo: w.revert}
		verify   = rollout.Step{Name: "verify", Says: "check that every task is healthy and off the old hosts", Do: w.verify, Commit: true}
		drain    = rollout.Step{Name: "drain", Says: "drain " + old, Do: w.drainOld}
		retire   = rollout.Step{Name: "retire", Says: "terminate " + old, Do: w.retireOld}
		restore  = rollout.Step{Name: "restore", Says: "put the settings of " + w.Group + " back", Do: w.restoreAfterOld}
	)
	if w.Green == nil {
		// With no new revision, draining is the deployment: ECS moves each task,
		// health first.
		drain.Do, drain.Undo = w.move, w.undrainOld
		return []rollout.Step{surge, await, drain, verify, retire, restore}
	}
	return []rollout.Step{fence, surge, await, register, deploy, verify, drain, retire, restore}
}
