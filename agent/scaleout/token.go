package scaleout

import (
	"fmt"
	"strings"
	"time"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
)

const tokenPrefix = "rollcall catch-up "

// token is a deployment's description. It names the round, so that an earlier
// attempt that lands late is still recognised as the round's own.
func token(r *roster.Round) string {
	return fmt.Sprintf("%s%s round %d attempt %d", tokenPrefix, r.ID, r.Number, r.Sends)
}

// roundOf returns the id of the round that made d, or "" for anyone else's.
func roundOf(d *awscodedeploy.Deployment) string {
	rest, ours := strings.CutPrefix(d.Description, tokenPrefix)
	id, _, _ := strings.Cut(rest, " ")
	if ours && d.Kind == awscodedeploy.CatchUp {
		return id
	}
	return ""
}

// redundant lists each round's deployments beyond its first, of those created after
// counted. history is oldest first.
func redundant(history []*awscodedeploy.Deployment, counted time.Time) (extra []*awscodedeploy.Deployment) {
	rounds := map[string]bool{}
	for _, d := range history {
		id := roundOf(d)
		if id != "" && rounds[id] && d.Created.After(counted) {
			extra = append(extra, d)
		}
		rounds[id] = true
	}
	return extra
}

// releaseBefore returns the last release that succeeded before a deployment, and
// that deployment. Either may be nil.
func releaseBefore(history []*awscodedeploy.Deployment, id string) (release, ours *awscodedeploy.Deployment) {
	for _, d := range history {
		if d.ID == id {
			return release, d
		}
		if d.Kind == awscodedeploy.Release && d.Succeeded() {
			release = d
		}
	}
	return nil, nil
}
