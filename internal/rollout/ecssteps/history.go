package ecssteps

import (
	"context"
	"slices"

	"rollcall/internal/cloud/images"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
)

// Record is what history reads of an ECS rollout's stored state, of whichever kind.
type Record struct {
	Shipment
	// Definition is the revision that a deploy in place started from, and Green the copy that a replacement made.
	Definition string `json:"definition"`
	Green      *Copy  `json:"green"`
	// Group is set if it moved the service onto fresh hosts.
	Group string `json:"group"`
}

// source is the revision that it shipped, or shipped a copy of.
func (r *Record) source() string {
	if r.Green != nil {
		return r.Green.Source
	}
	return r.Definition
}

// Past is a finished rollout of a service.
type Past = rollout.Finished[Record]

// History is a service's deploys, replacements and rollbacks.
type History struct{ rollout.Past[Record] }

func (s *Deployer) readHistory(ctx context.Context) (History, error) {
	past, err := rollout.ReadPast[Record](ctx, s.Session, s.Service.String(), DeployKind, ReplaceKind, RollbackKind)
	return History{past}, err
}

// Verdict is what speaks against a digest. The zero Verdict has nothing.
type Verdict struct {
	// Words follow the image's name in a sentence.
	Words      string
	RolledBack bool
}

// Judge says why a digest should not be shipped again. The newest rollout that has a word on it decides.
func (h History) Judge(container, digest string) Verdict {
	for _, p := range h.Rollouts {
		for _, c := range p.Work.Changes {
			brought, left := images.DigestOf(c.After) == digest, images.DigestOf(c.Before) == digest || c.Displaced == digest
			switch {
			case c.Container != container || digest == "" || brought == left:
			case brought && p.Served():
				return Verdict{}
			case brought && p.Blame != "":
				return Verdict{Words: "was tried in rollout " + p.ID + ", which was undone"}
			case left && p.Kind == RollbackKind && p.Served():
				return Verdict{"was rolled back by rollout " + p.ID, true}
			}
		}
	}
	return Verdict{}
}

// pointerOf returns the parameter that rollouts have been keeping for a container, or "".
func (h History) pointerOf(container string) string {
	for _, p := range h.Rollouts {
		for _, c := range p.Work.Changes {
			if c.Container == container && c.Pointer != nil && (p.Served() || p.Status == journal.Abandoned) {
				return c.Pointer.Name
			}
		}
	}
	return ""
}

// copier returns the rollout that registered a revision as a copy, if one did.
func (h History) copier(arn string) (Past, bool) {
	i := slices.IndexFunc(h.Rollouts, func(p Past) bool { return p.Work.Release.Out.Definition == arn && p.Work.source() != arn })
	if i < 0 {
		return Past{}, false
	}
	return h.Rollouts[i], true
}

// served has the rollouts that put a revision into service.
func (h History) served() []Past {
	return slices.DeleteFunc(slices.Clone(h.Rollouts), func(p Past) bool { return !p.Served() || p.Work.Release.Out.Definition == "" })
}

// Earlier is a state that a service has really been in.
type Earlier struct {
	// From is the rollout that tells of it, and Undoes says that this came after it.
	From   Past
	Undoes bool
	// Images have what ran as After.
	Images []Change
}

// Before returns what ran before a rollout.
func Before(p Past) Earlier {
	e := Earlier{From: p, Undoes: true}
	for _, c := range p.Work.Changes {
		if c.Before != "" {
			e.Images = append(e.Images, Change{Container: c.Container, After: c.Before})
		}
	}
	return e
}

// Previous returns the newest state before the present one that is not known to be bad. A rollback
// is no step forward, so rolling back again goes further back.
func (h History) Previous(stillRuns func(Past) bool) (Earlier, bool) {
	served := h.served()
	good := func(e Earlier) bool {
		return !slices.ContainsFunc(e.Images, func(c Change) bool { return h.Judge(c.Container, images.DigestOf(c.After)).Words != "" })
	}
	var undone []string
	for _, p := range served {
		w := p.Work
		undone = append(undone, w.Undoes)
		changed := slices.ContainsFunc(w.Changes, Change.moves) || w.Definition != w.Release.Blue
		if p.Kind != RollbackKind && changed && !slices.Contains(undone, p.ID) && stillRuns(p) && good(Before(p)) {
			return Before(p), true
		}
	}
	// Someone else has deployed since, so the last that history saw came before.
	for _, p := range served {
		if stillRuns(p) {
			break
		}
		if e := (Earlier{From: p, Images: p.Work.Changes}); good(e) {
			return e, true
		}
	}
	return Earlier{}, false
}
