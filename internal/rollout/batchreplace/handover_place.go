package batchreplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// nothing is the value of Replaces for an environment that joins a queue's others.
const nothing = "none"

// place is one line of environments in some queues, each handed over to the next. Spot and On-Demand are two places.
type place struct {
	// name is that of its first environment, and names its release record. It is "" for the one record of an older build.
	name string
	// record is nil if no handover of it has ended.
	record *record.Record
	// leaving is the environment that an unfinished handover to the new one has begun to drain, or "".
	leaving    string
	unfinished bool
	// abandoned names the two environments of its last handover, if that was closed half done.
	abandoned []string
	// elsewhere has the environments that serve in the queues' other places.
	elsewhere []string
}

func mentions(r *record.Record, environment string) bool {
	return environment != "" && slices.ContainsFunc(r.Releases, func(release record.Release) bool { return release.Origin == environment })
}

// placeOf finds the place of an environment, by the unfinished handover or the record that mentions it.
func (q handoverPlanner) placeOf(ctx context.Context, environment string) (place, error) {
	p := place{name: environment}
	whole, err := q.session.Record(ctx, "")
	if err != nil {
		return p, err
	}
	for _, name := range append(slices.Clone(whole.Aliases), "") {
		r, err := q.session.Record(ctx, name)
		if err != nil {
			return p, err
		}
		if last, _ := r.Serving(); p.record == nil && mentions(r, environment) {
			p.name, p.record = name, r
		} else {
			p.elsewhere = append(p.elsewhere, last.Origin)
		}
	}
	if r := p.record; r != nil && r.Through != r.Last.Rollout {
		last, found, err := q.session.Result(ctx, r.Through)
		if err != nil {
			return p, err
		}
		if found && !last.Served && !last.Undone && last.Alias == p.name {
			p.abandoned = []string{last.To.Origin, last.From.Origin}
		}
	}
	unfinished, err := q.session.UnfinishedWork(ctx)
	if h, is := unfinished.(*handover); is && (h.Green == q.Environment || h.Environment == environment) {
		if p.name, p.unfinished = h.Place, true; h.Green == q.Environment {
			p.leaving = h.Environment
		}
	}
	return p, err
}

// successor returns the environment to which one of this place has been handed over, or "".
func (p place) successor(environment string) string {
	if p.record == nil || p.name == "" && p.record.Last.Left.Origin != environment { // that record may mix several places
		return ""
	}
	last, _ := p.record.Serving()
	return last.Origin
}

// old returns the environment that is to go, or "", and its place. Once a queue has the new one, any other there may be meant to stay.
func (q handoverPlanner) old(ctx context.Context, v view) (string, place, error) {
	listed, old := v.listedBy(q.Queues), q.Replaces
	if _, exists := v.environments[old]; old == nothing && !exists {
		old = ""
	}
	switch {
	case q.session.Declared():
	case old == q.Environment:
		return "", place{}, usage.Errorf("%s names the new environment itself", usage.Replaces)
	case q.Replaces != "" || len(listed) == 0 || slices.Contains(listed, q.Environment):
	case len(listed) > 1:
		return "", place{}, usage.Advise("the queues list %s: say which one goes, with %s", strings.Join(listed, " and "), usage.Replaces)
	default:
		old = listed[0]
	}
	mine := cmp.Or(old, q.Environment)
	p, err := q.placeOf(ctx, mine)
	// A handover that the command line has finished is news to Terraform.
	if next := p.successor(mine); q.session.Declared() && !slices.Contains(listed, mine) && slices.Contains(listed, next) {
		old = next
	}
	if old == q.Environment {
		old = ""
	}
	for _, name := range p.abandoned { // the next comparison comes back to the other
		if q.session.Declared() && !q.Joins && name != q.Environment && slices.Contains(listed, name) {
			return name, p, err
		}
	}
	if q.Replaces == nothing && p.leaving != "" {
		return "", p, usage.Errorf("%s: an unfinished rollout is draining %s; to keep that environment, abort the rollout first",
			usage.Replaces, p.leaving)
	}
	return cmp.Or(old, p.leaving), p, err
}

// checkCutShort finds a handover of which the table knows nothing any more. It has left its old environment disabled, beside its new one.
func (q handoverPlanner) checkCutShort(v view, old string, p place) error {
	mine, listed := cmp.Or(old, q.Environment), v.listedBy(q.Queues)
	strangers := slices.DeleteFunc(slices.Clone(listed), func(name string) bool {
		return name == mine || name == q.Environment || slices.Contains(p.elsewhere, name) || slices.Contains(p.abandoned, name)
	})
	disabled := slices.Contains(listed, mine) && v.environments[mine].State == awsbatch.Disabled
	if !disabled || len(strangers) == 0 || p.record != nil || p.unfinished || q.Joins || !q.session.Declared() {
		return nil
	}
	return usage.Advise("%s is disabled beside %s, as after a handover that was cut short. Enable it, and drain whichever is to be deleted "+
		"with %s. If it is disabled on purpose, set %s to %q", mine, strings.Join(strangers, " and "), usage.Handover, usage.Replaces, nothing)
}

// checkAdoption keeps an environment that is about to be deleted from being passed over. It returns a doubt, if it cannot tell.
func (q handoverPlanner) checkAdoption(v view, old string, p place) (doubt []string, _ error) {
	listed := v.listedBy(q.Queues)
	others := slices.DeleteFunc(slices.Clone(listed), func(name string) bool { return name == q.Environment })
	_, exists := v.environments[q.Replaces]
	unknown := q.Replaces != "" && q.Replaces != nothing && !exists && p.record == nil
	switch {
	case unknown && !q.session.Declared():
		return nil, fmt.Errorf("there is no compute environment %s to replace", q.Replaces)
	case !q.Adopts, slices.Contains(others, old):
		return nil, nil
	case unknown && len(others) == 0:
		return []string{"there is no compute environment " + q.Replaces + ", so nothing is drained"}, nil
	case len(others) == 0:
		return nil, nil
	case q.Replaces == nothing:
		return nil, mismatch(v.environments[others[0]], v.environments[q.Environment])
	}
	const advice = "%s must name the one that is to be deleted, so that it is drained first. If all are to stay, set it to %q"
	names := strings.Join(others, " and ")
	disabled := slices.ContainsFunc(others, func(name string) bool { return v.environments[name].State == awsbatch.Disabled })
	switch {
	case unknown:
		return nil, usage.Errorf(advice+". There is no compute environment %s, and the queues list %s",
			usage.Replaces, nothing, q.Replaces, names)
	case !slices.Contains(listed, q.Environment), disabled && p.record == nil:
		return nil, usage.Errorf(advice+". The queues list %s", usage.Replaces, nothing, names)
	case p.record != nil:
		return nil, nil
	}
	return []string{"the queues also list " + names + ": if that is to be deleted, name it in " + q.session.Name(usage.Replaces)}, nil
}
