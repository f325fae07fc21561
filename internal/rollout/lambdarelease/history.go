package lambdarelease

import (
	"context"
	"fmt"
	"slices"

	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

// past is a finished rollout.
type past = rollout.Finished[work]

// history is a function's.
type history struct {
	rollout.Past[work]
	// served has those whose code came to serve, newest first.
	served []past
	// labelled has those that gave a zip a label, whether or not it came to serve.
	labelled []past
}

func (c clients) readHistory(ctx context.Context) (h history, err error) {
	h.Past, err = rollout.ReadPast[work](ctx, c.session, c.function, ReleaseKind, PublishKind, RollbackKind)
	h.served = slices.DeleteFunc(slices.Clone(h.Rollouts), func(p past) bool { return !p.Served() })
	if err != nil {
		return h, err
	}
	kept, err := rollout.ReadPast[work](ctx, c.session, keepTarget(c.function), KeepKind)
	h.labelled = slices.DeleteFunc(slices.Concat(h.served, kept.Rollouts), func(p past) bool { return !p.Served() || p.Work.Label == "" })
	return h, err
}

// named returns the rollout that gave a label.
func (h history) named(label string) (past, bool) {
	if i := slices.IndexFunc(h.labelled, func(p past) bool { return p.Work.Label == label }); i >= 0 {
		return h.labelled[i], true
	}
	return past{}, false
}

// checkLabel reports whether the label already names the code. It fails if that names other code.
func (h history) checkLabel(label, sha256 string) (known bool, _ error) {
	p, known := h.named(label)
	if known && p.Work.After.Code.SHA256 != sha256 {
		return true, labelTaken{label, p.ID}
	}
	return known, nil
}

type labelTaken struct{ label, rollout string }

func (e labelTaken) Error() string {
	return fmt.Sprintf("the label %s already names other code, of rollout %s", e.label, e.rollout)
}

// lastParameter is the pointer that the function's rollouts have been keeping.
func (h history) lastParameter() string {
	if i := slices.IndexFunc(h.served, func(p past) bool { return p.Work.Pointer != nil }); i >= 0 {
		return h.served[i].Work.Pointer.Name
	}
	return ""
}

// goesBack reports whether a rollout returned to older code. A rollback to a label can also go forward.
func (h history) goesBack(p past) bool {
	released := func(r release) string {
		i := slices.IndexFunc(h.served, func(e past) bool {
			return e.ID < p.ID && e.Kind == ReleaseKind && e.Work.After.Code.SHA256 == r.Code.SHA256
		})
		if i < 0 {
			return ""
		}
		return h.served[i].ID
	}
	return p.Kind == RollbackKind && (p.Work.Undoes != "" || released(p.Work.After) < released(p.Work.Before))
}

// whyBad says what speaks against a zip, or returns "". The newest rollout that has a word on it decides.
func (h history) whyBad(sha256 string) string {
	for _, p := range h.Rollouts {
		switch brought, left := p.Work.After.Code.SHA256 == sha256, p.Work.Before.Code.SHA256 == sha256; {
		case brought == left:
		case brought && p.Served():
			return ""
		case brought && p.Blame != "":
			return fmt.Sprintf("failed in rollout %s (%s)", p.ID, text.Head(p.Blame, 200))
		case left && p.Served() && h.goesBack(p):
			return "was rolled back by rollout " + p.ID
		}
	}
	return ""
}

// lastChange returns the newest rollout that has not been taken back, and before which good code ran.
func (h history) lastChange() (past, bool) {
	var undone []string
	returnedTo := ""
	for _, p := range h.served {
		w := p.Work
		if returnedTo != "" && w.After.Code.SHA256 != returnedTo {
			continue // a rollback to a label has taken it back, with others
		}
		returnedTo = ""
		changed := w.Before.Code.SHA256 != w.After.Code.SHA256 || w.has(alias) && w.Before.Version != ""
		switch {
		case w.Undoes != "":
			undone = append(undone, w.Undoes)
		case h.goesBack(p):
			returnedTo = w.After.Code.SHA256
		case changed && w.Before.Code.Key != "" && !slices.Contains(undone, p.ID) && h.whyBad(w.Before.Code.SHA256) == "":
			return p, true
		}
	}
	return past{}, false
}

// warnings are for a plan that ships a zip.
func (h history) warnings(name, sha256 string) []string {
	if why := h.whyBad(sha256); why != "" {
		return append(h.Notes(), fmt.Sprintf("warning: %s %s, and this ships it again", name, why))
	}
	return h.Notes()
}
