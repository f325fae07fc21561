package drain

import (
	"slices"

	"github.com/hashicorp/go-hclog"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/text"
)

func (d *Drainer) logChanges(before, s snapshot) {
	if s.Host != before.Host {
		d.log.Info("joined", "cluster", text.Line(s.Host.Cluster), "host", text.Line(s.Host.ARN))
	}
	for _, n := range s.Notices {
		switch i := slices.IndexFunc(before.Notices, n.is); {
		case i < 0:
			d.log.Info("notice", "kind", n.Kind, "id", text.Line(n.ID), "deadline", n.Deadline)
		case n.hooked() && n.Deadline.Before(before.Notices[i].Deadline):
			d.log.Warn("the hook cannot hold the instance for the whole drain time-out", "deadline", n.Deadline)
		}
	}
	if len(s.Notices) == 0 && len(before.Notices) > 0 {
		d.log.Info("no notice is in force any more")
	}
	if why := s.whyWaiting(); why != "" && why != before.whyWaiting() {
		d.log.Info("not draining yet", "because", text.Line(why))
	}
	for _, c := range s.endedSince(before) {
		d.metrics.calls.WithLabelValues(string(c.Result)).Inc()
		if c.Result == succeeded {
			d.log.Info("the handler has finished", "notice", c.Notice.Kind, "undo", c.Undo)
		} else {
			d.log.Error("the handler failed", "notice", c.Notice.Kind, "undo", c.Undo, "problem", text.Line(c.Detail))
		}
	}
}

func (d *Drainer) logBlockers(before, now *roster.Drain) {
	if now == nil {
		return
	}
	for _, b := range now.Blockers {
		if b.Handler != "" || before != nil && slices.Contains(before.Blockers, b) {
			continue
		}
		level := hclog.Info
		if b.Stuck() {
			level = hclog.Warn
		}
		d.log.Log(level, "waiting", "for", text.Line(b.String()))
	}
}

func (d *Drainer) logEnd(s snapshot, how outcome) {
	d.metrics.drains.WithLabelValues(string(how)).Inc()
	switch how {
	case emptied:
		d.log.Info("the host is empty")
	case timedOut:
		var left []string
		for _, b := range s.blockers() {
			left = append(left, b.String())
		}
		if len(left) == 0 {
			left = append(left, "unknown: ECS never said")
		}
		d.log.Error("the deadline has passed", "notice", s.Notices.ruling().Kind, "left", text.Line(text.Some(left, 100)))
	case cancelled:
	}
}
