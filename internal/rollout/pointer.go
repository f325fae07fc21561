package rollout

import (
	"context"
	"fmt"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ssmparam"
)

// Pointer is a change to an SSM parameter that Terraform reads. Every kind that
// keeps one stores it in its work.
type Pointer struct {
	Name string `json:"name"`
	// Old is what an undo writes. If it is empty, an undo leaves the new value.
	Old string `json:"old,omitempty"`
	New string `json:"new"`
}

// pointerLimit is how long SSM may refuse a write because of another.
const pointerLimit = time.Minute

// Step returns the step that writes the pointer, and whose undo writes the old value back.
func (p *Pointer) Step(name, says string) Step {
	return Step{
		Name: name, Says: says, Leaves: p.Name + " may hold " + p.New,
		Do:   func(ctx context.Context, r *Run) error { return r.SetPointer(ctx, *p) },
		Undo: func(ctx context.Context, r *Run) error { return r.RestorePointer(ctx, *p) },
	}
}

// SetPointer writes the new value. It pauses before it writes over one that someone else has put there since the plan.
func (r *Run) SetPointer(ctx context.Context, p Pointer) error {
	return r.writePointer(ctx, p.Name, p.New, func(found ssmparam.Pointer) (bool, error) {
		if found.Version == 0 || found.Value == p.Old {
			return true, nil
		}
		return true, Suspect(r.PauseOnce(p.Name, "someone else has written %.300q to %s; a resume writes over it", found.Value, p.Name))
	})
}

// RestorePointer writes the old value back, if the new one is still there.
func (r *Run) RestorePointer(ctx context.Context, p Pointer) error {
	if p.Old == "" {
		return nil
	}
	return r.writePointer(ctx, p.Name, p.Old, func(found ssmparam.Pointer) (bool, error) {
		if found.Value != p.New && found.Version > 0 {
			r.Record("left %s alone: it does not hold this rollout's value", p.Name)
		}
		return found.Value == p.New, nil
	})
}

func (r *Run) writePointer(ctx context.Context, name, value string, may func(ssmparam.Pointer) (bool, error)) error {
	api := ssmparam.New(r.session.aws)
	return r.Wait(ctx, "write "+name, pointerLimit, func(ctx context.Context) (Move, error) {
		found, err := api.Get(ctx, name)
		if err != nil || found.Value == value {
			return Move{}, err
		}
		if write, err := may(found); !write || err != nil {
			return Move{}, err
		}
		return Move{Says: "writing " + name, Write: func(ctx context.Context) error {
			raced, err := api.Set(ctx, name, value, found)
			if raced {
				r.Record("%s was also written by someone else just now; it holds this rollout's value", name)
			}
			return BusyIf(err, cloud.Is(err, "TooManyUpdates"))
		}}, nil
	})
}

// Missing says how the parameter differs from the new value, or returns "". A nil Pointer is in place.
func (p *Pointer) Missing(ctx context.Context, s *Session) (string, error) {
	if p == nil {
		return "", nil
	}
	found, err := ssmparam.New(s.aws).Get(ctx, p.Name)
	if err != nil || found.Value == p.New {
		return "", err
	}
	return fmt.Sprintf("%s holds %.300q", p.Name, found.Value), nil
}

// StillKept returns the name of a pointer that history remembers, or "" if the parameter has been deleted since.
func (s *Session) StillKept(ctx context.Context, name string) (string, error) {
	found, err := ssmparam.New(s.aws).Get(ctx, name)
	if err != nil {
		return "", fmt.Errorf("earlier rollouts kept the pointer %s, so this one must too: %w", name, err)
	}
	if found.Version == 0 {
		return "", nil
	}
	return name, nil
}
