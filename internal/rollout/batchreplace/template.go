package batchreplace

import (
	"cmp"
	"context"
	"fmt"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/rollout"
)

const unknownVersion = "an unknown version"

// compareTemplates adds the floating launch templates to a comparison, and describes those that have moved.
// Batch does not say which version an environment has, so only the release record can.
func (q planner) compareTemplates(ctx context.Context, blue awsbatch.Environment, c *rollout.Comparison) (moved []string, _ error) {
	r, err := q.session.Record(ctx, "")
	if err != nil {
		return nil, err
	}
	last, _ := r.Serving()
	for _, t := range blue.Resources.FloatingTemplates() {
		key := "the launch template " + t.String()
		has := cmp.Or(last.Hosts[key], unknownVersion)
		c.Serves.Hosts[key], c.Wanted.Hosts[key] = has, has
		if !q.aboutInstances() {
			continue
		}
		launch, err := ec2instance.New(q.session.AWS()).Launch(ctx, t)
		if err != nil {
			return nil, err
		}
		wanted := "version " + launch.Version
		if c.Wanted.Hosts[key] = wanted; launch.Version == "1" && has == unknownVersion {
			c.Serves.Hosts[key] = wanted // there has been no other
		} else if wanted != has {
			moved = append(moved, fmt.Sprintf("%s goes from %s to %s", key, has, wanted))
		}
	}
	return moved, nil
}
