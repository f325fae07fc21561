package presence

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/pace"
)

const (
	// maxStoredBlockers keeps a draining host's record to a few kilobytes.
	maxStoredBlockers = 20
	// A host may not read the directory, so it mends a lost entry by writing it again.
	// Status needs the fleet's entry, and the gate the node's own.
	listEvery = 10 * time.Minute
	// quietEvery is how often a further group's settled record is written, so that it does not expire.
	quietEvery = 6 * time.Hour
)

// Run keeps the record until ctx ends, and then marks it stopped.
func (r *Reporter) Run(ctx context.Context) {
	pace.Poll(ctx, r.write, pace.Backoff{Min: time.Second, Max: 30 * time.Second}, func(ctx context.Context) (time.Duration, error) {
		if r.rewrite.Swap(false) {
			r.forgetWrites()
		}
		// This comes first also because its reply sets the clock for the first heartbeat.
		err := r.listInDirectory(ctx)
		if !r.fleetListed.IsZero() {
			err = cmp.Or(r.writeRecord(ctx, false), err)
		}
		if _, missing := errors.AsType[*store.MissingTableError](err); missing {
			r.rewrite.Store(true) // the table that takes its place will be empty
		}
		return pace.Jitter(roster.HeartbeatEvery), err
	}, func(err error) { r.opts.Loop.Report(errors.Join(err, r.Save())) })

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	err := r.Save()
	if !r.fleetListed.IsZero() {
		err = errors.Join(err, r.writeRecord(last, true))
	}
	if err != nil {
		r.opts.Loop.Log().Warn("could not record the stop", "problem", cloud.Explain(err))
	}
}

// Rewrite has the record and its directory entries written again, as they must be in a table that was made anew.
func (r *Reporter) Rewrite() {
	r.rewrite.Store(true)
	r.write.Wake()
}

func (r *Reporter) forgetWrites() {
	r.fleetListed, r.memberListed = time.Time{}, time.Time{}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stored.Presence = nil
}

// listInDirectory writes the directory entries that are due.
func (r *Reporter) listInDirectory(ctx context.Context) error {
	if listed := time.Since(r.fleetListed); listed >= quietEvery || (!r.further && listed >= listEvery) {
		if err := r.opts.Roster.ListFleet(ctx); err != nil {
			return err
		}
		r.fleetListed = time.Now()
	}
	if !r.further && time.Since(r.memberListed) >= listEvery {
		if err := r.opts.Roster.ListMember(ctx, r.opts.Instance); err != nil {
			return err
		}
		r.memberListed = time.Now()
	}
	return nil
}

func (r *Reporter) writeRecord(ctx context.Context, stopped bool) error {
	r.mu.Lock()
	select {
	case <-r.write: // this write carries every change so far
	default:
	}
	joining := r.saved.Joined.IsZero()
	if joining {
		r.saved.Joined = r.now()
	}
	last, presence, registered := r.stored, r.presence(), r.registered
	r.mu.Unlock()
	presence.Stopped = stopped
	if presence.Drain != nil {
		short := *presence.Drain
		short.Blockers = short.Blockers[:min(len(short.Blockers), maxStoredBlockers)]
		presence.Drain = &short
	}

	if presence.Quiet && registered && saysTheSame(last.Presence, presence) {
		return nil
	}
	node, err := r.opts.Roster.WritePresence(ctx, last, presence)
	if !r.heardEarlier && (err == nil || node.Replaced != nil) {
		r.passOn(node.Replaced)
	}
	if err != nil && node.Unreadable == nil {
		return err
	}
	if ranHere := node.Replaced != nil && node.Verdict != nil && node.Verdict.State == roster.Ready; joining && ranHere {
		r.SetServed() // an earlier daemon got this far, and its state folder is lost
	}
	r.Observe(node)
	r.mu.Lock()
	r.registered = err == nil
	r.mu.Unlock()
	r.changed.Wake()
	if err == nil {
		r.heartbeat.Set(float64(presence.Heartbeat.Unix()))
	}
	return err
}

func (r *Reporter) passOn(earlier *roster.Presence) {
	if earlier != nil {
		r.earlier <- *earlier
	}
	close(r.earlier)
	r.heardEarlier = true
}

// saysTheSame reports whether a stored presence differs only by a heartbeat that is recent enough for a Quiet one.
func saysTheSame(stored *roster.Presence, now roster.Presence) bool {
	if stored == nil || now.Heartbeat.Sub(stored.Heartbeat) > quietEvery {
		return false
	}
	now.Heartbeat = stored.Heartbeat
	return reflect.DeepEqual(*stored, now)
}
