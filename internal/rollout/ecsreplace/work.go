// Package ecsreplace moves an ECS service onto fresh hosts: `rollcall ecs replace`.
//
// The order is fence, surge, deploy, verify, drain, terminate. Neither an AppSpec
// nor a deployment can say where its tasks go. So the old hosts get an attribute, the
// fence, and green's revision has a constraint that avoids it. Every later host meets that, so
// nothing is left that could stop a scale-out.
package ecsreplace

import (
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/hostpool"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
)

// work is the rollout's stored state.
type work struct {
	Service ecsservice.Name `json:"service"`
	hostpool.Pool
	Needs ecscluster.Needs `json:"needs"`
	// Zones are those that the service can use; empty means any.
	Zones []string `json:"zones,omitempty"`
	// Tasks is how many the service wanted.
	Tasks int `json:"tasks,omitempty"`

	// Others are the hosts besides the old ones that its tasks could land on, and must not.
	Others []hostpool.Host `json:"others,omitempty"`

	// Green is nil if the running revision is only being moved.
	Green *ecssteps.Copy `json:"green,omitempty"`
	ecssteps.Shipment

	clients `json:"-"`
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
	w.Rollback = j.Kind == ecssteps.RollbackKind
	return w.connect(newClients(s, w.Service)), nil
}

func (w *work) connect(c clients) *work {
	w.clients, w.Clients = c, hostpool.Clients{AWS: c.deployer.AWS, ASG: c.asg, Cluster: c.cluster}
	return w
}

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
	old, fresh, o := text.Some(hostpool.Instances(w.Old), 3), text.Count(len(w.Old), "new host"), w.Original
	var (
		surge = rollout.Step{
			Name: "surge", Says: fmt.Sprintf("raise %s from %d to %d", w.Group, o.Desired, w.Size()), Do: w.Raise, Undo: w.shrinkBack,
			Leaves: w.Leftover(), Until: "restore",
		}
		await  = rollout.Step{Name: "await", Says: "wait for " + fresh + " to join the cluster", Do: w.await}
		verify = rollout.Step{Name: "verify", Says: "check that every task is healthy and off the old hosts", Do: w.verify, Commit: !w.Rollback}
		drain  = rollout.Step{
			Name: "drain", Says: "drain " + old, Do: w.drainOld, Undo: w.Undrain, Reversible: true,
			Leaves: old + " may be DRAINING, and still in the group", Until: "retire",
		}
		retire  = rollout.Step{Name: "retire", Says: "terminate " + old, Do: w.retireOld, Reversible: w.KeepsOld()}
		restore = rollout.Step{Name: "restore", Says: "put the settings of " + w.Group + " back", Do: w.Restore}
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
	beforePointers, last := w.deployer.FamilySteps(&w.Shipment)
	return slices.Concat([]rollout.Step{fence, surge, await, register}, w.preDeploySteps(), beforePointers, w.PointerSteps(),
		[]rollout.Step{deploy, verify, drain, retire, restore}, last)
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
func (w *work) Copies() []*ecssteps.Copy {
	return append([]*ecssteps.Copy{w.Green}, w.Shipment.Copies()...)
}

// Settings implements rollout.Revisioned.
func (w *work) Settings(ctx context.Context, revision string) (record.Values, error) {
	return w.deployer.Settings(ctx, revision)
}

// Health implements rollout.Provable. The old hosts are the way back, so the group stays raised meanwhile.
func (w *work) Health(r *rollout.Run) rollout.Look {
	health := w.deployer.Health(r, &w.Shipment, w.shipped())
	return w.WhileHeld(r, func(ctx context.Context, _ asg.Group) (rollout.Move, error) { return health(ctx) })
}

// Facts implements rollout.Provable.
func (w *work) Facts() []string { return w.deployer.Facts(w.shipped()) }
