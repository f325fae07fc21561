package autoscaling

import (
	"cmp"
	"strconv"

	"rollcall/internal/sandbox/ec2"
)

type templateInfo struct {
	ID      string `xml:"LaunchTemplateId" query:"LaunchTemplateId"`
	Name    string `xml:"LaunchTemplateName" query:"LaunchTemplateName"`
	Version string
}

type mixedInfo struct {
	Template  templateInfo `xml:"LaunchTemplate>LaunchTemplateSpecification" query:"LaunchTemplate.LaunchTemplateSpecification"`
	Overrides []Override   `xml:"LaunchTemplate>Overrides>member" query:"LaunchTemplate.Overrides"`
}

// templateInfo returns at most one of the two.
func (g *Group) templateInfo() (*templateInfo, *mixedInfo) {
	if g.LaunchTemplate == nil {
		return nil, nil
	}
	info := templateInfo{g.LaunchTemplate.ID, g.LaunchTemplate.Name, cmp.Or(g.TemplateVersion, ec2.Default)}
	if g.Overrides != nil {
		return nil, &mixedInfo{info, g.Overrides}
	}
	return &info, nil
}

func (m *Member) templateInfo() *templateInfo {
	if m.template == nil {
		return nil
	}
	return &templateInfo{m.template.ID, m.template.Name, strconv.Itoa(m.TemplateVersion)}
}

// setTemplate takes either. A plain template replaces a mixed instances policy.
func (g *Group) setTemplate(plain *templateInfo, mixed *mixedInfo) error {
	if plain != nil {
		mixed = &mixedInfo{Template: *plain}
	}
	if mixed == nil {
		return nil
	}
	t, err := g.s.ec2.Template(mixed.Template.ID, mixed.Template.Name)
	if err != nil {
		return invalid("You must use a valid fully-formed launch template. %v", err)
	}
	spec, number := t.Version(cmp.Or(mixed.Template.Version, ec2.Default))
	if number == 0 || g.s.ec2.Images[spec.AMI].Missing {
		return invalid("You must use a valid fully-formed launch template. Version %s, or its image, does not exist.", mixed.Template.Version)
	}
	g.LaunchTemplate, g.TemplateVersion, g.Overrides = t, mixed.Template.Version, mixed.Overrides
	g.s.w.Notef("group %s launches version %s", g.Name, g.TemplateVersion)
	return nil
}
