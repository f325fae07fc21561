// Package ecsreplace moves an ECS service onto fresh hosts: `rollcall ecs replace`.
//
// The order is fence, surge, deploy, verify, drain, terminate. Neither an AppSpec
// nor a deployment can say where its tasks go. So the old hosts get an attribute, the
// fence, and green's revision has a constraint that avoids it. Every later host meets that, so
// nothing is left that could stop a scale-out.
package ecsreplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
)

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

// share is the new hosts that go to one zone.
type share struct {
	Subnet string `json:"subnet"`
	Zone   string `json:"zone"`
	Hosts  int    `json:"hosts"`
}

// progress is how far a change has got that someone else could make too. The first
// release stored none, so the zero value must mean that the change may have been made.
type progress string

const (
	notYet   progress = "not yet"
	asked    progress = ""
	finished progress = "finished"
)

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
	// Spread divides those launches among zones. The first release had only the one subnet.
	Spread []share `json:"spread,omitempty"`

	// Tasks is how many the service wanted.
	Tasks int `json:"tasks,omitempty"`

	// Original is what the group's sizes go back to: as they were found, with any changes that others have made since.
	Original sizes `json:"original"`
	// Surge is set once Original.Desired no longer gives the size that the group is raised to.
	Surge int `json:"surge,omitempty"`
	// Members are the instances that the group had before it was raised.
	Members []string `json:"members"`
	// Old are the hosts to replace, and Others the rest that its tasks could land on, and must not.
	Old    []host `json:"old"`
	Others []host `json:"others,omitempty"`

	// OldProtected says that the old hosts had scale-in protection, which their
	// successors therefore keep.
	OldProtected bool `json:"old_protected,omitempty"`

	// Green is nil if the running revision is only being moved.
	Green *ecssteps.Copy `json:"green,omitempty"`
	ecssteps.Shipment

	// What follows is stored before it is done, so that it is undone and no more.
	Suspended bool     `json:"suspended,omitempty"`
	Protected []string `json:"protected,omitempty"`
	// Launches numbers the launches in that subnet, for their tokens.
	Launches int `json:"launches,omitempty"`
	// Surplus are the new hosts that are not needed: all of them in an undo, and one for each old host that has died.
	Surplus []host `json:"surplus,omitempty"`
	// Raised is finished once the sizes have been put back, and Drained once every old host has been seen DRAINING.
	Raised  progress `json:"raised,omitempty"`
	Drained progress `json:"drained,omitempty"`
	// Lowered is notYet for as long as the old hosts have not been given up.
	Lowered progress `json:"lowered,omitempty"`
	// DrainedByOthers are the old hosts that were DRAINING before the rollout asked.
	DrainedByOthers []string `json:"drained_by_others,omitempty"`

	clients `json:"-"`
	process `json:"-"`
}

// process is what only the running process knows.
type process struct {
	// held says that it has raised the group, or seen it raised, so that a lower minimum from now on is someone else's doing.
	held bool
	// protected are the instances that it has protected. If ECS or a person lifts that, it is left so.
	protected []string
	// launched has the subnet of each launch that AWS has accepted.
	launched []string
}

// clients are made once, so that each keeps its connections and its retry quota.
type clients struct {
	deployer *ecssteps.Deployer
	cluster  *ecscluster.Cluster
	asg      *asg.Client
	ec2      *ec2instance.Client
}

func newClients(s *rollout.Session, service ecsservice.Name) clients {
	deployer := ecssteps.New(s, service)
	return clients{deployer, deployer.Cluster, asg.New(s.AWS()), ec2instance.New(s.AWS())}
}

// Carries reports whether a stored rollout is carried out on fresh hosts, as a rollback may or may not be.
func Carries(j *journal.Journal) bool {
	return slices.ContainsFunc(j.Steps, func(s journal.StepRecord) bool { return s.Name == "surge" })
}

// Restore returns the work of a stored replacement, or of a rollback onto fresh hosts.
func Restore(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
	if b, err := journal.ReadState[batches](j); err == nil && b.Size > 0 {
		b.clients = newClients(s, b.Template.Service)
		return b, nil
	}
	w, err := journal.ReadState[work](j)
	if err != nil {
		return nil, err
	}
	w.clients, w.Rollback = newClients(s, w.Service), j.Kind == ecssteps.RollbackKind
	return w, nil
}

// surge is the group's size while old and new hosts run together.
func (w *work) surge() int { return cmp.Or(w.Surge, w.Original.Desired+len(w.Old)) }

// growth is the most that the stored state gains: an id for each protected instance, and an id and an ARN
// for each host that is surplus, or that a batch lists again.
func (w *work) growth() int {
	const id = len(`"i-0123456789abcdef0",`)
	return id*(len(w.Members)+3*len(w.Old)) + (len(w.Old)+len(w.Others))*(len(`{"instance":"arn":""},`)+len(w.Old[0].ARN))
}

// shipped is the revision that is to run.
func (w *work) shipped() string {
	if w.Green != nil {
		return w.Green.ARN
	}
	return w.Release.Blue
}

// Steps implements rollout.Work.
func (w *work) Steps() []rollout.Step {
	old, fresh, o := text.Some(instances(w.Old), 3), text.Count(len(w.Old), "new host"), w.Original
	var (
		surge = rollout.Step{
			Name: "surge", Says: fmt.Sprintf("raise %s from %d to %d", w.Group, o.Desired, w.surge()), Do: w.raise, Undo: w.shrinkBack,
			Leaves: fmt.Sprintf("%s may still be raised from min %d, desired %d, max %d, with %s suspended and instances protected from scale-in",
				w.Group, o.Min, o.Desired, o.Max, rebalancing), Until: "restore",
		}
		await  = rollout.Step{Name: "await", Says: "wait for " + fresh + " to join the cluster", Do: w.await}
		verify = rollout.Step{Name: "verify", Says: "check that every task is healthy and off the old hosts", Do: w.verify, Commit: !w.Rollback}
		drain  = rollout.Step{
			Name: "drain", Says: "drain " + old, Do: w.drainOld, Undo: w.undrainOld, Reversible: true,
			Leaves: old + " may be DRAINING, and still in the group", Until: "retire",
		}
		retire  = rollout.Step{Name: "retire", Says: "terminate " + old, Do: w.retireOld, Reversible: w.Lowered == notYet}
		restore = rollout.Step{Name: "restore", Says: "put the settings of " + w.Group + " back", Do: w.restoreAfterOld}
	)
	if w.Green == nil {
		// With no new revision, draining is the deployment: ECS moves each task,
		// health first.
		drain.Do, drain.Exposes = w.move, true
		return slices.Concat([]rollout.Step{surge, await}, w.fencedDrain(drain), []rollout.Step{verify, retire, restore})
	}
	var (
		fence = rollout.Step{
			Name: "fence", Says: "mark the present hosts, to keep green off them", Do: w.fence, Undo: w.unfence,
			Leaves: "hosts may have an attribute named " + ecstaskdef.FencePrefix + "ID, which keeps green's tasks off them", Until: "drain",
		}
		register = rollout.Step{
			Name: "register", Says: "register green: a copy that avoids the marked hosts", Do: w.register, Undo: w.deregister,
			Leaves: w.Green.Leftover(), Until: "deploy",
		}
		deploy = rollout.Step{
			Name: "deploy", Says: "deploy green", Do: w.deploy, Undo: w.revert, Commit: w.Rollback, Exposes: !w.Rollback,
			Leaves: w.Release.Leftover(), Until: "deploy",
		}
	)
	steps := append([]rollout.Step{fence, surge, await, register}, w.PointerSteps()...)
	return append(steps, deploy, verify, drain, retire, restore)
}

// Inspect implements rollout.Work.
func (w *work) Inspect(ctx context.Context) (rollout.Inspection, error) {
	seen, err := w.deployer.Inspect(ctx, &w.Shipment, w.shipped())
	if err != nil || seen.Missing != "" || w.Green != nil || len(w.Others) == 0 {
		return seen, err
	}
	// The fence stands only during a drain, and an apply can remove it.
	tasks, err := w.cluster.OfService(ctx, w.Service.Service, false)
	for _, h := range w.Others {
		if slices.ContainsFunc(tasks, func(t ecscluster.Task) bool { return t.Host == h.ARN }) {
			seen.Missing = "a task now runs on " + h.Instance + ", which is not of the group's current launch template"
		}
	}
	return seen, err
}

// Report implements rollout.Work.
func (w *work) Report(result *record.Result) {
	if w.Green == nil {
		result.To.Revision, result.OnlyHosts = result.From.Revision, true
		return
	}
	result.FreshHosts = true
	w.ReportDeployment(result, w.Green.Source, w.Green)
}

// Copies implements ecssteps.Copier.
func (w *work) Copies() []*ecssteps.Copy { return []*ecssteps.Copy{w.Green, w.Release.BackCopy} }

// Settings implements rollout.Revisioned.
func (w *work) Settings(ctx context.Context, revision string) (record.Values, error) {
	return w.deployer.Settings(ctx, revision)
}

// Health implements rollout.Provable. The old hosts are the way back, so the group stays raised meanwhile.
func (w *work) Health(r *rollout.Run) rollout.Look {
	health := w.deployer.Health(&w.Shipment, w.shipped())
	return w.whileHeld(r, func(ctx context.Context, _ asg.Group) (rollout.Move, error) { return health(ctx) })
}

// Facts implements rollout.Provable.
func (w *work) Facts() []string { return w.deployer.Facts(w.shipped()) }
