package scaleout

import (
	"context"
	"fmt"
	"time"

	"rollcall/agent/health"
	"rollcall/agent/presence"
	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

// tagLag is how long CodeDeploy may take to see a new tag. AWS does not say.
// Until then, a catch-up that misses the host proves nothing about it.
const tagLag = 3 * time.Minute

// SetTurnTag waits until the host has the applications before this group, and then tags it.
// The tag stays, since the group's releases select by it too.
func (r *RollCall) SetTurnTag(ctx context.Context, loop *health.Loop) {
	defer loop.Retire()
	tag, retry := r.opts.Roster.Fleet.TurnTag(), pace.Backoff{Min: time.Second, Max: 30 * time.Second}
	for ctx.Err() == nil {
		self := r.opts.Self.View()
		if self.Turn() != (roster.Turn{}) {
			loop.Report(nil)
			_ = pace.SleepOrWake(ctx, idlePoll, r.turnCame) // the loop's condition sees the same error
			continue
		}
		if !self.Registered && !self.Proven() {
			loop.Report(nil)
			_ = pace.Sleep(ctx, quickPoll) // the table may hold proof that the state folder has lost
			continue
		}
		err := r.doubtProofIfUntagged(ctx, self, tag)
		if !cloud.Transient(err) {
			err = r.machines.Tag(ctx, self.ID, tag)
		}
		if err == nil {
			loop.Log().Info("set the turn tag", "key", tag.Key)
			r.opts.Self.SetTagged("")
			return
		}
		err = fmt.Errorf("cannot set the turn tag %s: %w", tag.Key, err)
		if ctx.Err() == nil && !cloud.Transient(err) {
			r.opts.Self.SetTagged(text.Head(cloud.Explain(err), 400))
		}
		loop.Report(err)
		_ = pace.Sleep(ctx, retry.Next())
	}
}

// doubtProofIfUntagged has the host proven afresh if someone has deleted its tag, since releases may have passed it by meanwhile.
// A host that never had the tag keeps its proof, so that an upgrade leaves it ready.
func (r *RollCall) doubtProofIfUntagged(ctx context.Context, self presence.View, tag cloud.Tag) error {
	if !self.Proven() || self.Presence.Tagged.IsZero() && !self.Verdict.Tagged {
		return nil
	}
	found, err := r.machines.Describe(ctx, []string{self.ID})
	if machine := found[self.ID]; machine.Up() && machine.Tags.Get(tag.Key) != tag.Value {
		r.opts.Self.StartAfresh()
		_ = r.opts.Self.Save() // before the tag is back; the reporter's loop names a failure
	}
	return err
}
