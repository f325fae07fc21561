package hostsreplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/rollout/record"
	"rollcall/internal/text"
)

// The settings that a release record keeps as they are. The rest may hold secrets.
const amiSetting, typeSetting = "ImageId", "InstanceType"

// version is one of a launch template, with the AMI that its hosts have.
type version struct {
	asg.Template
	AMI string `json:"ami"`
	// Indirect says that it names its AMI by a parameter, and Moved that this has come to name another.
	Indirect bool `json:"indirect,omitempty"`
	Moved    bool `json:"moved,omitempty"`
	// Copy is the version that was made to name the AMI again.
	Copy string `json:"copy,omitempty"`

	// launch is zero if the version has been deleted, and once the plan has been stored.
	launch ec2instance.Launch
}

func (v version) String() string {
	return fmt.Sprintf("version %s (%s)", cmp.Or(v.Version, v.Configuration), cmp.Or(v.AMI, "AMI unknown"))
}

// launched is what the group must name, to launch it.
func (v version) launched() asg.Template {
	return asg.Template{ID: v.ID, Version: cmp.Or(v.Copy, v.Version)}
}

func (v version) is(other version) bool { return v.Template == other.Template && v.AMI == other.AMI }

func (v version) exists() bool { return v.launch.Version != "" }

// recorded goes by what the version says, and not by its number, so that an unrelated edit lifts no rejection.
func (v version) recorded(group string) record.Version {
	all := map[string]string{}
	v.launch.Data.Flatten("", all)
	settings := record.Fingerprints(group, all)
	if settings[amiSetting] = v.AMI; v.launch.Type != "" {
		settings[typeSetting] = v.launch.Type
	}
	return record.Version{Settings: settings, Revision: v.ID + ":" + v.Version}
}

// VersionOf gives the number and the AMI of a version in a release record.
func VersionOf(v record.Version) (number, ami string) {
	return templateOf(v).Version, v.Settings[amiSetting]
}

func templateOf(v record.Version) asg.Template {
	id, number, _ := strings.Cut(v.Revision, ":")
	return asg.Template{ID: id, Version: number}
}

// read resolves a version's number, and its AMI as that is now.
func (c clients) read(ctx context.Context, t asg.Template) (version, error) {
	name := ec2instance.Template{ID: t.ID, Version: t.Version}
	launch, err := c.ec2.Launch(ctx, name)
	indirect := launch.Indirect()
	if indirect {
		parameter := launch.AMI
		if name.Version = launch.Version; err == nil {
			launch, err = c.ec2.Resolved(ctx, name)
		}
		if err != nil || launch.Indirect() {
			err = fmt.Errorf("cannot tell which AMI %s names now, which takes ssm:GetParameters: %w",
				parameter, cmp.Or(err, errors.New("EC2 did not resolve it")))
		}
	}
	t.Version = cmp.Or(launch.Version, t.Version)
	return version{Template: t, AMI: launch.AMI, Indirect: indirect, launch: launch}, err
}

// with returns the version as hosts had it, which may be with another AMI than it names now.
func (v version) with(ami string) version {
	if ami != "" {
		v.Moved, v.AMI = v.exists() && v.AMI != ami, ami
	}
	return v
}

// learnAMIs asks EC2 about the members that it has not told of yet. It may not show a new one.
func (c clients) learnAMIs(ctx context.Context, members []asg.Member) error {
	unknown := slices.DeleteFunc(idsOf(members), func(id string) bool { return c.amis[id] != "" })
	machines, err := c.ec2.Describe(ctx, unknown)
	for id, m := range machines {
		c.amis[id] = m.AMI
	}
	return err
}

// has reports whether a member is of a version. One that EC2 does not show yet has only just been launched from it.
func (c clients) has(g asg.Group, m asg.Member, v version) bool {
	sameAMI := !v.Indirect || cmp.Or(c.amis[m.ID], v.AMI) == v.AMI
	return sameAMI && (!g.Outdated(m, v.Template) || !g.Outdated(m, v.launched()))
}

// serving says what the hosts are.
func (c clients) serving(g asg.Group) string {
	var each []string
	name := func(m asg.Member) string { return version{Template: m.Template, AMI: c.amis[m.ID]}.String() }
	for _, same := range text.Fold(g.Live(), name) {
		each = append(each, name(same[0])+" on "+text.Count(len(same), "host"))
	}
	words := cmp.Or(text.Some(each, 3), "no host")
	if !slices.ContainsFunc(g.Live(), func(m asg.Member) bool { return m.Template == g.Template }) {
		words += "; the group launches version " + g.Template.Version
	}
	return words
}

func idsOf(members []asg.Member) (ids []string) {
	for _, m := range members {
		ids = append(ids, m.ID)
	}
	return ids
}
