package ecsdeploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/cloud/ecstaskdef"
	"rollcall/internal/cloud/ssmparam"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

var applyWarning = fmt.Sprintf("Terraform does not know that revision, so its next apply would undo this; "+
	"%s avoids that, as does rollcall's provider", usage.Parameter)

// Options is what both requests are given.
type Options struct {
	// Service takes names or ARNs.
	Service ecsservice.Name
	// Parameters name the image pointers, each as [CONTAINER=]NAME.
	Parameters []string
	// Timeout bounds each wait. Zero means rollout.DefaultTimeout.
	Timeout time.Duration
	// NoLogs keeps containers' logs from being shown.
	NoLogs bool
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
	name       ecsservice.Name
	parameters []string
	timeout    time.Duration
	deployer   *ecssteps.Deployer
	*ecssteps.Observed
}

func newPlanner(s *rollout.Session, o Options) planner {
	return planner{name: o.Service, parameters: o.Parameters, timeout: o.Timeout, deployer: ecssteps.New(s, o.Service)}
}

func (p *planner) identify(ctx context.Context, kind string, arguments ...string) (journal.Intent, error) {
	intent := journal.Intent{Kind: kind, Resources: []journal.Resource{journal.Service(p.name.Cluster, p.name.Service)}}
	for _, parameter := range slices.Sorted(slices.Values(p.parameters)) {
		name, err := ssmparam.Name(ecssteps.Assigned(parameter))
		if err != nil {
			return intent, err
		}
		intent.Resources = append(intent.Resources, journal.Parameter(name))
		arguments = append(arguments, usage.Parameter.String(), parameter)
	}
	intent.Arguments = strings.Join(strings.Fields(strings.Join(arguments, " ")), " ")
	_, err := p.deployer.Service.Get(ctx)
	return intent, err
}

// point attaches a container's pointer, if it has one, and reports whether that is stale.
func (p *planner) point(ctx context.Context, c *ecssteps.Change, given string) (stale bool, _ error) {
	name, err := p.Parameter(ctx, c.Container, given)
	if name == "" || err != nil {
		return false, err
	}
	agrees, err := p.Point(ctx, c, name)
	return !agrees, err
}

// assemble plans the shipping of source with the changes' images.
func (p *planner) assemble(
	ctx context.Context, rel ecssteps.Release, source ecstaskdef.Definition, changes []ecssteps.Change,
) (*work, rollout.Plan, error) {
	w := &work{Service: p.name, Definition: source.ARN, deployer: p.deployer}
	plan := rollout.Plan{Work: w}
	w.Shipment, plan.Notes = p.Ship(ctx, rel, changes)
	from, to := w.Digests()
	plan.From, plan.To, plan.Resources = p.Blue.Name()+" ("+from+")", source.Name()+" ("+to+")", w.Parameters()
	if theirs := rel.UnderWay(p.Service); theirs != "" {
		plan.Notes = append(plan.Notes, theirs+", and this one takes its place")
	}

	edit := ecstaskdef.Edit{Images: ecssteps.Pins(changes)}
	draft, err := source.Edited(edit)
	if err != nil {
		return w, plan, err
	}
	latest, err := p.deployer.Definitions.Latest(ctx, aws.ToString(source.Family))
	// Terraform compares a pointer with the newest revision. And a schedule must not go on running a copy that has been left.
	_, newestIsCopy := p.Record.Copies.Below(source.WithRevision(latest))
	mustBeNewest := w.pointed() || (newestIsCopy && edit.Images != nil && source.ARN != p.Blue.ARN)
	if !draft.Matches(source) || !source.Active() || (mustBeNewest && latest != source.Revision) {
		w.Copy, plan.To = &ecssteps.Copy{Source: source.ARN, Edit: edit}, "a copy of "+plan.To
	}
	switch {
	case p.deployer.Session.Declared() || p.Record.Last.Declared: // the provider keeps the service, so no apply will undo this
		return w, plan, err
	case w.Copy != nil && !newestIsCopy && latest > max(source.Revision, p.Blue.Revision):
		plan.Notes = append(plan.Notes, fmt.Sprintf("%s:%d is newer than the revision being copied, and the copy will bury it",
			aws.ToString(source.Family), latest))
	case w.Copy == nil && len(edit.Images) < len(changes):
		plan.Notes = append(plan.Notes,
			"no revision is registered, so once this has ended the only way back is a pinned one, which Terraform would revert")
	}
	if !w.pointed() && (w.Copy != nil || source.ARN != p.Blue.ARN) {
		plan.Notes = append(plan.Notes, "this moves the service off "+p.Blue.Name()+" to another revision. "+applyWarning)
	}
	return w, plan, err
}
