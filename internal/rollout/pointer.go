package rollout

import (
	"context"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ssmparam"
	"rollcall/internal/pace"
)

// Parameter names an SSM parameter. SSM takes "name" and "/name" for the same.
func Parameter(name string) Resource {
	return Resource("ssm-parameter:" + strings.TrimPrefix(name, "/"))
}

// Pointer is a change to an SSM parameter that Terraform reads. Every kind that
// keeps one stores it in its work.
type Pointer struct {
	Name string `json:"name"`
	// Old is what an undo writes. If it is empty, an undo leaves the new value.
	Old string `json:"old,omitempty"`
	New string `json:"new"`
}

// staleFor is how long a read of a parameter may trail a write.
const staleFor = 2 * time.Second

// SetPointer writes the new value, unless it is there already.
func (r *Run) SetPointer(ctx context.Context, p Pointer) error {
	return r.writePointer(ctx, p.Name, p.New, func(ssmparam.Pointer) bool { return true })
}

// RestorePointer writes the old value back, if the new one is still there.
func (r *Run) RestorePointer(ctx context.Context, p Pointer) error {
	if p.Old == "" {
		return nil
	}
	if err := pace.Sleep(ctx, staleFor); err != nil {
		return err
	}
	return r.writePointer(ctx, p.Name, p.Old, func(found ssmparam.Pointer) bool {
		if found.Value != p.New && found.Version > 0 {
			r.Record("left %s alone: it does not hold this rollout's value", p.Name)
		}
		return found.Value == p.New
	})
}

func (r *Run) writePointer(ctx context.Context, name, value string, may func(ssmparam.Pointer) bool) error {
	api := ssmparam.New(r.session.aws)
	return r.Wait(ctx, "write "+name, time.Minute, func(ctx context.Context) (string, error) {
		found, err := api.Get(ctx, name)
		if err != nil || found.Value == value || !may(found) {
			return "", err
		}
		raced, err := api.Set(ctx, name, value, found)
		if cloud.Is(err, "TooManyUpdates") {
			return "someone else is writing " + name, nil
		}
		if raced {
			r.Record("%s was also written by someone else just now; it holds this rollout's value", name)
		}
		return "", err
	})
}
