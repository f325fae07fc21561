package lambdarelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/record"
)

func artifactOf(code awslambda.Code) record.Artifact {
	a := record.Artifact{Source: code.Image, Digest: code.Hash(), Object: code.Version}
	if code.Key != "" {
		a.Source = code.String()
	}
	return a
}

// CodeOf returns a version's zip or image, which is zero if it has none.
func CodeOf(v record.Version) awslambda.Code {
	a, _ := v.Artifact("")
	if awslambda.IsDigest(a.Digest) {
		return awslambda.ImageCode(a.Source, a.Digest)
	}
	zip, _ := s3artifact.ParseURL(a.Source) // "" gives no bucket and no key
	zip.Version, zip.SHA256 = a.Object, a.Digest
	return awslambda.Code{Artifact: zip}
}

// versionOf is code with a function's settings. Only an alias gets those from a rollout.
func (p *planner) versionOf(code awslambda.Code, f awslambda.Function) (v record.Version, err error) {
	if code.SHA256 != "" {
		v.Code = []record.Artifact{artifactOf(code)}
	}
	if p.route.Version != "" {
		v.Settings, err = p.settingsOf(f)
	}
	return v, err
}

// serves is the version that callers get.
func (p *planner) serves() (record.Version, error) {
	v, err := p.versionOf(p.served.Code(), p.served)
	v.Revision = p.route.Version
	return v, err
}

func (c clients) settingsOf(f awslambda.Function) (record.Values, error) {
	settings, err := f.Settings()
	if err != nil {
		return nil, err
	}
	return record.Fingerprints(c.function, settings), nil
}

// compare is the one answer to whether callers get some code, with the settings of a version. It leaves $LATEST's
// code out, since another alias may need other code there. With awslambda.ErrSealed it has compared all the rest.
func (p *planner) compare(alias string, code awslambda.Code, settings awslambda.Function) (c rollout.Comparison, _ error) {
	var unreadServed, unreadWanted error
	c.Alias, c.Serving = alias, p.String()
	c.Serves, unreadServed = p.serves()
	c.Wanted, unreadWanted = p.versionOf(code, settings)
	switch unpublished := settings.SettingsThatDiffer(p.served); {
	case p.served.SHA256 != code.SHA256 || len(p.route.Weights) > 0 || p.unpromoted:
		c.Differs = "not every caller gets " + code.String()
	case len(unpublished) > 0:
		c.Differs = "these settings are not published: " + strings.Join(unpublished, ", ")
	}
	return c, cmp.Or(unreadWanted, unreadServed)
}

// comparePublished is compare for a request that an alias has a version of its own, with today's settings.
func (p *planner) comparePublished(code awslambda.Code) (rollout.Comparison, error) {
	c, err := p.compare(p.Alias, code, p.latest)
	if p.route.Version == awslambda.Latest {
		c.Differs = cmp.Or(c.Differs, "the alias follows $LATEST")
	}
	c.InPlace = fmt.Sprintf("%s is at version %s, which has the present code and settings", p.Alias, p.route.Version)
	return c, err
}

// unlessSealed lets code move without a sight of the variables, unless some settings are rejected and these may be those.
func (p *planner) unlessSealed(err error) error {
	rejected := slices.ContainsFunc(p.record.Rejections, func(r record.Rejection) bool { return r.Change.Settings != nil })
	if errors.Is(err, awslambda.ErrSealed) && !rejected {
		return nil
	}
	return err
}

// Report implements rollout.Work.
func (w *work) Report(result *record.Result) {
	result.Alias, result.Label, result.Encryption = w.Alias, w.Label, w.Encryption
	if w.rollback {
		result.Direction = record.Rollback
	}
	if w.Pointer != nil && result.Served {
		result.Pointers = record.Values{"": w.Pointer.Name}
	}
	// Only the steps know where the earlier zip is kept, and which versions were published.
	if before := w.Before.Code; before.SHA256 != "" && cmp.Or(CodeOf(result.From).SHA256, before.SHA256) == before.SHA256 {
		result.From = result.From.With(artifactOf(before))
		result.From.Revision = w.Before.Version
	}
	result.To = result.To.With(artifactOf(w.After.Code))
	if w.Alias != "" {
		result.To.Revision = w.After.Version
	}
}

// Settings implements rollout.Revisioned.
func (w *work) Settings(ctx context.Context, version string) (record.Values, error) {
	f, err := w.lambda.Get(ctx, version)
	var settings record.Values
	if err == nil {
		settings, err = w.settingsOf(f)
	}
	if errors.Is(err, awslambda.ErrUnknown) || errors.Is(err, awslambda.ErrSealed) {
		return nil, nil
	}
	return settings, err
}
