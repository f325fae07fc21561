package drain

import (
	"cmp"
	"slices"
	"time"

	"rollcall/agent/config"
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
	ID       string             `json:"id,omitempty"`
	Code     instance.EventCode `json:"code,omitempty"`
	Since    time.Time          `json:"since"`
	Deadline time.Time          `json:"deadline"`
	// Opened is when the handler could start for a departure, since its hook had opened or could not be waited for.
	Opened time.Time `json:"opened,omitzero"`
	// Boot is the boot in which a maintenance notice came into force.
	Boot string `json:"boot,omitempty"`
}

// is reports whether both are one notice, whatever has happened to its deadline.
func (n notice) is(other notice) bool { return n.isLike(other) && n.Since.Equal(other.Since) }

// isLike also takes a notice that has gone and come again.
func (n notice) isLike(other notice) bool { return n.Kind == other.Kind && n.ID == other.ID }

// hooked reports whether Auto Scaling's terminate hook fires for the notice.
func (n notice) hooked() bool { return n.Kind == termination || n.Kind == warmPool }

// leaving reports whether the instance is about to go, for now or for good.
func (n notice) leaving() bool { return n.hooked() || n.Kind == spot }

// forGood reports whether the instance will never serve again.
func (n notice) forGood() bool { return n.Kind == termination || n.Kind == spot && n.ID == "terminate" }

// notices are in order of age, the oldest first.
type notices []notice

// circumstances is what, besides metadata, decides which notices are in force.
type circumstances struct {
	config.Drain
	now  time.Time
	boot string
	// served says that the instance has been in service, and is not merely warming up.
	served bool
	// done lists the maintenance events that the instance has rebooted through.
	done []string
}

// update returns the notices that metadata gives. What metadata did not tell stays as it was.
func (ns notices) update(o instance.Readings, c circumstances) notices {
	next := slices.Clone(ns)
	// replace swaps all notices of some kinds for others, which keep the start
	// and, unless they bring their own, the deadline that they already had.
	replace := func(of []kind, with ...notice) {
		next = slices.DeleteFunc(next, func(n notice) bool { return slices.Contains(of, n.Kind) })
		for _, n := range with {
			was := notice{Since: c.now, Deadline: c.now.Add(c.Timeout), Boot: n.Boot}
			if i := slices.IndexFunc(ns, n.isLike); i >= 0 {
				was = ns[i]
			}
			n.Since, n.Opened, n.Boot = was.Since, was.Opened, was.Boot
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
	return next.sorted()
}

func (ns notices) sorted() notices {
	return slices.SortedStableFunc(slices.Values(ns), func(a, b notice) int {
		return cmp.Or(a.Since.Compare(b.Since), slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind))
	})
}

// upcoming leaves out the events that are over.
func (c circumstances) upcoming(events []instance.Maintenance) []instance.Maintenance {
	return slices.DeleteFunc(slices.Clone(events), func(e instance.Maintenance) bool {
		return slices.Contains(c.done, e.ID) || !e.NotAfter.IsZero() && c.now.After(e.NotAfter)
	})
}

func dueMaintenance(events []instance.Maintenance, c circumstances) (due []notice) {
	for _, e := range c.upcoming(events) {
		if c.OnMaintenance && !c.now.Before(e.NotBefore.Add(-c.MaintenanceLead)) {
			due = append(due, notice{Kind: maintenance, ID: e.ID, Code: e.Code, Deadline: e.NotBefore, Boot: c.boot})
		}
	}
	return due
}

// survivedBy reports whether it is a maintenance event that began before this boot. Metadata
// can go on showing an event for a while after the reboot that it announced.
func (n notice) survivedBy(boot string, now time.Time) bool {
	return n.Kind == maintenance && !n.Code.Stops() && n.Boot != boot && now.After(n.Deadline)
}

// ruling returns the notice whose deadline is the drain's. Once the instance is leaving, the others do not count:
// nothing happens at a rebalance's deadline, and maintenance may begin hours after its own.
func (ns notices) ruling() notice {
	rank := map[kind]int{maintenance: 1, rebalance: 2}
	return slices.MinFunc(ns, func(a, b notice) int { return cmp.Or(rank[a.Kind]-rank[b.Kind], a.Deadline.Compare(b.Deadline)) })
}

// hook returns the notice that a lifecycle hook goes with, if there is one.
func (ns notices) hook() (notice, bool) {
	if i := slices.IndexFunc(ns, notice.hooked); i >= 0 {
		return ns[i], true
	}
	return notice{}, false
}

// with returns a copy in which one notice has been changed.
func (ns notices) with(changed notice) notices {
	ns = slices.Clone(ns)
	ns[slices.IndexFunc(ns, changed.is)] = changed
	return ns
}

func (ns notices) forGood() bool { return slices.ContainsFunc(ns, notice.forGood) }

func (ns notices) leaving() bool { return slices.ContainsFunc(ns, notice.leaving) }

func (ns notices) equal(other notices) bool {
	return slices.EqualFunc(ns, other, func(a, b notice) bool {
		return a.isLike(b) && a.Deadline.Equal(b.Deadline)
	})
}
