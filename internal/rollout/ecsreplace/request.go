package ecsreplace

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/pace"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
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
	// TemplateVersion, if it is a number, is the launch template's version that the group must launch.
	TemplateVersion string
	// BatchSize, unless it is 0, is how many hosts move at a time.
	BatchSize int
	// Timeout bounds each wait. Zero means rollout.DefaultTimeout.
	Timeout time.Duration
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
	c.Names = append(c.Names, definition)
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

// PlanRollback plans to take a release back the way that it came, onto fresh hosts.
func PlanRollback(ctx context.Context, s *rollout.Session, back ecssteps.Back) (rollout.Plan, error) {
	r := Request{Service: back.Service, RaiseMax: back.RaiseMax, MoveOthers: back.MoveOthers, Timeout: back.Timeout}
	return (&planner{r, newClients(s, r.Service), &back}).plan(ctx, true)
}

// Identify implements rollout.Planner.
func (q *planner) Identify(ctx context.Context) (journal.Intent, error) {
	intent := journal.Intent{
		Kind: ecssteps.ReplaceKind, Target: q.Service.String(), Arguments: q.Arguments(),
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

// Plan implements rollout.Planner.
func (q *planner) Plan(ctx context.Context) (rollout.Plan, error) { return q.plan(ctx, q.IfNeeded) }

// Replan implements rollout.Replanner. The hosts have just been replaced, so only a newer revision or template calls for more.
func (q *planner) Replan(ctx context.Context) (rollout.Plan, error) { return q.plan(ctx, true) }

func (q *planner) plan(ctx context.Context, ifNeeded bool) (rollout.Plan, error) {
	deadline, session := time.Now().Add(q.Timeout), q.deployer.Session
	for {
		s, err := q.survey(ctx)
		var unsettled string
		switch {
		case err == nil && s.back && len(s.old) == 0:
			return rollout.Plan{}, ecssteps.ErrNoHosts
		case err == nil:
			if unsettled = s.unsettled(); unsettled == "" {
				return q.decide(ctx, s, ifNeeded)
			}
		case ifNeeded && cloud.Transient(err):
			unsettled = cloud.Explain(err)
		default:
			return rollout.Plan{}, err
		}
		if !ifNeeded {
			return rollout.Plan{}, fmt.Errorf("%s cannot be replaced now: %s; wait for it to settle, as %s does",
				q.Service, unsettled, usage.IfNeeded)
		}
		if time.Now().After(deadline) {
			return rollout.Plan{}, fmt.Errorf("%s did not settle in %s: %s", q.Service, q.Timeout, unsettled)
		}
		session.ShowWaiting("waiting for " + q.Service.String() + " to settle: " + unsettled)
		if err := pace.Sleep(ctx, session.Poll()); err != nil {
			return rollout.Plan{}, err
		}
	}
}

func (q *planner) decide(ctx context.Context, s *survey, ifNeeded bool) (rollout.Plan, error) {
	_, notANumber := strconv.Atoi(q.TemplateVersion)
	switch {
	case ifNeeded && s.Service.DesiredCount == 0:
		return rollout.Plan{Unneeded: q.Service.String() + " has no tasks to move"}, nil
	case notANumber == nil && s.launch.Version != q.TemplateVersion:
		return rollout.Plan{}, fmt.Errorf("%s launches version %s of its template, and not %s: "+
			"take the version from the group, which is then updated first", s.group.Name, s.launch.Version, q.TemplateVersion)
	case ifNeeded && s.same && s.upToDate() && s.unresolved != nil:
		return rollout.Plan{}, fmt.Errorf("%w; allow that, or run this without %s", s.unresolved, usage.IfNeeded)
	case ifNeeded && s.same && s.upToDate():
		return rollout.Plan{
			Unneeded: fmt.Sprintf("%s already runs %s on hosts of the current launch template", q.Service, s.requested.Name()),
		}, nil
	case q.IfNeeded && !q.Judged:
		if err := s.refuseRolledBack(); err != nil {
			return rollout.Plan{}, err
		}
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
	w := s.work(q.Request)
	w.clients, w.Release = q.clients, rel
	summary := s.summary(w, s.atOnce(q.Request))
	if w.Green != nil {
		var warnings []string
		w.Shipment, warnings = s.Ship(ctx, rel, s.changes)
		notes = append(notes, warnings...)
		from, to := w.Digests()
		summary.From, summary.To = summary.From+", "+from, summary.To+", "+to
	}
	summary.Notes = slices.Concat(summary.Notes, s.notes, notes)
	if q.back != nil {
		w.Rollback, w.Undoes = true, q.back.Undoes
	}
	plan := rollout.Plan{Summary: summary, Resources: append(w.Parameters(), journal.ScalingGroup(w.Group)), Work: w, Growth: w.growth()}
	if size := s.atOnce(q.Request); size < len(s.old) {
		plan.Work = s.inBatches(w, size)
	}
	return plan, nil
}
