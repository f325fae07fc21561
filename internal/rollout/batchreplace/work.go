package batchreplace

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
)

// work is the stored state of one replacement.
type work struct {
	Request
	BlueARN  string            `json:"blue_arn"`
	BlueUUID string            `json:"blue_uuid"`
	OldTags  map[string]string `json:"old_tags,omitempty"`
	// Green is "" if nothing needs replacing.
	Green        string           `json:"green,omitempty"`
	Spec         awsbatch.Spec    `json:"spec,omitempty"`
	UpdatePolicy cloud.Document   `json:"update_policy,omitempty"`
	Pointer      *rollout.Pointer `json:"pointer,omitempty"`
	CanaryJob    string           `json:"canary_job,omitempty"`
	// CanaryName, if set, stands for Green in the name of the canary's queue.
	CanaryName string `json:"canary_name,omitempty"`
	// Intruder is the UUID of an environment that took blue's name between the
	// swaps. It is set when the operator is told.
	Intruder string `json:"intruder,omitempty"`
	// Disabled is the UUID of the environment that is being drained, once it has been seen disabled.
	Disabled string `json:"disabled,omitempty"`

	session *rollout.Session
	batch   *awsbatch.Client
	ecs     *ecs.Client
	// censuses are by cluster.
	censuses map[string]*ecscluster.Census
}

func (w *work) connect(s *rollout.Session) *work {
	w.session, w.batch, w.ecs = s, awsbatch.New(s.AWS()), ecscluster.NewAPI(s.AWS())
	w.censuses = map[string]*ecscluster.Census{}
	return w
}

// Restore returns a stored rollout's work.
func Restore(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
	w, err := journal.ReadState[work](j)
	if err != nil {
		return nil, err
	}
	return w.connect(s), nil
}

func (w *work) Steps() []rollout.Step {
	if w.Green == "" {
		return append(w.tagSteps(), w.pointerSteps()...)
	}
	out := swap{work: w, from: w.Environment, uuid: w.BlueUUID, to: w.Green}
	back := swap{work: w, from: w.Green, to: w.Environment}
	undo := back
	undo.undo = true

	steps := []rollout.Step{{
		Name: "create", Says: "create " + w.Green + ", a changed copy of " + w.Environment, Do: out.create, Undo: undo.remove,
		Leaves: "the compute environment " + w.Green + " may exist, and be in the queues", Until: "delete-again",
	}}
	steps = append(steps, w.canarySteps()...)
	handOver := out.handOverSteps("")
	handOver[0].Undo, handOver[0].Exposes = undo.takeBack, true
	// The pointer moves before blue goes, so that an apply which re-creates blue gives it the new AMI.
	steps = append(append(steps, handOver...), w.pointerSteps()...)
	steps[len(steps)-1].Commit = true
	steps = append(steps, rollout.Step{Name: "delete", Says: "delete " + out.from, Do: out.remove})
	if w.KeepNewName {
		return steps
	}
	steps = append(steps, rollout.Step{Name: "create-again", Says: "create " + back.to + " again, with the change", Do: back.reclaim})
	return append(append(steps, back.handOverSteps("-again")...), rollout.Step{
		Name: "delete-again", Says: "delete " + back.from, Do: back.remove,
	})
}

func (s swap) handOverSteps(suffix string) []rollout.Step {
	return []rollout.Step{
		{Name: "attach" + suffix, Says: fmt.Sprintf("put %s ahead of %s in its queues", s.to, s.from), Do: s.attach},
		{
			Name: "drain" + suffix, Says: fmt.Sprintf("disable %s, and wait for its jobs", s.from), Do: s.drain,
			Leaves: s.from + " may be disabled, and out of its queues", Until: "delete" + suffix,
		},
		{Name: "detach" + suffix, Says: fmt.Sprintf("take %s out of its queues", s.from), Do: s.detach},
	}
}

func (w *work) pointerSteps() []rollout.Step {
	if w.Pointer == nil {
		return nil
	}
	return []rollout.Step{w.Pointer.Step("point", fmt.Sprintf("write %s to %s", w.Pointer.New, w.Pointer.Name))}
}

func (w *work) tagSteps() []rollout.Step {
	if awsbatch.HasTags(w.OldTags, w.Tags) {
		return nil
	}
	return []rollout.Step{{
		Name: "tag", Says: "tag " + w.Environment + " in place",
		Do: func(ctx context.Context, _ *rollout.Run) error { return w.batch.Tag(ctx, w.BlueARN, w.Tags, nil) },
		Undo: func(ctx context.Context, _ *rollout.Run) error {
			old, added := map[string]string{}, []string(nil)
			for key := range w.Tags {
				if value, had := w.OldTags[key]; had {
					old[key] = value
				} else {
					added = append(added, key)
				}
			}
			return w.batch.Tag(ctx, w.BlueARN, old, added)
		},
	}}
}

// Inspect implements rollout.Work.
func (w *work) Inspect(ctx context.Context) (seen rollout.Inspection, err error) {
	environments, err := w.batch.Environments(ctx)
	if err != nil {
		return seen, err
	}
	var working []string
	for _, name := range []string{w.Environment, w.Green} {
		if e := environments[name]; e.Working() {
			working = append(working, fmt.Sprintf("%s (%s)", name, cmp.Or(e.Resources.AMIs()[0], noAMI)))
		}
	}
	seen.Serves = strings.Join(working, " and ")

	name, pointer := w.Environment, w.Pointer
	if w.KeepNewName {
		name = cmp.Or(w.Green, name)
	}
	if w.Parameter != "" && w.AMI != "" { // it has no step if it was right already
		pointer = &rollout.Pointer{Name: w.Parameter, New: w.AMI}
	}
	switch e, found := environments[name]; {
	case !found || w.Green != "" && e.State != awsbatch.Enabled:
		seen.Missing = view{environments: environments}.whyNotWorking(name).Error()
	case !e.Launches(w.Change) || !awsbatch.HasTags(e.Tags, w.Tags):
		seen.Missing = name + " does not have the change"
	default:
		seen.Missing, err = pointer.Missing(ctx, w.session)
	}
	return seen, err
}

// Report implements rollout.Work.
func (w *work) Report(result *record.Result) {
	if w.Parameter != "" && result.Served {
		result.Pointers = record.Values{"": w.Parameter}
	}
	if result.Undecided && w.AMI != "" {
		result.From.Hosts, result.To.Hosts = hosts("", nil), hosts(w.AMI, nil)
	}
}

// Health implements rollout.Provable.
func (w *work) Health(*rollout.Run) rollout.Look {
	return w.look(func(_ context.Context, v view) (rollout.Move, error) { return v.working(w.Green) })
}

// Facts implements rollout.Provable.
func (w *work) Facts() []string { return []string{"ROLLCALL_COMPUTE_ENVIRONMENT=" + w.Green} }
