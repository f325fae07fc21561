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

	// Deleted lists the versions that are no more.
	Deleted []int

	versions []Spec
	// made has the version that each client token has made.
	made map[string]int
}

// CreateLaunchTemplate adds a template whose version 1 is spec.
func (s *Service) CreateLaunchTemplate(name string, spec Spec) *LaunchTemplate {
	t := &LaunchTemplate{ID: "lt-0" + s.w.Hex(16), Name: name, DefaultVersion: 1, versions: []Spec{{Type: defaultType, AMI: defaultAMI}}}
	t.versions[0], t.made = t.amended(spec), map[string]int{}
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
	if number < 1 || number > len(t.versions) || slices.Contains(t.Deleted, number) {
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
	ID       string      `xml:"launchTemplateId"`
	Name     string      `xml:"launchTemplateName"`
	Number   int         `xml:"versionNumber"`
	Default  bool        `xml:"defaultVersion"`
	AMI      string      `xml:"launchTemplateData>imageId"`
	Type     string      `xml:"launchTemplateData>instanceType"`
	Market   *marketInfo `xml:"launchTemplateData>instanceMarketOptions"`
	UserData string      `xml:"launchTemplateData>userData,omitempty"`
}

type marketInfo struct {
	Type string `xml:"marketType"`
}

func (t *LaunchTemplate) info(spec Spec, n int) versionInfo {
	info := versionInfo{t.ID, t.Name, n, n == t.DefaultVersion, spec.AMI, spec.Type, nil, spec.UserData}
	if spec.Spot {
		info.Market = &marketInfo{"spot"}
	}
	return info
}

// Template finds one by its id or its name.
func (s *Service) Template(id, name string) (*LaunchTemplate, error) {
	i := slices.IndexFunc(s.templates, func(t *LaunchTemplate) bool { return t.ID == id || t.Name == name })
	switch {
	case (id == "") == (name == ""):
		return nil, wire.Errorf("InvalidParameterCombination", "Give the launch template's ID or its name, but not both")
	case i < 0 && id != "":
		return nil, wire.Errorf("InvalidLaunchTemplateId.NotFound", "The launch template %s does not exist", id)
	case i < 0:
		return nil, wire.Errorf("InvalidLaunchTemplateName.NotFoundException", "The launch template %s does not exist", name)
	}
	return s.templates[i], nil
}

func noVersion(name string) error {
	return wire.Errorf("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s", name)
}

type createVersionInput struct {
	ID                                             string `query:"LaunchTemplateId"`
	Name                                           string `query:"LaunchTemplateName"`
	SourceVersion, VersionDescription, ClientToken string
	Data                                           struct {
		AMI      string `query:"ImageId"`
		Type     string `query:"InstanceType"`
		UserData string
	} `query:"LaunchTemplateData"`
}

type createVersionOutput struct {
	Version versionInfo `xml:"launchTemplateVersion"`
}

// createVersion goes on from the latest version if it is given no source. AWS would leave the rest empty, which no group could launch.
func (s *Service) createVersion(in createVersionInput) (out createVersionOutput, _ error) {
	t, err := s.Template(in.ID, in.Name)
	if err != nil {
		return out, err
	}
	spec, source := t.Version(cmp.Or(in.SourceVersion, Latest))
	if source == 0 {
		return out, noVersion(in.SourceVersion)
	}
	spec.AMI, spec.Type = cmp.Or(in.Data.AMI, spec.AMI), cmp.Or(in.Data.Type, spec.Type)
	spec.UserData = cmp.Or(in.Data.UserData, spec.UserData)
	if in.ClientToken == "" || t.made[in.ClientToken] == 0 {
		t.made[in.ClientToken] = t.AddVersion(spec)
	}
	n := t.made[in.ClientToken]
	return createVersionOutput{t.info(t.versions[n-1], n)}, nil
}

func (s *Service) describeVersions(in versionsInput) (out versionsOutput, _ error) {
	t, err := s.Template(in.ID, in.Name)
	if err != nil {
		return out, err
	}
	if len(in.Versions) == 0 {
		for n := len(t.versions); n > 0; n-- {
			in.Versions = append(in.Versions, strconv.Itoa(n))
		}
	}
	for _, name := range in.Versions {
		spec, n := t.Version(name)
		if n == 0 {
			return out, noVersion(name)
		}
		if in.ResolveAlias {
			spec.AMI = s.resolve(spec.AMI)
		}
		out.Versions = append(out.Versions, t.info(spec, n))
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
