package rolloutsim

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/rollout/lambdarelease/bundle"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/tests/rolloutsim/model"
	"rollcall/internal/tests/terraformtest"
)

// declaredFunction is the sample's thumbs. Its aliases share its builds, its labels and the settings of $LATEST.
type declaredFunction struct {
	*story
	thumbs *lambda.Function
	// builds has each zip by its hash, and labelled those whose label an apply has stored.
	builds             map[string]build
	labelled           map[string]bool
	usesLabels, shifts bool
}

// build is a folder of one file.
type build struct{ file, label string }

// declaredAlias is one alias, under a rollcall_lambda_artifact and a rollcall_lambda_release of its own.
type declaredAlias struct {
	*declaredFunction
	alias    string
	artifact artifact
	// code is what the configuration asks for, and inFolder what the source holds. They differ only if a label selects.
	code, inFolder string
	folder         string
	omitsSource    bool
}

func declareFunction(s *story) (lanes []*lane) {
	f := &declaredFunction{
		story: s, thumbs: sample.AddThumbs(s.Sandbox), builds: map[string]build{}, labelled: map[string]bool{},
		usesLabels: s.chance(50), shifts: s.chance(30),
	}
	s.Lambda.Switches = lambda.Switches{SameBytesSameVersion: s.chance(50), VersionsStartPending: s.chance(50)}
	for _, alias := range pick(s, []string{sample.Alias}, []string{sample.Alias, "staging"}) {
		f.thumbs.Point(alias, "1")
		a := &declaredAlias{declaredFunction: f, alias: alias, folder: s.t.TempDir()}
		a.artifact.resource = s.terraform.Resource("lambda_artifact", nil)
		a.setCode(f.build(false))
		lanes = append(lanes, &lane{
			subject: a, name: alias, cli: a, hasTriggers: true, resource: s.terraform.Resource("lambda_release", nil),
		})
	}
	s.Notef("== a function with %d aliases, labels %t, shifts %t", len(lanes), f.usesLabels, f.shifts)
	return lanes
}

func (b build) writeTo(folder string) error {
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, b.file), []byte(b.label), 0o600)
}

func (f *declaredFunction) write(b build, folder string) string {
	if err := b.writeTo(folder); err != nil {
		f.t.Error(err)
	}
	return folder
}

func (f *declaredFunction) build(flawed bool) string {
	b := build{file: "main.py", label: fmt.Sprint("v", len(f.builds)+1)}
	if flawed {
		b.file = sample.FailsWhenInvoked
	}
	zip := must(bundle.Open(f.t.Context(), f.write(b, f.t.TempDir()), nil, nil))
	if err := zip.Close(); err != nil {
		f.t.Error(err)
	}
	hash := s3artifact.Hash(zip.SHA256[:])
	f.builds[hash], f.flawed[hash] = b, flawed
	return hash
}

// vary takes the role for its second setting, since the sandbox's functions have no variables.
// Lambda shifts no calls between two roles.
func (f *declaredFunction) vary(v model.Version) model.Version {
	if f.shifts || f.chance(60) {
		v.Memory = another(f, v.Memory, "128", "256", "512")
	} else {
		v.Variable = another(f, v.Variable, noRole, "reader", "writer")
	}
	return v
}

// noRole stands for the sample's empty role, since the model takes "" for a part that has not changed.
const noRole = "none"

func versionOfFunction(v *lambda.Version) model.Version {
	return model.Version{Code: v.SHA256, Memory: strconv.Itoa(v.MemoryMiB), Variable: cmp.Or(v.Role, noRole)}
}

// withSettings is some code with the settings of $LATEST.
func (f *declaredFunction) withSettings(code string) model.Version {
	v := versionOfFunction(&f.thumbs.Latest)
	v.Code = code
	return v
}

// want leaves the settings alone during a rollout, which may or may not have published yet.
func (a *declaredAlias) want(v model.Version) {
	if v.Code != a.code {
		a.setCode(v.Code)
	}
	if v != a.wanted() && a.unfinished() == nil {
		next := a.thumbs.Latest
		next.MemoryMiB, next.Role = must(strconv.Atoi(v.Memory)), strings.TrimPrefix(v.Variable, noRole)
		a.thumbs.Update(next)
	}
}

// setCode goes back to labelled code in any of the three ways: by the label alone, by the label over another source, or by both.
func (a *declaredAlias) setCode(code string) {
	a.code = code
	a.omitsSource = a.labelled[code] && a.chance(35)
	keepsFolder := a.labelled[code] && a.labelled[a.inFolder] && a.chance(50)
	if !keepsFolder {
		a.inFolder = code
		a.write(a.builds[code], a.folder)
	}
}

func (a *declaredAlias) wanted() model.Version { return a.withSettings(a.code) }

func (a *declaredAlias) serving() model.Version {
	if len(a.thumbs.Aliases[a.alias].Weights) > 0 {
		return model.Version{}
	}
	return versionOfFunction(a.thumbs.Resolve(a.alias))
}

func (a *declaredAlias) importID() string { return sample.Function + "/" + a.alias }

func keyOf(code string) string { return s3artifact.Named(sample.Bucket, sample.Function, code).Key }

func (a *declaredAlias) draft(p *terraformtest.Process, unknown bool, flags []terraformtest.Flag) draft {
	stored := a.planArtifact(p, unknown, flags)
	block := terraformtest.Block{"function": sample.Function, "alias": a.alias, "bucket": sample.Bucket, "smoke_payload": "{}"}
	if a.shifts {
		block["shift"] = []int{10}
	}
	block["key"] = terraformtest.Unknown(func() any { return a.artifact.resource.Attribute("key") })
	if key, known := stored.Attribute("key"); known && !unknown {
		block["key"] = key
	}
	return draft{
		block: block, artifact: stored, names: stored.code,
		asks: func(seen model.Version, how reading) model.Version {
			if how == nothingToShip {
				return seen
			}
			return a.withSettings(stored.code())
		},
	}
}

func (a *declaredAlias) release(hotfix string) (rollout.Request, request) {
	code := cmp.Or(hotfix, a.code)
	options := lambdarelease.Options{
		Function: sample.Function, Alias: a.alias, Parameter: "/rollcall/thumbs/" + a.alias, Smoke: "{}", Timeout: timeout,
	}
	asked := request{version: a.withSettings(code), writesLatest: a.thumbs.Latest.SHA256 != code}
	if !asked.writesLatest && a.serving().Code == code { // settings alone are for `lambda publish`
		asked.version = a.serving()
	}
	return lambdarelease.Release{Options: options, Bucket: sample.Bucket, Source: a.write(a.builds[code], a.t.TempDir())}, asked
}

// rollback may leave the alias out, if the last rollout was a release of it.
func (a *declaredAlias) rollback() rollout.Request {
	options := lambdarelease.Options{Function: sample.Function, Alias: a.alias, Timeout: timeout}
	if a.lastReleased != nil && a.lastReleased.subject == subject(a) && a.chance(50) {
		options.Alias = ""
	}
	return lambdarelease.Rollback{Options: options}
}
