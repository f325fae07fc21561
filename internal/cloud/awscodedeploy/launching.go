package awscodedeploy

import (
	"context"
	"time"
)

// ownerReads is how many launch deployments may be asked for their instance after each Refresh.
const ownerReads = 3

// MayBeLaunching reports whether an unfinished launch deployment, created before latest, may be the instance's.
// Each takes a call to tell, so only a few are asked at a time, and none unless ask is set. The rest count as the instance's.
func (h *History) MayBeLaunching(ctx context.Context, instance string, latest time.Time, ask bool) (bool, error) {
	for _, e := range h.newest {
		if e.Kind != Launch || e.Ended() || !e.Created.Before(latest) {
			continue
		}
		if len(e.launched) == 0 && ask && h.owners.spend() {
			var err error
			if e.launched, err = h.client.listTargets(ctx, e.ID, ""); err != nil {
				return false, err
			}
		}
		if len(e.launched) == 0 || e.launched[instance] {
			return true, nil
		}
	}
	return false, nil
}
