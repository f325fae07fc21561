package record

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollcall/internal/text"
)

// Version is what a target runs, or is asked to. A part is nil if it is not known, or if the rollout leaves it alone.
type Version struct {
	Code     []Artifact `json:"code,omitempty"`
	Settings Values     `json:"settings,omitempty"`
	Hosts    Values     `json:"hosts,omitempty"`
	// Revision is where AWS keeps it: a task definition's ARN, or a function's version.
	Revision string `json:"revision,omitempty"`
	// Origin is the user's own revision, of which Revision may be rollcall's copy. For Batch queues, it is the compute environment.
	Origin string `json:"origin,omitempty"`
}

// Artifact is one image or zip.
type Artifact struct {
	// Name is the container's, or "" for a zip.
	Name string `json:"name,omitempty"`
	// Source is an image's repository and tag, or a zip's URL. Object is the zip's version in S3, if it has one.
	Source string `json:"source,omitempty"`
	Object string `json:"object,omitempty"`
	// Digest is "" if it could not be read.
	Digest string `json:"digest,omitempty"`
}

// Values are short texts, by name.
type Values map[string]string

// Fingerprints stands in for settings, which may hold secrets. Each is long enough to tell
// a change by, and so short that any long secret has countless others with the same one.
func Fingerprints(target string, settings map[string]string) Values {
	prints := Values{}
	for name, value := range settings {
		prints[name] = fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", target, name, value)))
	}
	return prints
}

// is goes by where both come from, if the digest of either is not known.
func (a Artifact) is(other Artifact) bool {
	if a.Digest == "" || other.Digest == "" {
		return a.Source == other.Source
	}
	return a.Digest == other.Digest
}

// Artifact returns the code that has a name.
func (v Version) Artifact(name string) (Artifact, bool) {
	if i := slices.IndexFunc(v.Code, func(a Artifact) bool { return a.Name == name }); i >= 0 {
		return v.Code[i], true
	}
	return Artifact{}, false
}

// split sorts artifacts into those that the version has, in any container, and the others.
func (v Version) split(code []Artifact) (had, others []Artifact) {
	for _, a := range code {
		if slices.ContainsFunc(v.Code, a.is) {
			had = append(had, a)
		} else {
			others = append(others, a)
		}
	}
	return had, others
}

// withKnownCode leaves out the artifacts whose digests could not be read.
func (v Version) withKnownCode() Version {
	v.Code = slices.DeleteFunc(slices.Clone(v.Code), func(a Artifact) bool { return a.Digest == "" })
	return v
}

// With returns the version with an artifact in place of any that has its name.
func (v Version) With(a Artifact) Version {
	v.Code = slices.Clone(v.Code)
	if i := slices.IndexFunc(v.Code, func(had Artifact) bool { return had.Name == a.Name }); i >= 0 {
		v.Code[i] = a
	} else {
		v.Code = append(v.Code, a)
	}
	return v
}

func (v Version) isZero() bool {
	return len(v.Code)+len(v.Settings)+len(v.Hosts) == 0 && v.Revision == ""
}

// Is reports whether two versions agree in all that is known of both.
func (v Version) Is(other Version) bool {
	return v.SameCode(other) && v.sameSettings(other) && v.sameHosts(other)
}

// SameCode leaves out a container that only one of them has, which shows in the settings.
func (v Version) SameCode(other Version) bool {
	return !slices.ContainsFunc(v.Code, func(a Artifact) bool {
		theirs, found := other.Artifact(a.Name)
		return found && !a.is(theirs)
	})
}

func (v Version) sameSettings(other Version) bool {
	if v.Settings == nil || other.Settings == nil {
		return cmp.Or(v.Origin, v.Revision) == cmp.Or(other.Origin, other.Revision)
	}
	return maps.Equal(v.Settings, other.Settings)
}

func (v Version) sameHosts(other Version) bool {
	return v.Hosts == nil || other.Hosts == nil || maps.Equal(v.Hosts, other.Hosts)
}

// filledFrom takes what it does not know from an earlier sight of the same version.
func (v Version) filledFrom(earlier Version) Version {
	for _, a := range earlier.Code {
		if own, _ := v.Artifact(a.Name); own.Digest == "" {
			v = v.With(a)
		}
	}
	if v.Settings == nil {
		v.Settings = earlier.Settings
	}
	if v.Hosts == nil {
		v.Hosts = earlier.Hosts
	}
	return v
}

// changedSince returns what a release of v changed: the code that it brought or, if it brought none, the settings and hosts.
func (v Version) changedSince(before Version) Version {
	var brought, perhapsBrought []Artifact
	for _, a := range v.Code {
		had, found := before.Artifact(a.Name)
		switch {
		case found && had.Digest == "" && had.Source == a.Source:
			perhapsBrought = append(perhapsBrought, a)
		case !slices.ContainsFunc(before.Code, a.is):
			brought = append(brought, a)
		}
	}
	if brought != nil {
		return Version{Code: brought}
	}
	change := Version{Settings: v.Settings.changedSince(before.Settings), Hosts: v.Hosts.changedSince(before.Hosts)}
	if change.isZero() {
		change.Code = perhapsBrought
	}
	return change
}

// changedSince has "" for a name that has gone.
func (v Values) changedSince(before Values) Values {
	if v == nil || before == nil || maps.Equal(v, before) {
		return nil
	}
	change := Values{}
	for _, name := range slices.Concat(v.Names(), before.Names()) {
		if v[name] != before[name] {
			change[name] = v[name]
		}
	}
	return change
}

func (v Values) String() string {
	var each []string
	for _, name := range v.Names() {
		each = append(each, strings.TrimSpace(name+" "+v[name]))
	}
	return text.Some(each, 5)
}

// Names are in order.
func (v Values) Names() []string { return slices.Sorted(maps.Keys(v)) }

// has reports whether the version has any of a change's code, or else all of its settings and hosts.
func (v Version) has(change Version) bool {
	if len(change.Code) > 0 {
		had, _ := v.split(change.Code)
		return had != nil
	}
	return v.Settings.has(change.Settings) && v.Hosts.has(change.Hosts)
}

func (v Values) has(change Values) bool {
	for name, value := range change {
		if v == nil || v[name] != value {
			return false
		}
	}
	return true
}
