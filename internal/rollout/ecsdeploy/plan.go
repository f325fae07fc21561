package ecsdeploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/images"
	"rollcall/internal/cloud/ssmparam"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/usage"
)

var applyWarning = fmt.Sprintf("Terraform does not know that revision, so its next apply would undo this; %s avoids that", usage.Parameter)

// Options is what both requests are given.
type Options struct {
	// Service takes names or ARNs.
	Service ecsservice.Name
	// Parameters name the image pointers, each as [CONTAINER=]NAME.
	Parameters []string
	// Timeout bounds each wait. Zero means rollout.DefaultTimeout.
	Timeout time.Duration
}

// check resolves the options in place, and returns the names that may be ARNs.
func (o *Options) check() (names []cloud.Name, err error) {
	names = o.Service.Written()
	for _, parameter := range o.Parameters {
		if _, err := ssmparam.Name(ecssteps.Assigned(parameter)); err != nil {
			return nil, err
		}
		names = append(names, cloud.Parameter.Named(usage.Parameter, ecssteps.Assigned(parameter)))
	}
	if o.Service, err = o.Service.Resolve(); err != nil {
		return nil, err
	}
	o.Timeout, err = rollout.CheckTimeout(o.Timeout)
	return names, err
}

// planner is what both commands' plans share.
type planner struct {
	Options
	session  *rollout.Session
	ssm      *ssmparam.Client
	deployer *ecssteps.Deployer
	resolver *images.Resolver

	service ecsservice.Service
	blue    ecstaskdef.Definition
	running []ecsservice.Container
	history history
}

func newPlanner(s *rollout.Session, o Options) planner {
	return planner{Options: o, session: s, deployer: ecssteps.New(s.AWS(), o.Service), ssm: ssmparam.New(s.AWS())}
}

func (p *planner) identify(ctx context.Context, kind string, arguments ...string) (rollout.Intent, error) {
	intent := rollout.Intent{
		Kind: kind, Target: p.Service.String(), Resources: []rollout.Resource{rollout.Service(p.Service.Cluster, p.Service.Service)},
	}
	for _, parameter := range slices.Sorted(slices.Values(p.Parameters)) {
		name, err := ssmparam.Name(ecssteps.Assigned(parameter))
		if err != nil {
			return intent, err
		}
		intent.Resources = append(intent.Resources, rollout.Parameter(name))
		arguments = append(arguments, usage.Parameter.String(), parameter)
	}
	intent.Arguments = strings.Join(strings.Fields(strings.Join(arguments, " ")), " ")
	_, err := p.deployer.Service.Get(ctx)
	return intent, err
}

// observe reads the service, what it runs, and its history.
func (p *planner) observe(ctx context.Context) (err error) {
	p.resolver = images.NewResolver(p.deployer.AWS)
	if p.service, err = p.deployer.Service.Get(ctx); err != nil {
		return err
	}
	if err := ecssteps.Deployable(p.service); err != nil {
		return err
	}
	if p.service.Deploying() {
		return fmt.Errorf("%s cannot be deployed now: %s", p.Service, p.service.Unsteady())
	}
	if p.blue, err = p.deployer.Definitions.Get(ctx, p.service.Primary().Definition); err != nil {
		return err
	}
	tasks, err := p.deployer.Cluster.OfService(ctx, p.Service.Service, false)
	if err != nil {
		return err
	}
	p.running = p.service.Containers(tasks)
	// With no task to ask, a digest in the revision is still what would run.
	for _, image := range p.blue.Images() {
		if digest := digestOf(image.Reference); digest != "" && len(find(p.running, image.Container).Running) == 0 {
			p.running = slices.Insert(p.running, 0, ecsservice.Container{Name: image.Container, Running: []string{digest}})
		}
	}
	p.history, err = readHistory(ctx, p.session.History(), p.Service.String())
	return err
}

func imageOf(all []ecstaskdef.Image, container string) string {
	if i := slices.IndexFunc(all, func(image ecstaskdef.Image) bool { return image.Container == container }); i >= 0 {
		return all[i].Reference
	}
	return ""
}

// present returns what a container runs now, pinned, or "" if that is not known.
func (p *planner) present(container string) string {
	ref, err := images.Parse(imageOf(p.blue.Images(), container))
	if running := find(p.running, container).Running; err == nil && len(running) > 0 {
		return ref.Pinned(running[0]).String()
	}
	return ""
}

// point attaches a pointer to a change. It will not write over anything but an image.
func (p *planner) point(ctx context.Context, c *change, parameter string) error {
	name, err := ssmparam.Name(parameter)
	if err != nil {
		return err
	}
	found, err := p.ssm.Get(ctx, name)
	if err != nil {
		return err
	}
	if _, err := images.Parse(strings.TrimSpace(found.Value)); found.Version > 0 && err != nil {
		return fmt.Errorf("parameter %s does not hold an image, and is left alone: %w", name, err)
	}
	c.Pointer = &rollout.Pointer{Name: name, Old: cmp.Or(found.Value, imageOf(p.blue.Images(), c.Container)), New: c.After}
	return nil
}

// assemble plans the shipping of source with the changes' images.
func (p *planner) assemble(ctx context.Context, source ecstaskdef.Definition, changes []change) (rollout.Plan, error) {
	w := &work{Service: p.Service, Changes: changes, Definition: source.ARN, session: p.session, deployer: p.deployer}
	plan := rollout.Plan{Work: w}
	var err error
	if w.Release, plan.Notes, err = p.deployer.Prepare(ctx, p.service, p.Timeout); err != nil {
		return plan, err
	}
	var (
		edit     ecstaskdef.Edit
		from, to []string
	)
	for _, c := range changes {
		if !c.Floats {
			edit.Images = append(edit.Images, ecstaskdef.Image{Container: c.Container, Reference: c.After})
		}
		if c.Before != "" {
			w.Release.Pins = append(w.Release.Pins, ecstaskdef.Image{Container: c.Container, Reference: c.Before})
		}
		if c.Pointer != nil {
			plan.Resources = append(plan.Resources, rollout.Parameter(c.Pointer.Name))
		}
		from, to = append(from, c.Container+" "+cmp.Or(images.Short(digestOf(c.Before)),
			"unknown")), append(to, c.Container+" "+images.Short(digestOf(c.After)))
		plan.Notes = append(plan.Notes, p.wayBack(ctx, c)...)
	}
	plan.From = fmt.Sprintf("%s (%s)", p.blue.Name(), strings.Join(from, ", "))
	plan.To = fmt.Sprintf("%s (%s)", source.Name(), strings.Join(to, ", "))

	draft, err := source.Edited(edit)
	if err != nil {
		return plan, err
	}
	latest, err := p.deployer.Definitions.Latest(ctx, aws.ToString(source.Family))
	if !draft.Matches(source) || !source.Active() || w.pointed() && latest != source.Revision {
		w.Copy, plan.To = &ecssteps.Copy{Source: source.ARN, Edit: edit}, "a copy of "+plan.To
	}
	switch {
	case w.Copy != nil && latest > max(source.Revision, p.blue.Revision):
		plan.Notes = append(plan.Notes, fmt.Sprintf("%s:%d is newer than the revision being copied, and the copy will bury it",
			aws.ToString(source.Family), latest))
	case w.Copy == nil && slices.ContainsFunc(changes, func(c change) bool { return c.Floats }):
		plan.Notes = append(plan.Notes,
			"no revision is registered, so once this has ended the only way back is a pinned one, which Terraform would revert")
	}
	if !w.pointed() && (w.Copy != nil || source.ARN != p.blue.ARN) {
		plan.Notes = append(plan.Notes, "this moves the service off "+cloud.LastPart(p.blue.ARN)+" to another revision. "+applyWarning)
	}
	return plan, err
}

// wayBack warns if an undo or a rollback would have nothing to go to.
func (p *planner) wayBack(ctx context.Context, c change) []string {
	before, err := images.Parse(c.Before)
	if err != nil {
		return []string{"the digest that " + c.Container + " runs is not known, so it cannot be rolled back to"}
	}
	if c.Before == c.After {
		return nil
	}
	if _, err := p.resolver.Digest(ctx, before); errors.Is(err, images.ErrMissing) {
		return []string{before.String() + " can no longer be pulled, so there is no way back to it"}
	}
	return nil
}
