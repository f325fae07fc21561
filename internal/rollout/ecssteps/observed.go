package ecssteps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/cloud/ssmparam"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/record"
)

// Observed is a service as a plan finds it.
type Observed struct {
	Service ecsservice.Service
	// Blue is the revision that serves, and Running what its tasks run.
	Blue    ecstaskdef.Definition
	Running ecsservice.Containers
	Record  *record.Record
	// Serves is the two together, as the record has a version.
	Serves   record.Version
	Resolver *images.Resolver
	Deployer *Deployer
}

// Observe reads the service, what it runs, and its release record.
func (s *Deployer) Observe(ctx context.Context) (o *Observed, err error) {
	o = &Observed{Resolver: images.NewResolver(s.AWS), Deployer: s}
	if o.Service, err = s.Service.Get(ctx); err != nil {
		return nil, err
	}
	if err := Deployable(o.Service); err != nil {
		return nil, err
	}
	serving := o.Service.Serving()
	if o.Blue, err = s.Definitions.Get(ctx, serving.Definition); err != nil {
		return nil, err
	}
	tasks, err := s.Cluster.OfService(ctx, s.Service.Service, false)
	if err != nil {
		return nil, err
	}
	o.Running = o.Service.ContainersOf(serving, tasks)
	if len(o.Running) == 0 && o.Service.DesiredCount > 0 { // every task may be crashing
		if tasks, err = s.Cluster.OfService(ctx, s.Service.Service, true); err != nil {
			return nil, err
		}
		o.Running = serving.Tried(tasks)
	}
	// With no task to ask, a digest in the revision is still what would run.
	for _, image := range o.Blue.Images() {
		if digest := images.DigestOf(image.Reference); digest != "" && o.Running.Named(image.Container).Digest() == "" {
			o.Running = slices.Insert(o.Running, 0, ecsservice.Container{Name: image.Container, Running: []string{digest}})
		}
	}
	if o.Record, err = s.Session.Record(ctx, ""); err != nil {
		return nil, err
	}
	o.Serves, err = o.serves(ctx)
	return o, err
}

func (o *Observed) serves(ctx context.Context) (record.Version, error) {
	v, err := o.Version(o.Blue, nil)
	last, _ := o.Record.Serving()
	for i, a := range v.Code {
		v.Code[i].Digest = o.Running.Named(a.Name).Digest()
		released, _ := last.Artifact(a.Name)
		switch {
		case released.Digest == "" || released.Digest == v.Code[i].Digest || last.Revision != o.Blue.ARN:
		case v.Code[i].Digest == "": // with no task to ask, the record still knows
			v.Code[i].Digest = released.Digest
		case o.runs(ctx, a.Name, a.Source+"@"+released.Digest): // a task may report one image of the index that was released
			v.Code[i].Digest = released.Digest
		}
	}
	return v, err
}

func (o *Observed) runs(ctx context.Context, container, image string) bool {
	ref, err := images.Parse(image)
	if err != nil {
		return false
	}
	runs, _ := o.Running.Named(container).Runs(ctx, o.Resolver, ref, ref.Digest) // what cannot be told is not the same
	return runs
}

// Version is that of a revision with some of its images changed.
func (o *Observed) Version(d ecstaskdef.Definition, changes []Change) (v record.Version, err error) {
	v = record.Version{Revision: d.ARN, Origin: o.Record.OriginOf(d.ARN)}
	for _, image := range d.Images() {
		v = v.With(artifact(image.Container, image.Reference))
	}
	for _, c := range changes {
		v = v.With(artifact(c.Container, c.After))
	}
	v.Settings, err = o.Deployer.settingsOf(d)
	return v, err
}

// Serving says what callers get.
func (o *Observed) Serving() string { return describe(o.Service.Serving(), o.Running) }

// Present returns what a container runs now, pinned, or "" if that is not known.
func (o *Observed) Present(container string) string {
	if a, _ := o.Serves.Artifact(container); a.Digest != "" {
		return Image(a)
	}
	return ""
}

// Parameter returns a container's pointer: the given one, or else the one that rollouts have been keeping.
func (o *Observed) Parameter(ctx context.Context, container, given string) (string, error) {
	if given != "" {
		return ssmparam.Name(given)
	}
	if name := o.Record.Pointers[container]; name != "" {
		return o.Deployer.Session.StillKept(ctx, name)
	}
	return "", nil
}

// Point attaches a pointer to a change, which pins it. It will not write over anything but an image.
// It reports whether the parameter already agrees with what serves.
func (o *Observed) Point(ctx context.Context, c *Change, name string) (agrees bool, _ error) {
	found, err := ssmparam.New(o.Deployer.AWS).Get(ctx, name)
	if err != nil {
		return false, err
	}
	held := strings.TrimSpace(found.Value)
	if found.Version > 0 && !isImage(held, o.Blue.Image(c.Container), c.After) {
		return false, fmt.Errorf("parameter %s does not hold an image, but %.100q, and is left alone: "+
			"name a new parameter, and have Terraform take the whole image from that", name, held)
	}
	c.Floats, c.Pointer = false, &rollout.Pointer{Name: name, Old: cmp.Or(found.Value, o.Blue.Image(c.Container)), New: c.After}
	return held != "" && (held == o.Blue.Image(c.Container) || held == c.Before), nil
}

// isImage tells an image from a tag or a digest alone, either of which is also a well-formed name on Docker Hub.
func isImage(held string, known ...string) bool {
	ref, err := images.Parse(held)
	return err == nil && (strings.ContainsAny(held, "/:@") && ref.Name != "sha256" || slices.ContainsFunc(known, func(image string) bool {
		other, _ := images.Parse(image) // a malformed one has no name
		return other.Name == ref.Name
	}))
}

// Ship plans the deployment of some changes. The notes say where an undo or a rollback would have nothing to go to.
func (o *Observed) Ship(ctx context.Context, rel Release, changes []Change) (_ Shipment, notes []string) {
	for _, c := range changes {
		if c.Before != "" {
			rel.Pins = append(rel.Pins, ecstaskdef.Image{Container: c.Container, Reference: c.Before})
		}
		if c.Before == c.After {
			continue
		}
		before, err := images.Parse(c.Before)
		if err != nil {
			notes = append(notes, "the digest that "+c.Container+" runs is not known, so it cannot be rolled back to")
		} else if _, err := o.Resolver.Digest(ctx, before); errors.Is(err, images.ErrMissing) {
			notes = append(notes, before.String()+" can no longer be pulled, so there is no way back to it")
		}
	}
	return Shipment{Changes: changes, Release: rel}, notes
}

// Back is a rollback that has been chosen, and that is to be carried out on fresh hosts.
type Back struct {
	Service ecsservice.Name
	// Source is the revision to go back to, and Changes pin its images.
	Source  ecstaskdef.Definition
	Changes []Change
	Undoes  string

	RaiseMax, MoveOthers bool
	AllowOutage          []string
	Timeout              time.Duration
}

// ErrNoHosts means that a rollback found no host that runs the service, and so none to replace.
var ErrNoHosts = errors.New("no host runs a task of the service")
