package drain

import (
	"slices"
	"time"

	"rollcall/agent/instance"
)

// kind is a reason to drain. Kinds appear in JSON and as a metric label.
type kind string

const (
	termination kind = "termination"
	warmPool    kind = "warm_pool"
	spot        kind = "spot"
	maintenance kind = "maintenance"
	rebalance   kind = "rebalance"
)

var kinds = []kind{termination, warmPool, spot, maintenance, rebalance}

// notice is one reason to drain. Its times are on the wall clock and are stored,
// so a restart grants no more time.
type notice struct {
	Kind kind `json:"kind"`
	// ID is a maintenance event's id, or a Spot notice's action.
	ID       string    `json:"id,omitempty"`
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline"`
	// Boot is the boot in which a maintenance notice came into force.
	Boot string `json:"boot,omitempty"`
}

// is reports whether both are one notice, whatever has happened to its deadline.
func (n notice) is(other notice) bool {
	return n.Kind == other.Kind && n.ID == other.ID && n.Since.Equal(other.Since)
}

// hooked reports whether Auto Scaling's terminate hook fires for the notice.
func (n notice) hooked() bool { return n.Kind == termination || n.Kind == warmPool }

// forGood reports whether the instance will never serve again.
func (n notice) forGood() bool { return n.Kind == termination || n.Kind == spot && n.ID == "terminate" }

// notices are those in force, oldest first.
type notices []notice

// circumstances is what, besides metadata, decides which notices are in force.
type circumstances struct {
	now           time.Time
	boot          string
	timeout, lead time.Duration
	// served says that the instance has been in service, and is not merely warming up.
	served bool
	// done lists the maintenance events that the instance has rebooted through.
	done []string
}

// update returns the notices in force. What metadata did not tell stays as it was.
func (ns notices) update(o instance.Readings, c circumstances) notices {
	next := slices.Clone(ns)
	// replace swaps all notices of some kinds for others, which keep the start
	// and, unless they bring their own, the deadline that they already had.
	replace := func(of []kind, with ...notice) {
		next = slices.DeleteFunc(next, func(n notice) bool { return slices.Contains(of, n.Kind) })
		for _, n := range with {
			was := notice{Since: c.now, Deadline: c.now.Add(c.timeout), Boot: n.Boot}
			if i := slices.IndexFunc(ns, func(o notice) bool { return o.Kind == n.Kind && o.ID == n.ID }); i >= 0 {
				was = ns[i]
			}
			n.Since, n.Boot = was.Since, was.Boot
			if n.Deadline.IsZero() {
				n.Deadline = was.Deadline
			}
			next = append(next, n)
		}
	}

	departures := []kind{termination, warmPool}
	switch target := o.TargetState.Value; {
	case target == instance.Terminated || target == "Warmed:Terminated":
		replace(departures, notice{Kind: termination})
	case target.Warm() && c.served:
		replace(departures, notice{Kind: warmPool})
	case target == instance.InService || target == instance.Standby || target == instance.Detached:
		replace(departures)
	}
	if s := o.Spot.Value; s.Action != "" {
		replace([]kind{spot}, notice{Kind: spot, ID: s.Action, Deadline: s.Time})
	} else if o.Spot.Known {
		replace([]kind{spot})
	}
	if !o.Rebalance.Value.IsZero() {
		replace([]kind{rebalance}, notice{Kind: rebalance})
	} else if o.Rebalance.Known {
		replace([]kind{rebalance})
	}
	if o.Maintenance.Known {
		replace([]kind{maintenance}, dueMaintenance(o.Maintenance.Value, c)...)
	}
	slices.SortStableFunc(next, func(a, b notice) int {
		if a.Since.Equal(b.Since) {
			return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind)
		}
		return a.Since.Compare(b.Since)
	})
	return next
}

func dueMaintenance(events []instance.Maintenance, c circumstances) (due []notice) {
	for _, e := range events {
		over := slices.Contains(c.done, e.ID) || !e.NotAfter.IsZero() && c.now.After(e.NotAfter)
		if !over && !c.now.Before(e.NotBefore.Add(-c.lead)) {
			due = append(due, notice{Kind: maintenance, ID: e.ID, Deadline: e.NotBefore, Boot: c.boot})
		}
	}
	return due
}

// survived lists the maintenance events that began before this boot. Metadata
// can go on showing an event for a while after the reboot that it announced.
func (ns notices) survived(boot string, now time.Time) (events []string) {
	for _, n := range ns {
		if n.Kind == maintenance && n.Boot != boot && now.After(n.Deadline) {
			events = append(events, n.ID)
		}
	}
	return events
}

// earliest returns the notice whose deadline applies: the earliest live one. A
// deadline that had passed before the newest notice came is not live, so
// maintenance that is overdue never cuts a termination short. A Spot deadline
// always is, since AWS enforces it.
func (ns notices) earliest() notice {
	anchor := ns[len(ns)-1]
	if hooked, ok := ns.hook(); ok {
		anchor = hooked
	}
	ruling := anchor
	for _, n := range ns {
		live := n.Kind == spot || n.Deadline.After(anchor.Since) && n.Deadline.After(n.Since)
		if live && n.Deadline.Before(ruling.Deadline) {
			ruling = n
		}
	}
	return ruling
}

// hook returns the notice that a lifecycle hook goes with, if there is one.
func (ns notices) hook() (notice, bool) {
	if i := slices.IndexFunc(ns, notice.hooked); i >= 0 {
		return ns[i], true
	}
	return notice{}, false
}

// noLaterThan brings one notice's deadline forward to a limit, unless that is zero.
func (ns notices) noLaterThan(n notice, limit time.Time) notices {
	if !limit.IsZero() && limit.Before(n.Deadline) {
		ns = slices.Clone(ns)
		ns[slices.IndexFunc(ns, n.is)].Deadline = limit
	}
	return ns
}

func (ns notices) forGood() bool { return slices.ContainsFunc(ns, notice.forGood) }

// leaving reports whether the instance is about to go, for now or for good.
func (ns notices) leaving() bool {
	return slices.ContainsFunc(ns, func(n notice) bool { return n.hooked() || n.Kind == spot })
}

func (ns notices) equal(other notices) bool {
	return slices.EqualFunc(ns, other, func(a, b notice) bool {
		return a.Kind == b.Kind && a.ID == b.ID && a.Deadline.Equal(b.Deadline)
	})
}
