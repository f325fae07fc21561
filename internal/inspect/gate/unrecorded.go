package gate

import (
	"slices"
	"time"

	"rollcall/internal/fleet/roster"
)

// rewrittenWithin is how long a running daemon may take to write its record in a table that was made anew.
const rewrittenWithin = roster.HeartbeatEvery + 30*time.Second

// doubtOfUnrecorded says why proof is not enough for a member that has no daemon's record, or returns "".
// Such a member may still run a daemon, which cannot reach the table or has yet to write to it.
func (o Observed) doubtOfUnrecorded() string {
	switch {
	case o.anyRecord(hasCheck):
		return "it has its code, but other members have a ready check, and no daemon reports that it has passed here; " +
			"start rollcalld on it, or read `journalctl -u rollcalld` there to see why it cannot reach the table"
	case !o.anyRecord(fromDaemon) && o.Now.Sub(o.TableCreated) < rewrittenWithin:
		return "it has its code, but the table may be so new that a running daemon has yet to write its record"
	}
	return ""
}

func (o Observed) anyRecord(match func(Record) bool) bool {
	for _, records := range o.Records {
		if slices.ContainsFunc(records, match) {
			return true
		}
	}
	return false
}

func fromDaemon(r Record) bool { return r.Node.Presence != nil }

func hasCheck(r Record) bool { return fromDaemon(r) && r.Node.Presence.Check.Phase != "" }
