package hostsreplace

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostpool"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
)

// work is the rollout's stored state. It lists no host ahead of its batch, since the group may scale meanwhile.
type work struct {
	// To is what every host is to be. Back is what an undo has the group launch, or nil if it leaves that alone.
	To   version  `json:"to"`
	Back *version `json:"back,omitempty"`
	// Asked is the name by which To was asked for, such as $Latest. A rollback has none.
	Asked string `json:"asked,omitempty"`
	// Hosts is how many were outdated at the time of the plan, and Forced are those that count as such whatever they are.
	Hosts  int      `json:"hosts"`
	Forced []string `json:"forced,omitempty"`

	Size       int           `json:"batch_size"`
	RaiseMax   bool          `json:"raise_max,omitempty"`
	Timeout    time.Duration `json:"timeout"`
	DrainLimit time.Duration `json:"drain_limit"`

	// Cluster is "" if the hosts are in none. Fleets are those in which their daemons have records.
	Cluster string         `json:"cluster,omitempty"`
	Fleets  []roster.Fleet `json:"fleets,omitempty"`
	// Subnets is empty if launches cannot name one.
	Subnets []hostpool.Share `json:"subnets,omitempty"`
	// Evens is how many more hosts it may replace only to even the zones out again.
	Evens int `json:"evens,omitempty"`

	// Set says that the group's version may have been written.
	Set bool `json:"set,omitempty"`
	// Batch is the present one, or the last. Part is how far it has got, and Proved lists the last new hosts to pass.
	Batch  hostpool.Pool `json:"batch"`
	Part   part          `json:"part,omitempty"`
	Proved []string      `json:"proved,omitempty"`

	clients  `json:"-"`
	rollback bool
	// inForce says that this process has seen the group launch To, so that another version from now on is someone else's doing.
	inForce bool
}

// Restore returns the work of a stored replacement or rollback.
func Restore(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
	w, err := journal.ReadState[work](j)
	if err != nil {
		return nil, err
	}
	w.clients, w.rollback = newClients(s), j.Kind == RollbackKind
	return w.connect(), nil
}

func (w *work) connect() *work {
	w.Batch.Clients = hostpool.Clients{AWS: w.session.AWS(), ASG: w.asg}
	if w.Cluster != "" {
		w.Batch.Clients.Cluster = ecscluster.In(w.ecs, w.Cluster)
	}
	return w
}

// Steps implements rollout.Work.
func (w *work) Steps() []rollout.Step {
	group, size := w.Batch.Group, text.Count(w.Size, "new host")
	template := rollout.Step{Name: "template", Says: "have " + group + " launch " + w.To.String(), Do: w.setVersion, Undo: w.undoVersion}
	rest := rollout.Step{
		Name: "replace", Says: fmt.Sprintf("replace each outdated host, %d at a time", w.Size), Do: w.replaceRest, Undo: w.undoBatch, Stage: true,
	}
	template.Leaves, template.Until = "the hosts of "+group+" may not all be of the version that it launches", rest.Name
	if w.Part != between {
		template.Leaves += ". Some may be DRAINING, and " + w.Batch.Leftover()
	}
	if w.rollback || w.Hosts == 0 {
		template.Commit = true
		return []rollout.Step{template, rest}
	}
	template.Exposes = true
	steps := []rollout.Step{
		template,
		{Name: string(surging), Says: "add the first batch, of " + size, Do: w.surgeFirst, Undo: w.undoBatch},
		{Name: string(proving), Says: "wait for the new hosts to prove themselves", Do: w.do(proving)},
	}
	if w.Cluster != "" {
		steps = append(steps, rollout.Step{Name: string(draining), Says: "drain as many old hosts", Do: w.do(draining)})
	}
	rest.Says = fmt.Sprintf("terminate those old hosts, and replace the other %d, %d at a time", w.Hosts-w.Size, w.Size)
	if w.Hosts <= w.Size {
		rest.Says = "terminate the old hosts, and put the settings of " + group + " back"
	}
	return append(steps, rollout.Step{Name: "verify", Says: "check that all is well without the old hosts", Do: w.verify, Commit: true}, rest)
}

// group reads it, with the AMI of each member.
func (w *work) group(ctx context.Context) (asg.Group, error) {
	g, err := w.asg.Group(ctx, w.Batch.Group)
	if err != nil {
		return g, err
	}
	return g, w.learnAMIs(ctx, g.Live())
}

func (w *work) outdated(g asg.Group) []asg.Member {
	return slices.DeleteFunc(g.Live(), func(m asg.Member) bool { return !w.isOutdated(g, m) })
}

func (w *work) isOutdated(g asg.Group, m asg.Member) bool {
	return !w.has(g, m, w.To) || slices.Contains(w.Forced, m.ID)
}

// Inspect implements rollout.Work.
func (w *work) Inspect(ctx context.Context) (seen rollout.Inspection, _ error) {
	g, err := w.group(ctx)
	if err != nil {
		return seen, err
	}
	seen.Serves = w.serving(g)
	if old := w.outdated(g); len(old) > 0 {
		seen.Missing = text.Some(idsOf(old), 3) + " is not of " + w.To.String()
	}
	if g.Template != w.To.launched() {
		seen.Missing = g.Name + " launches version " + g.Template.Version
	}
	return seen, nil
}

// Report implements rollout.Work.
func (w *work) Report(result *record.Result) {
	if w.rollback {
		result.Direction = record.Rollback
	}
	if w.Asked != "" {
		result.Pointers = record.Values{followed: w.Asked}
	}
	if w.To.Copy != "" {
		result.To.Revision = w.To.ID + ":" + w.To.Copy
	}
}

// Health implements rollout.Provable. The old hosts are the way back, so the group stays raised meanwhile.
func (w *work) Health(r *rollout.Run) rollout.Look {
	if w.Part == between { // the outdated hosts had all gone before their batch began
		return func(context.Context) (rollout.Move, error) { return rollout.Move{}, nil }
	}
	t := w.newTrial(r)
	return w.whileHeld(r, func(ctx context.Context, g asg.Group) (rollout.Move, error) {
		if move, err := t.look(ctx, g); !move.Reached() || err != nil {
			return move, err
		}
		if err := t.checkTasks(ctx, g); err != nil {
			return rollout.Move{}, err
		}
		return w.Batch.MovedServe(ctx, r)
	})
}

// Facts implements rollout.Provable.
func (w *work) Facts() []string {
	return []string{
		"ROLLCALL_ASG=" + w.Batch.Group, "ROLLCALL_LAUNCH_TEMPLATE_VERSION=" + w.To.Version, "ROLLCALL_AMI=" + w.To.AMI,
		"ROLLCALL_INSTANCES=" + strings.Join(w.Proved, " "),
	}
}
