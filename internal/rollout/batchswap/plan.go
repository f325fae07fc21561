package batchswap

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud/compute"
	"rollcall/internal/cloud/machines"
	"rollcall/internal/cloud/pointers"
	"rollcall/internal/rollout"
)

// Options are the command line of `batch replace`.
type Options struct {
	// Environment is a name, not an ARN.
	Environment string `json:"environment"`
	compute.Change
	// Canary is a job definition.
	Canary      string `json:"canary,omitempty"`
	KeepNewName bool   `json:"keep_new_name,omitempty"`
	// AllowFullQueue lets a full queue's other environments carry it during a drain.
	AllowFullQueue bool   `json:"allow_full_queue,omitempty"`
	Parameter      string `json:"parameter,omitempty"`
	// Timeout bounds the canary and each drain. With zero, a drain has no bound.
	Timeout time.Duration `json:"timeout,omitempty"`
}

type request struct {
	Options
	engine *rollout.Engine
}

// New returns the request to change an environment.
func New(e *rollout.Engine, o Options) rollout.Request { return request{o, e} }

func environmentLease(name string) rollout.Resource {
	return rollout.Resource("batch-environment:" + name)
}

// Identify reads nothing, since half way through the environment does not exist.
func (q request) Identify(context.Context) (rollout.Intent, error) {
	q.Timeout = 0 // another time-out is still the same request
	arguments, err := json.Marshal(q.Options)
	intent := rollout.Intent{Kind: Kind, Target: q.Environment, Arguments: string(arguments), Resources: []rollout.Resource{environmentLease(q.Environment)}}
	if q.Parameter != "" {
		intent.Resources = append(intent.Resources, rollout.Parameter(q.Parameter))
	}
	return intent, err
}

// Plan implements rollout.Request.
func (q request) Plan(ctx context.Context) (plan rollout.Plan, err error) {
	w := &work{Options: q.Options, Ranks: map[string][]int32{}}
	w.connect(q.engine)
	blue, err := w.batch.Environment(ctx, q.Environment)
	if err == nil {
		err = supported(blue, q.Change)
	}
	if err == nil {
		err = w.planPointer(ctx)
	}
	if err != nil {
		return plan, err
	}
	w.Retag = !blue.HasTags(q.Change)
	plan.From, plan.To = blue.AMI, w.describe()
	if !blue.HasInstances(q.Change) {
		if err := w.planSwap(ctx, blue, &plan); err != nil {
			return plan, err
		}
	}
	if len(w.Steps()) == 0 {
		return rollout.Plan{Unneeded: q.Environment + " already has " + w.describe()}, nil
	}
	if advice := w.terraformAdvice(); advice != "" {
		plan.Notes = append(plan.Notes, advice)
	}
	plan.Work = w
	return plan, nil
}

func supported(e compute.Environment, c compute.Change) error {
	switch {
	case e.Gone():
		return fmt.Errorf("the compute environment %s", e.Standing)
	case c.AMI == "" && len(c.InstanceTags) == 0, e.Kind == "EC2", e.Kind == "SPOT":
		return nil
	case strings.HasPrefix(e.Kind, "FARGATE"):
		return fmt.Errorf("%s is a Fargate environment, which has no AMI and no instance tags", e.Name)
	}
	return fmt.Errorf("%s is an %s environment; only managed EC2 and Spot ones can be replaced", e.Name, e.Kind)
}

func (w *work) planPointer(ctx context.Context) error {
	if w.Parameter == "" {
		return nil
	}
	found, err := pointers.New(w.aws).Get(ctx, w.Parameter)
	if err == nil && found.Value != "" && !strings.HasPrefix(found.Value, "ami-") {
		return fmt.Errorf("parameter %s does not hold an AMI's id, so it is not this environment's pointer", w.Parameter)
	}
	if found.Value != w.AMI {
		w.Pointer = &rollout.Pointer{Name: w.Parameter, Old: found.Value, New: w.AMI}
	}
	return err
}

func (w *work) planSwap(ctx context.Context, blue compute.Environment, plan *rollout.Plan) (err error) {
	if !blue.Enabled || !blue.Valid() {
		return fmt.Errorf("%s; it must be ENABLED and VALID, since it is the way back", blue.Standing)
	}
	w.BlueUUID, w.Green, w.Policy = blue.UUID, greenName(blue), blue.Policy
	if w.Request, err = blue.Copy(w.Change); err != nil {
		return err
	}
	if err := w.checkGreen(ctx, blue); err != nil {
		return err
	}
	queues, err := w.queuesOf(ctx, blue.Name)
	if err != nil {
		return err
	}
	plan.Resources = []rollout.Resource{environmentLease(w.Green)}
	for _, q := range queues {
		if err := w.checkRoom(ctx, q, blue.Name); err != nil {
			return err
		}
		w.Ranks[q.Name] = q.Ranks
		plan.Resources = append(plan.Resources, rollout.Resource("batch-queue:"+q.Name))
	}
	switch {
	case blue.AMI == "" && w.AMI == "":
		plan.Notes = append(plan.Notes, blue.Name+" names no AMI, so the copy gets what its launch template or Batch chooses today")
	case blue.AMI == "":
		plan.Notes = append(plan.Notes, "the AMI becomes an image_id_override, which outranks any in a launch template")
	}
	if w.Canary == "" {
		plan.Notes = append(plan.Notes, "without --canary, the new instances are proved only if jobs arrive during the swap")
	}
	return nil
}

// checkGreen refuses what Batch would accept, and only later fail on.
func (w *work) checkGreen(ctx context.Context, blue compute.Environment) error {
	green, err := w.batch.Environment(ctx, w.Green)
	if err != nil {
		return err
	}
	if !green.Gone() {
		return fmt.Errorf("%s is left from an earlier attempt: take it out of its queues and delete it", w.Green)
	}
	if w.Canary != "" {
		if defined, err := w.batch.Defined(ctx, w.Canary); err != nil {
			return err
		} else if !defined {
			return fmt.Errorf("there is no active job definition %s", w.Canary)
		}
	}
	if w.AMI == "" {
		return nil
	}
	has, err := machines.New(w.aws).Architecture(ctx, w.AMI)
	if needs := architecture(blue.InstanceTypes); err == nil && has != needs {
		return fmt.Errorf("%s is for %s, but the instances of %s are %s", w.AMI, has, blue.Name, needs)
	}
	return err
}

var (
	// Batch takes whole families, which EC2 cannot be asked about by name.
	graviton  = regexp.MustCompile(`^(a1|[a-z]+\d+g|default_arm64)`)
	ourSuffix = regexp.MustCompile(`-rc-[0-9a-f]{8}$`)
)

func architecture(instanceTypes []string) string {
	if slices.ContainsFunc(instanceTypes, graviton.MatchString) {
		return "arm64"
	}
	return "x86_64"
}

// greenName leaves room for the canary queue's suffix within Batch's 128 characters.
func greenName(blue compute.Environment) string {
	return fmt.Sprintf("%.100s-rc-%.8s", ourSuffix.ReplaceAllString(blue.Name, ""), blue.UUID)
}

func (o Options) describe() string {
	var parts []string
	if o.AMI != "" {
		parts = append(parts, "the AMI "+o.AMI)
	}
	for _, key := range slices.Sorted(maps.Keys(o.InstanceTags)) {
		parts = append(parts, fmt.Sprintf("the instance tag %q = %q", key, o.InstanceTags[key]))
	}
	for _, key := range slices.Sorted(maps.Keys(o.Tags)) {
		parts = append(parts, fmt.Sprintf("the tag %q = %q", key, o.Tags[key]))
	}
	return strings.Join(parts, ", ")
}

// terraformAdvice gives the values that no pointer carries to Terraform.
func (w *work) terraformAdvice() string {
	o := w.Options
	if o.Parameter != "" {
		o.AMI = ""
	}
	values := o.describe()
	if w.KeepNewName && w.Green != "" {
		values = strings.TrimSuffix("the name "+w.Green+" (import it in place of "+w.Environment+"), "+values, ", ")
	}
	if values == "" {
		return ""
	}
	return "before the next apply, Terraform must hold " + values
}
