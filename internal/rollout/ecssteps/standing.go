package ecssteps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/cloud/ssmparam"
	"rollcall/internal/rollout"
)

// Standing is a service as a plan finds it.
type Standing struct {
	Service ecsservice.Service
	// Blue is the revision that serves, and Running what its tasks run.
	Blue     ecstaskdef.Definition
	Running  ecsservice.Containers
	History  History
	Resolver *images.Resolver

	deployer *Deployer
}

// Observe reads the service, what it runs, and its history.
func (s *Deployer) Observe(ctx context.Context) (st *Standing, err error) {
	st = &Standing{Resolver: images.NewResolver(s.AWS), deployer: s}
	if st.Service, err = s.Service.Get(ctx); err != nil {
		return nil, err
	}
	if err := Deployable(st.Service); err != nil {
		return nil, err
	}
	serving := st.Service.Serving()
	if st.Blue, err = s.Definitions.Get(ctx, serving.Definition); err != nil {
		return nil, err
	}
	tasks, err := s.Cluster.OfService(ctx, s.Service.Service, false)
	if err != nil {
		return nil, err
	}
	st.Running = st.Service.ContainersOf(serving, tasks)
	// With no task to ask, a digest in the revision is still what would run.
	for _, image := range st.Blue.Images() {
		if digest := images.DigestOf(image.Reference); digest != "" && st.Running.Named(image.Container).Digest() == "" {
			st.Running = slices.Insert(st.Running, 0, ecsservice.Container{Name: image.Container, Running: []string{digest}})
		}
	}
	st.History, err = s.readHistory(ctx)
	return st, err
}

// Requested reads the revision that a request names. A family names its newest revision. If that is the copy that a
// slow rollout of the family made, it names any revision which was registered meanwhile, and which the copy buried.
func (st *Standing) Requested(ctx context.Context, name string) (ecstaskdef.Definition, error) {
	latest, err := st.deployer.Definitions.Get(ctx, name)
	p, isCopy := st.History.copier(latest.ARN)
	family := aws.ToString(latest.Family)
	if err != nil || name != family || !isCopy || !strings.Contains(p.Arguments+" ", Revision{Definition: family}.Arguments()+" ") {
		return latest, err
	}
	for revision := latest.Revision - 1; revision > 0; revision-- {
		d, err := st.deployer.Definitions.Get(ctx, fmt.Sprint(family, ":", revision))
		_, isCopy := st.History.copier(d.ARN)
		switch {
		case errors.Is(err, ecstaskdef.ErrUnknown):
		case err != nil || d.ARN == p.Work.source():
			return latest, err
		case d.Active() && !isCopy:
			return d, nil
		}
	}
	return latest, nil
}

// Present returns what a container runs now, pinned, or "" if that is not known. While
// every task is crashing, the rollout that made the serving deployment still knows.
func (st *Standing) Present(container string) string {
	ref, err := images.Parse(st.Blue.Image(container))
	if digest := st.Running.Named(container).Digest(); err == nil && digest != "" {
		return ref.Pinned(digest).String()
	}
	for _, p := range st.History.served() {
		i := slices.IndexFunc(p.Work.Changes, func(c Change) bool { return c.Container == container && images.DigestOf(c.After) != "" })
		if i >= 0 && p.Work.Release.Green(st.Service).ID == st.Service.Serving().ID {
			return p.Work.Changes[i].After
		}
	}
	return ""
}

// Parameter returns a container's pointer: the given one, or else the one that rollouts have been keeping.
func (st *Standing) Parameter(ctx context.Context, container, given string) (string, error) {
	if given != "" {
		return ssmparam.Name(given)
	}
	if name := st.History.pointerOf(container); name != "" {
		return st.deployer.Session.StillKept(ctx, name)
	}
	return "", nil
}

// Point attaches a pointer to a change, which pins it. It will not write over anything but an image.
// It reports whether the parameter already agrees with what serves.
func (st *Standing) Point(ctx context.Context, c *Change, name string) (agrees bool, _ error) {
	found, err := ssmparam.New(st.deployer.AWS).Get(ctx, name)
	if err != nil {
		return false, err
	}
	held := strings.TrimSpace(found.Value)
	if found.Version > 0 && !isImage(held, st.Blue.Image(c.Container), c.After) {
		return false, fmt.Errorf("parameter %s does not hold an image, but %.100q, and is left alone: "+
			"name a new parameter, and have Terraform take the whole image from that", name, held)
	}
	c.Floats, c.Pointer = false, &rollout.Pointer{Name: name, Old: cmp.Or(found.Value, st.Blue.Image(c.Container)), New: c.After}
	return held != "" && (held == st.Blue.Image(c.Container) || held == c.Before), nil
}

// isImage tells an image from a tag or a digest alone, either of which is also a well-formed name on Docker Hub.
func isImage(held string, known ...string) bool {
	ref, err := images.Parse(held)
	return err == nil && (strings.ContainsAny(held, "/:@") && ref.Name != "sha256" || slices.ContainsFunc(known, func(image string) bool {
		other, _ := images.Parse(image) // a malformed one has no name
		return other.Name == ref.Name
	}))
}

// Ship plans the deployment of some changes. The notes are for the operator.
func (st *Standing) Ship(ctx context.Context, rel Release, changes []Change) (_ Shipment, notes []string) {
	notes = st.History.Notes()
	for _, c := range changes {
		if c.Before != "" {
			rel.Pins = append(rel.Pins, ecstaskdef.Image{Container: c.Container, Reference: c.Before})
		}
		notes = append(notes, st.warnings(ctx, c)...)
	}
	return Shipment{Changes: changes, Release: rel}, notes
}

// warnings says if the change ships what is known to be bad, or if an undo or a rollback would have nothing to go to.
func (st *Standing) warnings(ctx context.Context, c Change) (notes []string) {
	if c.Before == c.After {
		return nil
	}
	if verdict := st.History.Judge(c.Container, images.DigestOf(c.After)); verdict.Words != "" {
		notes = append(notes, fmt.Sprintf("warning: %s %s, and this ships it again", c.After, verdict.Words))
	}
	before, err := images.Parse(c.Before)
	if err != nil {
		return append(notes, "the digest that "+c.Container+" runs is not known, so it cannot be rolled back to")
	}
	if _, err := st.Resolver.Digest(ctx, before); errors.Is(err, images.ErrMissing) {
		return append(notes, before.String()+" can no longer be pulled, so there is no way back to it")
	}
	return notes
}

// Back is a rollback that has been chosen, and that is to be carried out on fresh hosts.
type Back struct {
	Service ecsservice.Name
	// Source is the revision to go back to, and Changes pin its images.
	Source  ecstaskdef.Definition
	Changes []Change
	Undoes  string

	RaiseMax, MoveOthers bool
	Timeout              time.Duration
}

// ErrNoHosts means that a rollback found no host that runs the service, and so none to replace.
var ErrNoHosts = errors.New("no host runs a task of the service")
