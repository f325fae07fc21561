package batchreplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// maxQueues is how many a region may have.
const maxQueues = 50

// Handover asks for queues to be moved to an environment that exists, and for the old one to be left ready to delete.
type Handover struct {
	// Environment is the new one, and Replaces the old. Without Replaces, the queues must list only one. All take names or ARNs.
	Environment, Replaces string
	Queues                []string
	// Adopts says that Terraform has Replaces, or the lack of it, from a person and not from its state.
	Adopts bool
	// Joins says that its configuration has Replaces set to none.
	Joins bool
	// Canary, AllowFullQueue and Timeout are as in Request.
	Canary         string
	AllowFullQueue bool
	Timeout        time.Duration
}

// resolved has plain names. It also returns them as they were given.
func (h Handover) resolved() (_ Handover, written []cloud.Name, err error) {
	if err := usage.Require(usage.Environment.Is(h.Environment), usage.Queue.Is(strings.Join(h.Queues, ""))); err != nil {
		return h, nil, err
	}
	if len(h.Queues) > maxQueues {
		return h, nil, usage.Errorf("%s may name at most %d queues", usage.Queue, maxQueues)
	}
	written = []cloud.Name{cloud.JobDefinition.Named(usage.Canary, h.Canary)}
	plain := func(kind cloud.ResourceKind, flag usage.Flag, given string) string {
		name, wrong := awsbatch.NameOf(kind, flag, given)
		written, err = append(written, kind.Named(flag, given)), cmp.Or(err, wrong)
		return name
	}
	h.Environment = plain(cloud.ComputeEnvironment, usage.Environment, h.Environment)
	if h.Replaces != "" {
		h.Replaces = plain(cloud.ComputeEnvironment, usage.Replaces, h.Replaces)
	}
	var queues []string
	for _, q := range h.Queues {
		queues = append(queues, plain(cloud.JobQueue, usage.Queue, q))
	}
	h.Queues = slices.Compact(slices.Sorted(slices.Values(queues)))
	return h, written, err
}

// Check implements rollout.Request.
func (h Handover) Check() (c rollout.Checked, err error) {
	switch h, c.Names, err = h.resolved(); {
	case err != nil:
	case h.Timeout < 0:
		err = usage.Errorf("%s must not be negative", usage.Timeout)
	}
	c.Target, c.Timeout = strings.Join(h.Queues, ","), h.Timeout
	c.Planner = func(s *rollout.Session) rollout.Planner { return handoverPlanner{h, s} }
	return c, err
}

type handoverPlanner struct {
	Handover
	session *rollout.Session
}

// Identify goes by the queues, which outlast every environment.
func (q handoverPlanner) Identify(context.Context) (journal.Intent, error) {
	intent := journal.Intent{Kind: HandoverKind}
	var words []string
	for _, given := range []usage.Given{usage.Environment.Is(q.Environment), usage.Replaces.Is(q.Replaces), usage.Canary.Is(q.Canary)} {
		if given.Value != "" {
			words = append(words, given.Flag.String(), given.Value)
		}
	}
	intent.Arguments, intent.Resources = strings.Join(words, " "), append(q.held(), environment(q.Environment))
	return intent, nil
}

func (h Handover) held() (queues []journal.Resource) {
	for _, name := range h.Queues {
		queues = append(queues, queue(name))
	}
	return queues
}

// Compare implements rollout.Planner. A handover is in place once the old environment is ready to delete.
func (q handoverPlanner) Compare(ctx context.Context) (c rollout.Comparison, _ error) {
	h := &handover{work: work{Green: q.Environment}}
	v, err := h.connect(q.session).observe(ctx)
	if err != nil {
		return c, err
	}
	name, p, err := q.old(ctx, v)
	if err == nil {
		c.Doubts, err = q.checkAdoption(v, name, p)
		err = cmp.Or(err, q.checkCutShort(v, name, p))
	}
	if err != nil {
		return c, err
	}
	c.Alias, h.Place = p.name, p.name
	if c.Wanted, err = v.versionOf(q.Environment); err != nil {
		return c, err
	}
	c.Serves, c.Serving = c.Wanted, v.serving(q.Queues)
	c.InPlace = "nothing is left to hand over to " + q.Environment
	old, oldExists := v.environments[name]
	green, exists := v.environments[q.Environment]
	switch retired, err := h.retired(ctx, v, old); {
	case err != nil:
		return c, err
	case !exists && !q.session.Declared():
		return c, fmt.Errorf("there is no compute environment %s", q.Environment)
	case retired && oldExists && exists && green.Status.Settled() && !green.Working():
		return c, fmt.Errorf("%w: mend or enable it before %s is deleted", v.whyNotWorking(green.Name), name)
	case retired:
		return c, q.checkQueues(v, q.Environment)
	}
	c.Serves, c.Wanted, err = v.versionsOf(name, q.Environment)
	c.Differs = name + " is still in use"
	c.Plan = func(ctx context.Context, _ record.Decision) (rollout.Plan, error) { return q.plan(ctx, h, v, name) }
	return c, err
}

func (q handoverPlanner) plan(ctx context.Context, h *handover, v view, name string) (plan rollout.Plan, _ error) {
	old := v.environments[name]
	green, found := v.environments[q.Environment]
	if !found {
		return plan, fmt.Errorf("there is no compute environment %s", q.Environment)
	}
	h.Request = Request{Environment: name, Canary: q.Canary, AllowFullQueue: q.AllowFullQueue, Timeout: q.Timeout}
	h.BlueARN, h.BlueUUID, h.CanaryName = old.ARN, old.UUID, greenName(green)
	if err := cmp.Or(q.checkQueues(v, name, q.Environment), q.refuse(v, h, old, green), h.checkCanary(ctx)); err != nil {
		return plan, err
	}
	for _, jobs := range v.queuesOf(name) {
		h.Queues = append(h.Queues, jobs.Name)
	}
	h.Named, h.Had = q.Queues, map[string]awsbatch.Order{}
	for _, jobs := range v.named(q.Queues) {
		if jobs.Order.Has(green.Name) {
			h.Had[jobs.Name] = jobs.Order
		}
	}
	plan = rollout.Plan{Work: h, Summary: journal.Summary{From: name, To: green.Name}, Resources: []journal.Resource{environment(name)}}
	// A handover that was closed half done has left two to drain.
	plan.Partial = q.Replaces != name && q.Replaces != q.Environment && slices.Contains(v.listedBy(q.Queues), q.Replaces)
	if q.Canary == "" {
		plan.Warnings = []string{fmt.Sprintf("without %s, nothing proves that %s can run a job", q.session.Name(usage.Canary), green.Name)}
	}
	return plan, nil
}

// retired reports whether an environment is gone, or could be deleted at no cost.
func (w *work) retired(ctx context.Context, v view, e awsbatch.Environment) (bool, error) {
	if e.State == awsbatch.Enabled || len(v.queuesOf(e.Name)) > 0 || e.Status == awsbatch.Updating {
		return false, nil
	}
	live, _, err := w.liveTasks(ctx, e)
	return len(live) == 0, err
}

// checkQueues requires each queue to exist, and to list one of some environments.
func (q handoverPlanner) checkQueues(v view, environments ...string) error {
	for _, name := range q.Queues {
		switch found := v.named([]string{name}); {
		case q.session.Declared(): // Terraform gives the new environment to any queue that does not list the old
		case len(found) == 0:
			return fmt.Errorf("there is no job queue %s", name)
		case !slices.ContainsFunc(environments, found[0].Order.Has):
			return usage.Advise("the queue %s does not list %s: name the environment that goes with %s",
				name, strings.Join(environments, " or "), usage.Replaces)
		}
	}
	return nil
}

func (q handoverPlanner) refuse(v view, h *handover, old, green awsbatch.Environment) error {
	for _, e := range []awsbatch.Environment{old, green} {
		if !slices.Contains([]awsbatch.Platform{awsbatch.EC2, awsbatch.Fargate, awsbatch.Unmanaged}, e.Platform()) {
			return fmt.Errorf("%s is an %s environment, whose jobs rollcall cannot watch", e.Name, e.Platform())
		}
	}
	if err := mismatch(old, green); err != nil {
		return err
	}
	if green.Status.Settled() && !green.Working() {
		return fmt.Errorf("%w: mend or enable it first", v.whyNotWorking(green.Name))
	}
	for _, jobs := range v.queuesOf(old.Name) {
		if !slices.Contains(q.Queues, jobs.Name) {
			return alsoListed(jobs.Name, old.Name)
		}
		if jobs.Order.Full() && !jobs.Order.Has(green.Name) {
			if err := h.canSpare(v, jobs, old.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// mismatch says why no queue can list both, if none can.
func mismatch(old, green awsbatch.Environment) error {
	switch from, to := old.Resources.Architecture(), green.Resources.Architecture(); {
	case green.Name == "": // Terraform has yet to make it
	case (old.Platform() == awsbatch.Fargate) != (green.Platform() == awsbatch.Fargate):
		return fmt.Errorf("only one of %s and %s is on Fargate: %s", old.Name, green.Name, useNewQueue)
	case from != "" && to != "" && from != to:
		return fmt.Errorf("%s runs on %s, and %s on %s: %s", old.Name, from, green.Name, to, useNewQueue)
	}
	return nil
}
