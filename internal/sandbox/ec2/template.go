package ec2

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"rollcall/internal/sandbox/wire"
)

// The names that stand for a launch template's version.
const (
	Latest  = "$Latest"
	Default = "$Default"
)

// LaunchTemplate is a numbered series of things to launch.
type LaunchTemplate struct {
	ID, Name       string
	DefaultVersion int

	versions []Spec
}

// CreateLaunchTemplate adds a template whose version 1 is spec.
func (s *Service) CreateLaunchTemplate(name string, spec Spec) *LaunchTemplate {
	t := &LaunchTemplate{ID: "lt-0" + s.w.Hex(16), Name: name, DefaultVersion: 1, versions: []Spec{{Type: defaultType, AMI: defaultAMI}}}
	t.versions[0] = t.amended(spec)
	s.templates = append(s.templates, t)
	return t
}

// AddVersion adds a version and gives its number. It keeps the latest one's
// type, image and boot time where spec has none.
func (t *LaunchTemplate) AddVersion(spec Spec) int {
	t.versions = append(t.versions, t.amended(spec))
	return len(t.versions)
}

func (t *LaunchTemplate) amended(spec Spec) Spec {
	last := t.versions[len(t.versions)-1]
	spec.Type, spec.AMI, spec.BootTime = cmp.Or(spec.Type, last.Type), cmp.Or(spec.AMI, last.AMI), cmp.Or(spec.BootTime, last.BootTime)
	return spec
}

// Version resolves Latest, Default or a number. The number is zero if there is no such version.
func (t *LaunchTemplate) Version(name string) (spec Spec, number int) {
	switch name {
	case Latest:
		number = len(t.versions)
	case Default:
		number = t.DefaultVersion
	default:
		number, _ = strconv.Atoi(name) // zero is out of range
	}
	if number < 1 || number > len(t.versions) {
		return spec, 0
	}
	return t.versions[number-1], number
}

type versionsInput struct {
	ID           string   `query:"LaunchTemplateId"`
	Name         string   `query:"LaunchTemplateName"`
	Versions     []string `query:"LaunchTemplateVersion"`
	ResolveAlias bool
}

type versionsOutput struct {
	Versions []versionInfo `xml:"launchTemplateVersionSet>item"`
}

type versionInfo struct {
	ID      string `xml:"launchTemplateId"`
	Name    string `xml:"launchTemplateName"`
	Number  int    `xml:"versionNumber"`
	Default bool   `xml:"defaultVersion"`
	AMI     string `xml:"launchTemplateData>imageId"`
	Type    string `xml:"launchTemplateData>instanceType"`
}

func (s *Service) describeVersions(in versionsInput) (out versionsOutput, err error) {
	i := slices.IndexFunc(s.templates, func(t *LaunchTemplate) bool { return t.ID == in.ID || t.Name == in.Name })
	switch {
	case (in.ID == "") == (in.Name == ""):
		return out, wire.Errorf("InvalidParameterCombination", "Give the launch template's ID or its name, but not both")
	case i < 0 && in.ID != "":
		return out, wire.Errorf("InvalidLaunchTemplateId.NotFound", "The launch template %s does not exist", in.ID)
	case i < 0:
		return out, wire.Errorf("InvalidLaunchTemplateName.NotFoundException", "The launch template %s does not exist", in.Name)
	}
	t := s.templates[i]
	if len(in.Versions) == 0 {
		for n := len(t.versions); n > 0; n-- {
			in.Versions = append(in.Versions, strconv.Itoa(n))
		}
	}
	for _, name := range in.Versions {
		spec, n := t.Version(name)
		if n == 0 {
			return out, wire.Errorf("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s", name)
		}
		if in.ResolveAlias {
			spec.AMI = s.resolve(spec.AMI)
		}
		out.Versions = append(out.Versions, versionInfo{t.ID, t.Name, n, n == t.DefaultVersion, spec.AMI, spec.Type})
	}
	return out, nil
}

// resolve looks up an image that is named as resolve:ssm:NAME.
func (s *Service) resolve(image string) string {
	if name, indirect := strings.CutPrefix(image, "resolve:ssm:"); indirect {
		image, _ = s.Parameter(name)
	}
	return image
}

// TemplateAMI returns the image of a template's default version, by the template's name, or "".
func (s *Service) TemplateAMI(name string) string {
	for _, t := range s.templates {
		if spec, _ := t.Version(Default); t.Name == name {
			return s.resolve(spec.AMI)
		}
	}
	return ""
}
