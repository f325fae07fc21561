package ecsreplace

import (
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/hostpool"
	"rollcall/internal/rollout/record"
)

// batches is the stored state of a replacement that takes a few hosts at a time. Each batch is
// a whole replacement of the running revision's hosts, and the rollout commits with the first.
type batches struct {
	Size int `json:"batch_size"`
	// Template is what every batch starts from. Its Old has all the hosts.
	Template work `json:"template"`
	// Aims has the subnet for each one's successor, if launches must name one.
	Aims []hostpool.Share `json:"aims,omitempty"`
	// Fenced says that old hosts have room for more tasks, so that a task could move twice.
	Fenced bool `json:"fenced,omitempty"`
	// Current is the work of the batch with this Index.
	Index   int   `json:"index"`
	Current *work `json:"current,omitempty"`
	// Undone says that it has been undone, so that another try begins afresh.
	Undone bool `json:"undone,omitempty"`

	clients `json:"-"`
}

func (s *survey) inBatches(w *work, size int) *batches {
	b := &batches{Size: size, Template: *w, Fenced: s.couldMoveTwice(), clients: w.clients}
	b.Template.Members, b.Template.Spread = nil, nil
	for _, h := range s.old {
		aim, _ := s.aim([]ecscluster.Placed{h})
		b.Aims = append(b.Aims, aim...)
	}
	return b
}

func (b *batches) count() int { return (len(b.Template.Old) + b.Size - 1) / b.Size }

// span gives a batch's place in the list of old hosts.
func (b *batches) span(i int) (from, to int) {
	return i * b.Size, min((i+1)*b.Size, len(b.Template.Old))
}

// planned returns a batch's work, as it is before it begins.
func (b *batches) planned(i int) *work {
	w := b.Template
	from, to := b.span(i)
	if b.Fenced {
		w.Others = slices.Concat(w.Others, w.Old[to:])
	}
	w.Old = w.Old[from:to]
	if len(b.Aims) > 0 {
		w.Aim(b.Aims[from:to])
	}
	return w.connect(b.clients)
}

// begin makes a batch the current one, without the hosts that have gone since the plan.
func (b *batches) begin(ctx context.Context, r *rollout.Run, i int) error {
	g, err := b.asg.Group(ctx, b.Template.Group)
	if err != nil {
		return err
	}
	w := b.planned(i)
	w.Old = slices.DeleteFunc(slices.Clone(w.Old), func(h hostpool.Host) bool { return !hostpool.Live(g, h.Instance) })
	if last := b.Current; last != nil {
		w.Follow(&last.Pool)
	}
	b.Index, b.Current, b.Undone = i, w, false
	return r.Save()
}

// act runs one of a batch's own steps, forwards or backwards.
func (b *batches) act(i int, name string, undo bool) func(context.Context, *rollout.Run) error {
	return func(ctx context.Context, r *rollout.Run) error {
		if name == "surge" && !undo && (b.Current == nil || b.Index != i || b.Undone) {
			if err := b.begin(ctx, r, i); err != nil {
				return err
			}
		}
		if b.Current == nil || b.Index != i || len(b.Current.Old) == 0 {
			return nil
		}
		steps := b.current().Steps()
		step := steps[slices.IndexFunc(steps, func(s rollout.Step) bool { return s.Name == name })]
		if undo {
			b.Undone = true
			return step.Undo(ctx, r)
		}
		return step.Do(ctx, r)
	}
}

// Steps implements rollout.Work.
func (b *batches) Steps() (all []rollout.Step) {
	for i := range b.count() {
		steps := b.planned(i).Steps()
		for j := range steps {
			steps[j].Reversible = false // the template does not know how far a batch has got
			steps[j].Do = b.act(i, steps[j].Name, false)
			if steps[j].Undo != nil {
				steps[j].Undo = b.act(i, steps[j].Name, true)
			}
		}
		number := fmt.Sprintf(" %d", i+1)
		steps[0].Stage = i > 0
		for _, s := range steps {
			s.Name, s.Until, s.Says = s.Name+number, s.Until+number, fmt.Sprintf("batch %d of %d: %s", i+1, b.count(), s.Says)
			all = append(all, s)
		}
	}
	return all
}

func (b *batches) current() *work {
	if b.Current == nil {
		return b.planned(0)
	}
	return b.Current.connect(b.clients)
}

// Inspect implements rollout.Work.
func (b *batches) Inspect(ctx context.Context) (rollout.Inspection, error) {
	return b.current().Inspect(ctx)
}

// Report implements rollout.Work.
func (b *batches) Report(result *record.Result) { b.Template.Report(result) }

// Health implements rollout.Provable.
func (b *batches) Health(r *rollout.Run) rollout.Look { return b.current().Health(r) }

// Facts implements rollout.Provable.
func (b *batches) Facts() []string { return b.current().Facts() }
