package drain

import (
	"slices"
	"time"
)

// lastCall is how long before maintenance a host drains without a turn. A Spot notice gives as much.
const lastCall = 2 * time.Minute

// forcedFrom returns when the host must act on a notice, whoever else drains. It is false if that never comes.
func (n notice) forcedFrom() (time.Time, bool) {
	if n.Kind == maintenance {
		// Stopping a whole group for a whole window would cost more than a brief event does.
		return n.Deadline.Add(-lastCall), !n.Code.Brief()
	}
	return time.Time{}, n.leaving()
}

func (n notice) forcedAt(now time.Time) bool {
	from, ever := n.forcedFrom()
	return ever && !now.Before(from)
}

func (ns notices) forcedAt(now time.Time) bool {
	return slices.ContainsFunc(ns, func(n notice) bool { return n.forcedAt(now) })
}

// admit divides the notices into those in force, and those that wait for the host's turn.
func (s snapshot) admit(all notices) snapshot {
	all = slices.DeleteFunc(slices.Clone(all), func(n notice) bool {
		tooLate := n.Code.Brief() && !s.now.Before(n.Deadline)
		return tooLate && !slices.ContainsFunc(s.Notices, n.is)
	})
	needsTurn := len(all) > 0 && !all.forcedAt(s.now) && s.hasWork()
	if needsTurn && !s.needsTurn {
		s.request++
	}
	if s.needsTurn = needsTurn; !needsTurn || s.turn.request != s.request {
		s.turn = turnFindings{}
	}
	// So near the event, it is not worth bringing the host back.
	givesUp := s.turn.refusal != "" && !all.forcedAt(s.now.Add(lastCall))

	var inForce, waiting notices
	for _, n := range all {
		switch {
		case slices.ContainsFunc(s.Notices, n.is) && !givesUp:
			inForce = append(inForce, n)
		case n.leaving(), n.forcedAt(s.now) && !all.leaving(), s.turn.granted():
			inForce = append(inForce, s.begin(n))
		default:
			waiting = append(waiting, n)
		}
	}
	s.waiting = waiting
	return s.withNotices(inForce.sorted())
}

// begin starts a notice's time now, however long it has waited.
func (s snapshot) begin(n notice) notice {
	if n.Since = s.now; n.Kind == rebalance {
		n.Deadline = s.now.Add(s.settings.Timeout)
	}
	return n
}

// turnSettled is false while the host has yet to hear about its turn, as just after a restart.
func (s snapshot) turnSettled() bool { return !s.needsTurn || s.turn.request != 0 }
