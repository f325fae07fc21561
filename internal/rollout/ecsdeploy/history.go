package ecsdeploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/rollout"
)

func digestOf(pinned string) string {
	_, digest, _ := strings.Cut(pinned, "@")
	return digest
}

func repinned(reference, digest string) string {
	name, _, _ := strings.Cut(reference, "@")
	return name + "@" + digest
}

// past is a finished deploy or rollback.
type past struct {
	id, kind string
	status   rollout.Status
	work
}

// history is a service's, newest first.
type history []past

func readHistory(ctx context.Context, stored rollout.History, target string) (history, error) {
	journals, err := stored.Of(ctx, target)
	if err != nil {
		return nil, err
	}
	var h history
	for _, j := range journals {
		if j.Kind != DeployKind && j.Kind != RollbackKind {
			continue
		}
		p := past{id: j.ID, kind: j.Kind, status: j.Status}
		if err := j.ReadState(&p.work); err != nil {
			return nil, err
		}
		h = append(h, p)
	}
	return h, nil
}

// whyBad says why a digest should not be tried again, or returns "". The
// newest rollout that has a word on it decides.
func (h history) whyBad(container, digest string) string {
	for _, p := range h {
		for _, c := range p.Changes {
			brought, left := digestOf(c.After) == digest, digestOf(c.Before) == digest
			switch {
			case c.Container != container || brought == left:
			case brought && p.status == rollout.Succeeded:
				return ""
			// One that was undone before it deployed says nothing of the image.
			case brought && (p.status == rollout.Failed || p.status == rollout.Aborted) && p.Release.ID() != "":
				return fmt.Sprintf("was tried in rollout %s, which was undone", p.id)
			case left && p.kind == RollbackKind && p.status == rollout.Succeeded:
				return "was rolled back by rollout " + p.id
			}
		}
	}
	return ""
}

// earlier is a state that a service has really been in.
type earlier struct {
	// from is the rollout that tells of it, and changes have its images as After.
	from       past
	definition string
	changes    []change
}

// before returns what ran before the digests that run now. A rollback is no step
// forward, so rolling back again goes further back.
func (h history) before(runs func(container, pinned string) bool) (earlier, bool) {
	h = slices.DeleteFunc(slices.Clone(h), func(p past) bool { return p.status != rollout.Succeeded })
	stillRuns := func(p past) bool {
		return !slices.ContainsFunc(p.Changes, func(c change) bool { return !runs(c.Container, c.After) })
	}
	for _, p := range h {
		moved := slices.ContainsFunc(p.Changes, func(c change) bool { return c.Before != "" && digestOf(c.Before) != digestOf(c.After) })
		if p.kind == DeployKind && stillRuns(p) && (moved || p.Definition != p.Release.Blue) {
			return p.undone(), true
		}
	}
	// Someone else has deployed since, so the last that history saw came before.
	if len(h) > 0 && !stillRuns(h[0]) {
		return earlier{h[0], "", h[0].Changes}, true
	}
	return earlier{}, false
}

// undone returns what ran before the rollout.
func (p past) undone() earlier {
	e := earlier{from: p, definition: p.Release.Blue}
	for _, c := range p.Changes {
		if c.Before != "" {
			e.changes = append(e.changes, change{Container: c.Container, After: c.Before, Pointer: c.Pointer})
		}
	}
	return e
}
