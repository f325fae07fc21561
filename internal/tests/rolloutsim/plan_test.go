package rolloutsim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/rolloutsim/model"
	"rollcall/internal/tests/terraformtest"
)

// arguments are those of a resource that a story edits.
type arguments struct {
	// names is the subject's word for the arguments that name a version.
	names   string
	trigger int
	timeout time.Duration
	retry   string
}

func (a arguments) retries() []string {
	if a.retry == "" {
		return nil
	}
	return strings.Split(a.retry, ",")
}

// state is what the judge knows of Terraform's.
type state struct {
	// applied are the arguments of the last apply that succeeded, and nil for a resource that is new or just imported.
	applied *arguments
	// view is the last refresh that was stored, from which -refresh=false plans.
	view view
	// reached is what the last apply put in place. seen has each version that Terraform has ever found in place as it was asked for.
	reached model.Version
	seen    []model.Version
}

// view is how things stood at a refresh.
type view struct {
	wanted, serving model.Version
	record          model.Record
	rollouts        int
	// unfinished says that a rollout was, and blind that the refresh was denied a call.
	unfinished, blind bool
	// neverRefreshed is for the state that an apply leaves, from which a plan cannot tell what is pending.
	neverRefreshed bool
}

func (s *story) look(l *lane) view {
	return view{wanted: s.wantedOf(l), serving: s.servingOf(l), record: l.record, rollouts: len(s.followed), unfinished: s.unfinished() != nil}
}

// draft is a subject's part of a plan.
type draft struct {
	block terraformtest.Block
	// names is what the arguments that name a version resolve to.
	names func() string
	// asks is the version that an apply is for, given what the refresh saw. It needs the world held.
	asks func(seen model.Version, how reading) model.Version
	// artifact is the plan of a resource that comes first, or nil.
	artifact *artifactPlan
}

// reading is how much an apply may read for itself.
type reading int

const (
	// nothingToShip is for a plan that showed none.
	nothingToShip reading = iota
	// asReviewed is for one that showed what its refresh had found.
	asReviewed
	// afresh is for one that could not know, because the arguments that name a version, or triggers, have changed.
	afresh
)

// planning is how a plan is made.
type planning struct {
	unknown, denied bool
	flags           []terraformtest.Flag
}

// plan is a saved plan, with what the judge knew when it was made.
type plan struct {
	*terraformtest.Plan
	draft
	view
	arguments          arguments
	refreshed, unknown bool
}

// showsDigests is for a service's plan.
func (pl *plan) showsDigests() bool {
	_, known := pl.Attribute("digests", sample.API)
	return known
}

// plan returns nil if it has failed.
func (s *story) plan(l *lane, how planning) *plan {
	if s.violations != nil {
		return nil
	}
	imported := l.resource.Exists() && l.state.applied == nil
	pl := &plan{view: s.look(l), arguments: l.arguments, unknown: how.unknown && !imported}
	pl.refreshed, pl.blind = !slices.Contains(how.flags, terraformtest.NoRefresh), how.denied
	if !pl.refreshed && l.resource.Exists() {
		pl.view = l.state.view
	}
	p := s.newProcess(fmt.Sprintf("plan of %s %+v %+v", l.name, how, l.arguments))
	p.aws = cloud.Around(p.aws, "simulation.reads", func(ctx context.Context, action string, call func(context.Context) error) error {
		if !readsOnly(action) {
			s.Do(func() { s.violate("ship rule 6: a plan calls %s", action) })
		}
		return call(ctx)
	})
	if how.denied {
		defer s.Inject(gateway.Fault{Caller: p.caller, Failure: gateway.Deny, When: oneAction(from(s.below(10), isAny))})()
	}
	provider := s.terraform.StartPlan(p.ctx, p.aws)
	hidesVersion := pl.unknown && s.chance(70)
	pl.draft = l.draft(provider, hidesVersion, how.flags)
	if pl.artifact != nil && !s.judgeArtifactPlan(pl.artifact, how.denied) {
		return nil
	}
	l.resource.Config = s.declare(l, pl.block, pl.unknown && !hidesVersion)
	pl.Plan = provider.Plan(l.resource, how.flags...)
	s.note("it says: %.600s", pl.Result)
	if shown, _ := pl.Attribute("digests", sample.API); shown != "" && how.denied && len(pl.Warnings) > 0 {
		pl.wanted.Code = shown // an image whose registry denies the look-up keeps its digest
	}
	s.judgePlan(l, pl)
	if pl.Failed() {
		return nil
	}
	return pl
}

// declare adds the arguments that all the resources have. With unknown, triggers or the time-out are so until the apply.
func (s *story) declare(l *lane, b terraformtest.Block, unknown bool) terraformtest.Block {
	a, name := l.arguments, "timeout"
	b["timeout"] = a.timeout.String()
	if l.hasTriggers {
		b["triggers"] = terraformtest.Block{"edit": fmt.Sprint(a.trigger)}
		name = pick(s, "triggers", "timeout")
	}
	if unknown {
		b[name] = terraformtest.Later(b[name])
	}
	if s.guarded() {
		b["alarms"], b["bake"] = []string{sample.Alarm}, s.safeguards.Bake.String()
	}
	if a.retry != "" {
		b["retry"] = a.retry
	}
	return b
}

// isQuiet reports whether a version is the one that Terraform had reached, and that a person then rolled back.
func (l *lane) isQuiet(v model.Version) bool {
	return v == l.state.reached && l.record.WasRolledBack(v)
}

// mayBeQuiet is for where the rule leaves room: Terraform has reached others since, or only found it in place, or lost its state.
func (l *lane) mayBeQuiet(v model.Version) bool {
	return slices.Contains(l.state.seen, v) && l.record.WasRolledBack(v)
}

func (s *story) judgePlan(l *lane, pl *plan) {
	v := pl.wanted
	refused := l.record.Refuses(v, pl.arguments.retries())
	resolved := pl.arguments
	resolved.names = pl.names()
	unedited := l.state.applied != nil && *l.state.applied == resolved && !pl.unknown
	sure := !pl.blind && !pl.unfinished
	switch {
	case pl.Failed() && !l.resource.Exists() && (refused || pl.blind):
	case pl.Failed():
		s.violate("ship rule 6: a plan fails: %.400s", pl.Result)
	case !pl.refreshed:
	case pl.NoChanges && refused && !l.mayBeQuiet(v):
		s.violate("ship rule 3: the plan is empty, and %s is rejected, which Terraform had not reached before a rollback", v)
	case pl.NoChanges && !refused && v != pl.serving:
		s.violate("ship rule 6: the plan is empty, though it asks for %s and %s serves", v, pl.serving)
	case unedited && sure:
		s.judgeUneditedPlan(l, pl, refused)
	}
	if v == pl.serving {
		l.state.seen = append(l.state.seen, v)
	}
}

// judgeUneditedPlan looks at a plan that only its refresh can have given something to do.
func (s *story) judgeUneditedPlan(l *lane, pl *plan, refused bool) {
	v := pl.wanted
	switch {
	case refused && len(pl.Warnings) == 0:
		s.violate("ship rule 3: the plan does not warn that %s is rejected", v)
	case refused && l.isQuiet(v) && !pl.NoChanges:
		s.violate("ship rule 3: a person has rolled %s back, and the plan is not empty", v)
	case v == pl.serving && !pl.NoChanges:
		s.violate("ship rule 6: %s is in place, and the plan is not empty", v)
	case l.isService && !refused:
		if shown, _ := pl.Attribute("digests", sample.API); shown != v.Code {
			s.violate("ship rule 6: the plan shows the digest %.15q, and it asks for %s", shown, v)
		}
	}
}
