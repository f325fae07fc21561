package ecsreplace

import (
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
)

func (w *work) await(ctx context.Context, r *rollout.Run) error {
	return r.Wait(ctx, "hosts", w.Timeout, w.WhileHeld(r, func(ctx context.Context, g asg.Group) (move rollout.Move, err error) {
		fresh := w.Fresh(g)
		if move, err = w.Launched(ctx, r, fresh); !move.Reached() || err != nil {
			return move, err
		}
		joined, err := w.cluster.Hosts(ctx)
		if err == nil {
			err = w.CheckStaying(g, joined)
		}
		if err == nil {
			move.Says, err = w.judgeFresh(fresh, joined)
		}
		return move, err
	}))
}

// judgeFresh says what the new hosts still lack, or fails if they never will do.
func (w *work) judgeFresh(fresh []asg.Member, joined []ecscluster.Host) (waiting string, err error) {
	needs := w.Needs
	needs.Interfaces = 0 // ECS does not report them; the plan has counted them
	ready, coming := 0, 0
	for _, m := range fresh {
		i := slices.IndexFunc(joined, func(h ecscluster.Host) bool { return h.Instance == m.ID })
		switch {
		case len(w.Zones) > 0 && !slices.Contains(w.Zones, m.Zone):
			err = fmt.Errorf("the new host %s is in %s, where the service has no subnet: give the group only the service's zones", m.ID, m.Zone)
		case m.Lifecycle != asg.InService:
			coming, waiting = coming+1, fmt.Sprintf("%s is %s", m.ID, m.Lifecycle)
		case i < 0 || joined[i].Status != ecscluster.Active || !joined[i].Connected:
			coming, waiting = coming+1, fmt.Sprintf("%s has not joined cluster %s yet", m.ID, w.Service.Cluster)
		case needs.Seats(joined[i].Registered) == 0:
			err = fmt.Errorf("the new host %s registered %s, and a task needs %s", m.ID, joined[i].Registered, needs.Resources)
		case needs.Seats(joined[i].Remaining) == 0 && w.Green != nil:
			coming, waiting = coming+1, fmt.Sprintf("other tasks leave only %s on %s, and green needs %s",
				joined[i].Remaining, m.ID, needs.Resources)
		default:
			ready++
		}
	}
	switch {
	case ready >= len(w.Old):
		return "", nil
	case ready+coming >= len(w.Old):
		return waiting, nil
	}
	return "", err
}
