package hostsreplace

import (
	"cmp"
	"maps"
	"slices"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout/hostpool"
)

func perZone(g asg.Group) map[string]int {
	counts := map[string]int{}
	for _, zone := range g.Zones {
		counts[zone] = 0
	}
	for _, m := range g.Live() {
		counts[m.Zone]++
	}
	return counts
}

// lopsided reports whether a host could move from one zone to another, and leave them more even.
func lopsided(g asg.Group) bool {
	counts := slices.Collect(maps.Values(perZone(g)))
	return len(counts) > 1 && slices.Max(counts)-slices.Min(counts) > 1
}

// choose takes first the hosts that do not serve yet, and then each time one from the fullest zone.
// The canary begins with the busiest host, so that there are tasks to prove it.
func (w *work) choose(g asg.Group, joined []ecscluster.Host, old []asg.Member, count int) (chosen []asg.Member) {
	counts, used := perZone(g), map[string]int{}
	for _, h := range joined {
		if w.Proved == nil && !w.rollback {
			used[h.Instance] = h.Registered.Minus(h.Remaining).MemoryMiB
		}
	}
	rank := func(m asg.Member) int {
		if m.Lifecycle != asg.InService {
			return len(g.Members) + 1
		}
		return counts[m.Zone]
	}
	for len(chosen) < count && len(old) > 0 {
		m := slices.MaxFunc(old, func(a, b asg.Member) int { return cmp.Or(used[a.ID]-used[b.ID], rank(a)-rank(b)) })
		counts[m.Zone]--
		clear(used)
		chosen, old = append(chosen, m), slices.DeleteFunc(old, func(other asg.Member) bool { return other.ID == m.ID })
	}
	return chosen
}

// aim puts each new host in its old one's zone. It is nil if the group must choose.
func (w *work) aim(old []asg.Member) (shares []hostpool.Share) {
	for _, m := range old {
		i := slices.IndexFunc(w.Subnets, func(s hostpool.Share) bool { return s.Zone == m.Zone })
		if i < 0 {
			return nil
		}
		shares = append(shares, w.Subnets[i])
	}
	return shares
}

func hostsOf(members []asg.Member, joined []ecscluster.Host) (hosts []hostpool.Host) {
	for _, m := range members {
		h := hostpool.Host{Instance: m.ID}
		if found := hostpool.Among(joined, []string{m.ID}); len(found) > 0 {
			h.ARN = found[0].ARN
		}
		hosts = append(hosts, h)
	}
	return hosts
}
