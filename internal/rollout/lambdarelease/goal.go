package lambdarelease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/usage"
)

// Served is a rollout.Goal that an alias serves a stored zip, with the function's present settings.
type Served struct {
	Options
	// Code needs only its bucket and key. If it is zero, Compare takes the zip of the last release.
	Code s3artifact.Artifact

	// Version is the alias's, as Compare last found it, and Previous the one before its last rollout.
	Version, Previous string
}

// Names implements rollout.Goal.
func (g *Served) Names() ([]cloud.Name, error) {
	c, err := serve{g.Options, g.Code}.Check()
	return c.Names, err
}

// Target implements rollout.Goal.
func (g *Served) Target() string {
	function, _ := awslambda.Name(g.Function)
	return function
}

// Compare implements rollout.Goal.
func (g *Served) Compare(ctx context.Context, s *rollout.Session) (c rollout.Comparison, _ error) {
	api := newClients(s, g.Target())
	now, err := api.read(ctx, g.Alias, "", true)
	if err == nil && now.latest.SHA256 == "" {
		err = fmt.Errorf("the function %s %w", api.function, awslambda.ErrUnknown)
	}
	if err != nil {
		return c, err
	}
	h, err := api.readHistory(ctx)
	if err != nil {
		return c, err
	}
	g.Version, g.Previous = now.route.Version, ""
	if i := slices.IndexFunc(h.served, func(p past) bool { return p.Work.Alias == g.Alias && p.Work.has(alias) }); i >= 0 {
		g.Previous = h.served[i].Work.Before.Version
		if g.Code.Key == "" {
			g.Code = s3artifact.Artifact{Bucket: h.served[i].Work.After.Code.Bucket, Key: h.served[i].Work.After.Code.Key}
		}
	}
	c.Serves, c.Unsettled = now.String(), now.latest.Busy
	if g.Code.Key == "" {
		return c, nil
	}
	zip, err := api.s3.Inspect(ctx, g.Code)
	if err != nil && !errors.Is(err, s3artifact.ErrMissing) {
		return c, err
	}
	c.Version, c.Differs, c.Bad = zip.SHA256, now.lacks(zip), h.against(zip.SHA256, now)
	var requests []rollout.Request
	if c.Differs != "" {
		requests = append(requests, serve{g.Options, g.Code})
	}
	c.Requests = func(t rollout.Terms) []rollout.Request {
		if t.Withhold {
			return nil
		}
		return requests
	}
	return c, nil
}

// lacks says what keeps callers from having a zip with today's settings, or returns "".
func (s standing) lacks(zip s3artifact.Artifact) string {
	s.latest.Busy = "" // that passes
	switch settings := s.latest.SettingsThatDiffer(s.served); {
	case !s.runs(zip):
		return "not every caller gets " + zip.String()
	case s.route.Version == awslambda.Latest:
		return "the alias follows $LATEST"
	case len(settings) > 0:
		return "these settings are not published: " + strings.Join(settings, ", ")
	}
	return ""
}

// against says why a zip, or today's settings, should not be shipped unasked.
func (h history) against(sha256 string, now standing) string {
	if why := h.whyBad(sha256); why != "" && now.served.SHA256 != sha256 {
		return "the code " + s3artifact.Short(sha256) + " " + why
	}
	if len(h.served) > 0 && h.served[0].Kind == RollbackKind {
		return "rollout " + h.served[0].ID + " has rolled the function back"
	}
	return ""
}

// serve is the request that releases a stored zip, or only publishes if $LATEST has that already.
type serve struct {
	Options
	code s3artifact.Artifact
}

// Check implements rollout.Request.
func (r serve) Check() (rollout.Checked, error) {
	if err := usage.Require(usage.Alias.Is(r.Alias)); err != nil {
		return rollout.Checked{}, err
	}
	if r.code.Key != "" && !s3artifact.IsBucket(r.code.Bucket) {
		return rollout.Checked{}, usage.Errorf("%s %q is not a bucket's name", usage.Bucket, r.code.Bucket)
	}
	return r.check(func(shared planner) rollout.Planner { return &servePlanner{shared, r.code} })
}

type servePlanner struct {
	planner
	code s3artifact.Artifact
}

// Identify implements rollout.Planner.
func (q *servePlanner) Identify(context.Context) (journal.Intent, error) {
	return q.intent(ReleaseKind, argument{usage.Source, q.code.String()}), nil
}

// Plan implements rollout.Planner. It keeps a pointer only if earlier rollouts have.
func (q *servePlanner) Plan(ctx context.Context) (_ rollout.Plan, err error) {
	if q.history, err = q.readHistory(ctx); err != nil {
		return rollout.Plan{}, err
	}
	if err := q.observe(ctx, q.Alias, q.history.lastParameter()); err != nil {
		return rollout.Plan{}, err
	}
	zip, err := q.s3.Inspect(ctx, q.code)
	if err != nil || q.lacks(zip) == "" {
		return rollout.Plan{Unneeded: q.code.String() + " is already released"}, err
	}
	parameter := ""
	if q.pointer != "" {
		parameter = q.history.lastParameter()
	}
	w, err := q.begin(ctx, release{Code: zip}, q.Alias, parameter, zip.Bucket)
	if err != nil {
		return rollout.Plan{}, err
	}
	w.add(len(w.Unsaved) > 0, adopt)
	if q.latest.SHA256 == zip.SHA256 && q.latest.Failure == "" {
		q.republish(w)
	} else {
		q.ship(w)
	}
	w.add(parameter != "" && !q.pointsAt(zip), point)
	return q.plan(w), nil
}
