package ecsreplace

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
	"rollcall/internal/usage"
)

// Request asks for a service to be moved onto fresh hosts.
type Request struct {
	// Service takes names or ARNs.
	Service ecsservice.Name
	ecssteps.Revision
	// IfNeeded waits for the service to settle, and does nothing if the revision
	// already runs on hosts of the current launch template version.
	IfNeeded bool
	// RaiseMax allows the group's maximum to be raised during the rollout.
	RaiseMax bool
	// MoveOthers allows old hosts that also run other tasks.
	MoveOthers bool
	// AllowOutage names those of their services that may be down while they move.
	AllowOutage []string
	// TemplateVersion, if it is a number, is the launch template's version that the group must launch.
	TemplateVersion string
	// BatchSize, unless it is 0, is how many hosts move at a time.
	BatchSize int
	// InPlace, if it is set, ships a new revision where a replacement could not: to a service with no tasks
	// that serve, and before the hosts move in batches.
	InPlace func(context.Context, *ecssteps.Observed, ecssteps.Difference, record.Decision, time.Duration) (rollout.Plan, error)
	// Timeout bounds each wait. Zero means rollout.DefaultTimeout.
	Timeout time.Duration
	// NoLogs keeps containers' logs from being shown.
	NoLogs bool
}

// Check implements rollout.Request.
func (r Request) Check() (c rollout.Checked, err error) {
	c.Names = r.Service.Written()
	if r.Service, err = r.Service.Resolve(); err != nil {
		return c, err
	}
	if r.Timeout, err = rollout.CheckTimeout(r.Timeout); err != nil {
		return c, err
	}
	if r.BatchSize < 0 {
		return c, usage.Errorf("%s must be 1 or more", usage.BatchSize)
	}
	definition, err := r.Revision.Check()
	c.Target, c.Names, c.Timeout = r.Service.String(), append(c.Names, definition), r.Timeout
	c.NoLogs = r.NoLogs
	c.Planner = func(s *rollout.Session) rollout.Planner {
		return &planner{Request: r, clients: newClients(s, r.Service)}
	}
	return c, err
}

type planner struct {
	Request
	clients
	// back is set for a rollback.
	back *ecssteps.Back
}

// Rollback takes a release back the way that it came, onto fresh hosts.
func Rollback(ctx context.Context, s *rollout.Session, back ecssteps.Back) (rollout.Comparison, error) {
	r := Request{
		Service: back.Service, IfNeeded: true, Timeout: back.Timeout,
		RaiseMax: back.RaiseMax, MoveOthers: back.MoveOthers, AllowOutage: back.AllowOutage,
	}
	return (&planner{r, newClients(s, r.Service), &back}).Compare(ctx)
}

// Identify implements rollout.Planner.
func (q *planner) Identify(ctx context.Context) (journal.Intent, error) {
	intent := journal.Intent{
		Kind: ecssteps.ReplaceKind, Arguments: q.Arguments(),
		Resources: []journal.Resource{journal.Service(q.Service.Cluster, q.Service.Service)},
	}
	if q.BatchSize > 0 {
		intent.Arguments = strings.TrimSpace(fmt.Sprint(intent.Arguments, " ", usage.BatchSize, " ", q.BatchSize))
	}
	service, err := q.deployer.Service.Get(ctx)
	if err == nil {
		err = refuseService(service)
	}
	if err != nil {
		return intent, err
	}
	_, groups, err := q.locate(ctx, service.Serving())
	for _, name := range groups {
		if name != "" {
			intent.Resources = append(intent.Resources, journal.ScalingGroup(name))
		}
	}
	return intent, err
}

// Amend implements rollout.Amending.
func (q *planner) Amend(w rollout.Work) { q.PreDeploy.Within(q.Timeout).Amend(w) }

// Accepts implements rollout.Exacting.
func (q *planner) Accepts(w rollout.Work) bool { return q.PreDeploy.Accepts(w) }

// Compare implements rollout.Planner.
func (q *planner) Compare(ctx context.Context) (rollout.Comparison, error) {
	session := q.deployer.Session
	ifNeeded := q.IfNeeded || session.Shipped()
	s, err := q.survey(ctx)
	switch {
	case ifNeeded && !session.Declared() && cloud.Transient(err):
		return rollout.Comparison{Unsettled: cloud.Explain(err)}, nil
	case err != nil:
		return rollout.Comparison{}, err
	case s.back && len(s.old) == 0:
		return rollout.Comparison{}, ecssteps.ErrNoHosts
	}
	c := s.compared.Comparison
	c.Force, c.Unsettled = !ifNeeded, s.unsettled()
	if c.Unsettled != "" && !ifNeeded {
		return c, fmt.Errorf("%s cannot be replaced now: %s; wait for it to settle, as %s does", q.Service, c.Unsettled, usage.IfNeeded)
	}
	if s.Service.Deploying() && !s.back {
		c.Stuck = s.Stuck(ctx)
	}
	c.InPlace = fmt.Sprintf("%s already runs %s on hosts of the current launch template", q.Service, s.requested.Name())
	c.Plan = func(ctx context.Context, d record.Decision) (rollout.Plan, error) { return q.plan(ctx, s, d.Direction) }

	inPlace := func(ctx context.Context, d record.Decision) (rollout.Plan, error) {
		return q.InPlace(ctx, s.Observed, s.compared, d, q.Timeout)
	}
	idle := s.Service.DesiredCount == 0
	switch {
	case q.InPlace != nil && (idle || s.neverServed):
		c.Unsettled, c.Stuck, c.Plan = "", "", inPlace
	case q.InPlace != nil && q.BatchSize > 0 && !s.same:
		c.Plan = func(ctx context.Context, d record.Decision) (rollout.Plan, error) {
			plan, err := inPlace(ctx, d)
			plan.Partial = true
			return plan, err
		}
	case idle && ifNeeded:
		c.Differs, c.InPlace = "", q.Service.String()+" has no tasks to move"
	case len(s.old) > 0:
		return c, q.compareHosts(s, &c)
	}
	return c, nil
}

// compareHosts adds the hosts to a comparison.
func (q *planner) compareHosts(s *survey, c *rollout.Comparison) error {
	c.Serves.Hosts, c.Wanted.Hosts = s.hosts()
	if q.awaitsTemplate(s) {
		c.Wanted.Hosts = record.Values{templateKey: s.group.Template.ID + " version " + q.TemplateVersion}
	}
	switch {
	case c.Differs != "":
	case !s.upToDate():
		c.Differs = "a host is not what " + s.group.Name + " would launch now"
	case q.awaitsTemplate(s):
		c.Differs = "the hosts are not of version " + q.TemplateVersion + " of the launch template"
	case s.unresolved != nil && !c.Force && !s.back:
		return fmt.Errorf("%w; allow that", s.unresolved)
	}
	return nil
}

func (q *planner) awaitsTemplate(s *survey) bool {
	_, notANumber := strconv.Atoi(q.TemplateVersion)
	return notANumber == nil && s.launch.Version != q.TemplateVersion
}

func (q *planner) plan(ctx context.Context, s *survey, to record.Direction) (rollout.Plan, error) {
	if q.awaitsTemplate(s) {
		return rollout.Plan{}, fmt.Errorf("%s launches version %s of its template, and not %s: "+
			"take the version from the group, which is then updated first", s.group.Name, s.launch.Version, q.TemplateVersion)
	}
	if err := q.surveyCapacity(ctx, s); err != nil {
		return rollout.Plan{}, err
	}
	if err := s.refuse(q.Request); err != nil {
		return rollout.Plan{}, err
	}
	rel, notes, err := q.deployer.Prepare(ctx, s.Service, q.Timeout)
	if err != nil {
		return rollout.Plan{}, err
	}
	if theirs := rel.UnderWay(s.Service); theirs != "" {
		return rollout.Plan{}, fmt.Errorf("%s cannot be replaced now: %s; wait for it to end", q.Service, theirs)
	}
	w := s.work(q.Request).connect(q.clients)
	w.Release = rel
	summary := s.summary(w, s.atOnce(q.Request))
	if w.Green != nil {
		var warnings []string
		w.Shipment, warnings = s.Ship(ctx, rel, s.changes)
		notes = append(notes, warnings...)
		before, after := w.Digests()
		summary.From, summary.To = summary.From+", "+before, summary.To+", "+after
	}
	summary.Notes = append(summary.Notes, notes...)
	if err := q.planAroundGreen(ctx, s, w, &summary, to); err != nil {
		return rollout.Plan{}, err
	}
	if q.back != nil {
		w.Rollback, w.Undoes = true, q.back.Undoes
	}
	plan := rollout.Plan{Summary: summary, Resources: append(w.Parameters(), journal.ScalingGroup(w.Group)), Work: w, Growth: w.growth()}
	if size := s.atOnce(q.Request); size < len(s.old) {
		plan.Work = s.inBatches(w, size)
	}
	return plan, nil
}

// planAroundGreen adds the pre-deploy task, and what keeps schedules off green.
func (q *planner) planAroundGreen(ctx context.Context, s *survey, w *work, summary *journal.Summary, to record.Direction) error {
	if w.Green == nil {
		if q.PreDeploy.Command != "" {
			summary.Notes = append(summary.Notes, "the revision stays as it is, so no pre-deploy task runs")
		}
		return nil
	}
	if !s.back {
		if err := s.PlanPreDeploy(&w.Shipment, summary, s.compared, to, q.Timeout); err != nil {
			return err
		}
	}
	return s.PlanFamily(ctx, &w.Shipment, s.requested, w.Green, to)
}
