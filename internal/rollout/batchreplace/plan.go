// Package batchreplace replaces a Batch compute environment, blue, with a changed
// copy, green, while its queues go on taking and running jobs.
//
// Batch cannot rename an environment, and Terraform knows one by its name. So by
// default a second swap follows, from green to a copy under blue's name.
//
// A handover is one such swap, to an environment that Terraform has made.
package batchreplace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/cloud/ssmparam"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Kind names this rollout in journals.
const Kind = "batch-replace"

// quota is how many environments a region may have.
const quota = 50

type planner struct {
	Request
	session *rollout.Session
}

func environment(name string) journal.Resource { return journal.Resource("batch-environment:" + name) }
func queue(name string) journal.Resource       { return journal.Resource("batch-queue:" + name) }

// Identify reads nothing, since between two swaps the environment does not exist.
func (q planner) Identify(context.Context) (journal.Intent, error) {
	q.Timeout = 0 // it does not make this another rollout
	arguments, err := json.Marshal(q.Request)
	intent := journal.Intent{
		Kind: Kind, Arguments: string(arguments), Resources: []journal.Resource{environment(q.Environment)},
	}
	if q.Parameter != "" {
		intent.Resources = append(intent.Resources, journal.Parameter(q.Parameter))
	}
	return intent, err
}

// Compare implements rollout.Planner.
func (q planner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	w := new(work).connect(q.session)
	v, err := w.observe(ctx)
	if err != nil {
		return c, err
	}
	blue, found := v.environments[q.Environment]
	if !found {
		return c, fmt.Errorf("there is no compute environment %s", q.Environment)
	}
	if err := cmp.Or(q.suits(blue), q.checkOverrides(ctx, blue)); err != nil {
		return c, err
	}
	if q.Parameter == "" && q.AMI != "" {
		if q.Parameter, err = q.rememberedParameter(ctx); err != nil {
			return c, err
		}
	}
	w.Request, w.BlueARN, w.BlueUUID, w.OldTags = q.Request, blue.ARN, blue.UUID, blue.Tags
	if w.Pointer, err = q.pointer(ctx, blue); err != nil {
		return c, err
	}

	ami, tags := blue.Resources.AMIs()[0], blue.Resources.Tags
	c.Serves.Hosts, c.Wanted.Hosts = hosts(ami, tags), hosts(cmp.Or(q.AMI, ami), awsbatch.Merged(tags, q.InstanceTags))
	c.Serving, c.InPlace = fmt.Sprintf("%s (%s)", blue.Name, cmp.Or(ami, noAMI)), blue.Name+" already has what was asked for"
	moved, err := q.compareTemplates(ctx, blue, &c)
	if err != nil {
		return c, err
	}
	swaps := !blue.Launches(q.Change) || moved != nil || q.Force
	if c.Force = q.Force; swaps || len(w.Steps()) > 0 {
		c.Differs = blue.Name + " does not have the change"
	}
	c.Plan = func(ctx context.Context, _ record.Decision) (plan rollout.Plan, err error) {
		if swaps {
			if plan.Resources, err = q.planSwap(ctx, w, v, blue); err != nil {
				return plan, err
			}
		}
		if w.Pointer != nil {
			plan.Resources = append(plan.Resources, journal.Parameter(w.Pointer.Name))
		}
		plan.Work, plan.Summary = w, w.summary(v, blue, moved)
		return plan, nil
	}
	return c, nil
}

const noAMI = "no AMI of its own"

// hosts is what an environment launches, as the release record has it.
func hosts(ami string, tags map[string]string) record.Values {
	values := record.Values{"AMI": cmp.Or(ami, noAMI)}
	for key, value := range tags {
		values["the tag "+key] = "= " + value
	}
	return values
}

// suits refuses an environment that the change has no meaning for.
func (q planner) suits(e awsbatch.Environment) error {
	switch platform := e.Platform(); {
	case !q.namesChange() && e.Resources.FloatingTemplates() == nil:
		return usage.Errorf("say what to change, with %s, %s, %s or %s", usage.AMI, usage.InstanceTag, usage.Tag, usage.Force)
	case !q.aboutInstances():
		return nil
	case platform == awsbatch.Unmanaged:
		return fmt.Errorf("%s is an unmanaged environment: Batch does not launch its instances", e.Name)
	case platform == awsbatch.EKS:
		return fmt.Errorf("%s is an EKS environment, whose jobs rollcall cannot watch", e.Name)
	case platform == awsbatch.Fargate:
		return fmt.Errorf("%s is a Fargate environment, which has no AMI and no instance tags", e.Name)
	case platform != awsbatch.EC2:
		return fmt.Errorf("%s is of the type %s; only EC2 and SPOT can be replaced", e.Name, platform)
	case q.AMI != "" && len(e.Resources.AMIs()) > 1:
		return fmt.Errorf("%s has two images, and %s cannot say which to replace: give each its own environment", e.Name, usage.AMI)
	}
	return nil
}

// rememberedParameter returns the pointer that the environment's rollouts have been keeping, or "".
func (q planner) rememberedParameter(ctx context.Context) (string, error) {
	r, err := q.session.Record(ctx, "")
	if err != nil || r.Pointers[""] == "" {
		return "", err
	}
	return q.session.StillKept(ctx, r.Pointers[""])
}

// pointer is nil if no parameter needs writing.
func (q planner) pointer(ctx context.Context, blue awsbatch.Environment) (*rollout.Pointer, error) {
	if q.Parameter == "" {
		return nil, nil
	}
	ami := cmp.Or(q.AMI, blue.Resources.AMIs()[0])
	if ami == "" {
		return nil, fmt.Errorf("%s names no AMI for %s to hold: give %s", blue.Name, q.Parameter, usage.AMI)
	}
	held, err := ssmparam.New(q.session.AWS()).Get(ctx, q.Parameter)
	switch {
	case err != nil || held.Value == ami:
		return nil, err
	case held.Version > 0 && !isAMI(held.Value):
		return nil, fmt.Errorf("the parameter %s holds something other than an AMI's id", q.Parameter)
	}
	return &rollout.Pointer{Name: q.Parameter, Old: cmp.Or(held.Value, blue.Resources.AMIs()[0]), New: ami}, nil
}

func (q planner) planSwap(ctx context.Context, w *work, v view, blue awsbatch.Environment) (held []journal.Resource, err error) {
	w.Green, w.UpdatePolicy = greenName(blue), blue.UpdatePolicy
	switch _, taken := v.environments[w.Green]; {
	case !blue.Status.Settled():
		return nil, fmt.Errorf("%s is %s: try again when that has finished", blue.Name, blue.Status)
	case blue.State != awsbatch.Enabled:
		return nil, fmt.Errorf("%s is disabled, and its replacement would take jobs: enable it first", blue.Name)
	case taken:
		return nil, fmt.Errorf("%s is left from an earlier rollout: drain and delete it first", w.Green)
	case len(v.environments) == quota: // an account that has more has had it raised
		return nil, fmt.Errorf("the region has its quota of %d compute environments, and the swap needs one more: delete one", quota)
	}
	held = append(held, environment(w.Green))
	for _, jobs := range v.queuesOf(blue.Name) {
		if jobs.Order.Full() {
			if err := w.canSpare(v, jobs, blue.Name); err != nil {
				return nil, err
			}
		}
		held = append(held, queue(jobs.Name))
	}
	if err := cmp.Or(q.checkAMI(ctx, blue), q.checkImageType(ctx, blue), w.checkCanary(ctx)); err != nil {
		return nil, err
	}
	w.Spec, err = blue.Copy(q.Change)
	return held, err
}

var greenSuffix = regexp.MustCompile(`-rc[0-9a-f]{6}$`)

// greenName is the same in a dry run and in the rollout, does not grow from one
// rollout to the next, and leaves room for the canary queue's suffix.
func greenName(blue awsbatch.Environment) string {
	sum := sha256.Sum256([]byte(blue.Name + blue.UUID))
	return fmt.Sprintf("%.110s-rc%x", greenSuffix.ReplaceAllString(blue.Name, ""), sum[:3])
}
