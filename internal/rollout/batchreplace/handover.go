package batchreplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
)

// HandoverKind names a handover in journals.
const HandoverKind = "batch-handover"

// handover is the stored state of one. Its Environment is the old one, and Green the new.
type handover struct {
	work
	// Queues are those that listed the old environment, and Named all that may be touched.
	Queues []string `json:"queues"`
	Named  []string `json:"named,omitempty"`
	// Had has the environments of each named queue that listed the new one already.
	Had map[string]awsbatch.Order `json:"had,omitempty"`
	// Place names its release record.
	Place string `json:"place,omitempty"`
	// Attached says that an undo has had to take the queues back from the new environment.
	Attached bool `json:"attached,omitempty"`
}

// RestoreHandover returns a stored handover's work.
func RestoreHandover(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
	h, err := journal.ReadState[handover](j)
	if err != nil {
		return nil, err
	}
	if h.connect(s); h.Named == nil {
		h.Named = h.Queues // an older build stored only those
	}
	return h, nil
}

// Steps implements rollout.Work.
func (h *handover) Steps() []rollout.Step {
	out := swap{work: &h.work, from: h.Environment, uuid: h.BlueUUID, to: h.Green, only: append([]string{}, h.Named...)}
	await := rollout.Step{
		Name: "await", Says: "wait until " + h.Green + " can take jobs",
		Do: func(ctx context.Context, r *rollout.Run) error { return r.Wait(ctx, "valid", changeLimit, h.Health(r)) },
		// Taking the queues back has disabled it, and it is Terraform's.
		Undo: func(ctx context.Context, r *rollout.Run) error {
			if !h.Attached {
				return nil
			}
			return h.reach(ctx, r, "enable", h.inState(h.Green, awsbatch.Enabled))
		},
	}
	swapping := out.handOverSteps("")
	swapping[0].Exposes, swapping[0].Undo, swapping[1].Until = true, h.giveBack, "settle"
	settle := rollout.Step{
		Name: "settle", Says: "wait until " + h.Environment + " can be deleted", Commit: true,
		Do: func(ctx context.Context, r *rollout.Run) error {
			return out.onceDrained(ctx, r, "settle", inOrder(out.unshared, out.detached, out.deletable))
		},
	}
	return slices.Concat([]rollout.Step{await}, h.canarySteps(), swapping, []rollout.Step{settle})
}

// deletable takes two looks, since whoever deletes the old environment takes none. Batch refuses that for a while after a detach.
func (s swap) deletable(_ context.Context, v view) (rollout.Move, error) {
	if old := v.environments[s.from]; !old.Status.Settled() {
		return rollout.Await("%s is %s", s.from, old.Status), nil
	}
	move, err := v.working(s.to)
	move.Confirm = quietFor
	return move, err
}

// versionOf is that of queues on an environment. Each change makes a new environment, so versions are told apart by their settings.
func (v view) versionOf(name string) (version record.Version, err error) {
	version.Origin = name
	if e, found := v.environments[name]; found {
		var settings map[string]string
		settings, err = e.Settings()
		version.Settings = record.Fingerprints("", settings)
	}
	return version, err
}

// versionsOf goes by the names of two environments that are alike, so that a failure still has something to count against.
func (v view) versionsOf(old, green string) (from, to record.Version, _ error) {
	from, unreadOld := v.versionOf(old)
	to, unreadGreen := v.versionOf(green)
	if old != green && from.Is(to) {
		const key = "the compute environment"
		from.Hosts, to.Hosts = record.Values{key: old}, record.Values{key: green}
	}
	return from, to, cmp.Or(unreadOld, unreadGreen)
}

// Report implements rollout.Work.
func (h *handover) Report(result *record.Result) {
	result.From.Origin, result.To.Origin = h.Environment, h.Green
}

// Settings implements rollout.Revisioned.
func (h *handover) Settings(ctx context.Context, name string) (record.Values, error) {
	v, err := h.observe(ctx)
	if err != nil {
		return nil, err
	}
	version, err := v.versionOf(name)
	return version.Settings, err
}

// Inspect implements rollout.Work.
func (h *handover) Inspect(ctx context.Context) (seen rollout.Inspection, _ error) {
	v, err := h.observe(ctx)
	seen.Serves = v.serving(h.Queues)
	for _, q := range v.named(h.Queues) {
		if !q.Order.Has(h.Green) || q.Order.Has(h.Environment) {
			seen.Missing = fmt.Sprintf("the queue %s does not list %s in place of %s", q.Name, h.Green, h.Environment)
		}
	}
	return seen, err
}

func (v view) named(queues []string) []awsbatch.Queue {
	return slices.DeleteFunc(slices.Clone(v.queues), func(q awsbatch.Queue) bool { return !slices.Contains(queues, q.Name) })
}

// listedBy returns the environments of some queues.
func (v view) listedBy(queues []string) (names []string) {
	for _, q := range v.named(queues) {
		for _, p := range q.Order {
			names = append(names, p.Name())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (v view) serving(queues []string) string {
	return strings.Join(slices.DeleteFunc(v.listedBy(queues), func(name string) bool { return !v.environments[name].Working() }), " and ")
}
