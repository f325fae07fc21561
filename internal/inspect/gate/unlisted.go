package gate

import (
	"context"
	"fmt"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/fleet/roster"
)

// listItself is the advice for a member whose fleet the table's directory does not give.
const listItself = "install, upgrade or restart rollcalld on it, so that it tells the table which deployment group it is in"

// findUnlisted comes before a member with no record passes as one with no daemon. Its daemon may only be missing
// from the directory, so this tries the fleets that could serve it. It reports whether they hold more records.
func (b *observer) findUnlisted(ctx context.Context, o Observed) (found bool, _ error) {
	unrecorded := slices.DeleteFunc(o.Group.Live(), func(m asg.Member) bool {
		return m.Lifecycle != asg.InService || slices.ContainsFunc(o.Records[m.ID], fromDaemon)
	})
	if len(unrecorded) == 0 {
		return false, nil
	}
	fleets, err := b.serving.candidates(ctx, o.Group.Name, unrecorded)
	if err != nil {
		return false, fmt.Errorf("cannot tell which deployment groups serve %s, of which no daemon has a record: %w", unrecorded[0].ID, err)
	}
	return b.records.try(ctx, idsOf(unrecorded), fleets)
}

// candidates returns the fleets that the members' daemons may be in, the one with no deployment group among them.
func (t servingReader) candidates(ctx context.Context, scalingGroup string, members []asg.Member) ([]roster.Fleet, error) {
	if err := t.catalog.Load(ctx); err != nil {
		return nil, err
	}
	machines, err := t.machines(ctx, members)
	fleets := []roster.Fleet{{}}
	for _, m := range members {
		for _, fleet := range t.selecting(scalingGroup, machines[m.ID]) {
			if !slices.Contains(fleets, fleet) {
				fleets = append(fleets, fleet)
			}
		}
	}
	return fleets, err
}
