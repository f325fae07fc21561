package codedeployrelease

import (
	"slices"
	"strings"

	"rollcall/internal/cloud/awscodedeploy"
)

// The description of each deployment starts with one of these, and then names its rollout.
const (
	forwardToken = "rollcall release "
	// backToken is for one that leaves a bad revision, and so ignores its stop script.
	backToken = "rollcall recovery "
)

// past is a group's releases as a rollback sees them.
type past struct {
	// standing has the revisions that have served, the present one last. Going back to one drops those after it.
	standing []*awscodedeploy.Deployment
	// leftByOthers is the release that the last one took back, if that was CodeDeploy's or a person's doing.
	leftByOthers *awscodedeploy.Deployment
}

// pastOf takes the oldest first.
func pastOf(releases []*awscodedeploy.Deployment) (p past) {
	for i, d := range releases {
		if !d.Succeeded() {
			continue
		}
		at := p.index(d)
		if at < 0 {
			p.standing, p.leftByOthers = append(p.standing, d), nil
			continue
		}
		p.standing, p.leftByOthers = append(p.standing[:at:at], d), nil
		if before := releases[i-1]; !byRollcall(d) && !before.Revision.Is(d.Revision) {
			p.leftByOthers = before
		}
	}
	return p
}

func (p past) index(d *awscodedeploy.Deployment) int {
	return slices.IndexFunc(p.standing, func(served *awscodedeploy.Deployment) bool { return served.Revision.Is(d.Revision) })
}

// isEarlier reports whether a release is of a revision that served before the present one.
func (p past) isEarlier(d *awscodedeploy.Deployment) bool {
	at := p.index(d)
	return at >= 0 && at < len(p.standing)-1
}

func byRollcall(d *awscodedeploy.Deployment) bool {
	return strings.HasPrefix(d.Description, forwardToken) || strings.HasPrefix(d.Description, backToken)
}

// installOptions copies what the team's last good release needed, such as leave to overwrite a file of the image.
func installOptions(releases []*awscodedeploy.Deployment) (o awscodedeploy.InstallOptions) {
	for _, d := range releases {
		if d.Succeeded() {
			o.FileExists = d.Options.FileExists
			o.IgnoreStopFailures = d.Options.IgnoreStopFailures && !strings.HasPrefix(d.Description, backToken)
		}
	}
	return o
}
