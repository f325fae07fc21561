package rolloutsim

import (
	"maps"
	"reflect"
	"slices"

	"rollcall/internal/demo/sample"
	"rollcall/internal/tests/terraformtest"
)

// artifact is a rollcall_lambda_artifact, on which a release depends.
type artifact struct {
	resource *terraformtest.Resource
	// applied and code are the arguments and the zip of its last apply that succeeded.
	applied terraformtest.Block
	code    string
}

// artifactPlan is its part of a saved plan.
type artifactPlan struct {
	*terraformtest.Plan
	of        *declaredAlias
	arguments terraformtest.Block
	// planned is the code that the configuration asked for, and inFolder what the source held.
	planned, inFolder string
	// builtByApply says that the source was unknown.
	builtByApply, refreshed bool
	// blind says that it was denied a call.
	blind bool
}

func (a *declaredAlias) planArtifact(p *terraformtest.Process, unknown bool, flags []terraformtest.Flag) *artifactPlan {
	pl := &artifactPlan{
		of: a, planned: a.code, inFolder: a.inFolder, arguments: terraformtest.Block{"bucket": sample.Bucket, "function": sample.Function},
		builtByApply: unknown && !a.usesLabels, refreshed: !slices.Contains(flags, terraformtest.NoRefresh),
	}
	if a.usesLabels {
		pl.arguments["label"] = a.builds[a.code].label
	}
	if !a.omitsSource {
		pl.arguments["source"] = a.folder
	}
	a.artifact.resource.Config = maps.Clone(pl.arguments)
	if pl.builtByApply {
		a.artifact.resource.Config["source"] = terraformtest.Later(a.folder)
	}
	pl.Plan = p.Plan(a.artifact.resource, flags...)
	return pl
}

// code is the zip that the apply is for.
func (pl *artifactPlan) code() string {
	if pl.builtByApply {
		return pl.of.inFolder
	}
	return pl.planned
}

// judgeArtifactPlan reports whether Terraform goes on to plan the release.
func (s *story) judgeArtifactPlan(pl *artifactPlan, denied bool) bool {
	stored := pl.of.artifact
	key, known := pl.Attribute("key")
	unedited := reflect.DeepEqual(stored.applied, pl.arguments) && stored.code == pl.planned && !pl.builtByApply
	sure := pl.refreshed && !denied && s.unfinished() == nil
	switch {
	case pl.Failed() && denied && !stored.resource.Exists():
	case pl.Failed():
		s.violate("ship rule 6: the artifact's plan fails: %.400s", pl.Result)
	case known && key != keyOf(pl.planned):
		s.violate("ship rule 6: the plan shows the key %s, and it asks for %s", key, keyOf(pl.planned))
	case unedited && sure && !pl.NoChanges:
		s.violate("ship rule 6: the zip is stored, and the artifact's plan is not empty")
	}
	pl.blind = denied
	return !pl.Failed()
}

// applyArtifact reports whether Terraform goes on to apply the release.
func (s *story) applyArtifact(l *lane, p *process, provider *terraformtest.Process, pl *artifactPlan) bool {
	a, open := pl.of, s.unfinished()
	result := provider.Apply(pl.Plan)
	s.note("the artifact says: %.600s", result)
	s.follow(p, request{lane: l, storesZip: true, byTerraform: true})
	sourceChanged := pl.inFolder != a.inFolder && !pl.builtByApply && pl.arguments["source"] != nil
	sourceUsed := pl.inFolder == pl.planned
	switch key := a.artifact.resource.Attribute("key"); {
	case result.Failed() && (p.faulted || pl.blind || sourceChanged || open != nil):
	case result.Failed():
		s.violate("ship rule 6: the artifact's apply fails: %.400s", result)
	case sourceChanged && sourceUsed && !pl.NoChanges:
		s.violate("ship rule 6: the source has changed since the plan, and the apply succeeds")
	case key != keyOf(pl.code()):
		s.violate("ship rule 6: the artifact has the key %s, and it asks for %s", key, keyOf(pl.code()))
	default:
		a.artifact.applied, a.artifact.code = pl.arguments, pl.code()
		a.labelled[pl.code()] = a.usesLabels
	}
	return !result.Failed() && s.violations == nil
}
