package codedeploy

func (d *Deployment) begin() {
	s := d.Group.s
	d.Status, d.StartTime = InProgress, s.w.Now()
	base := d.fleet
	if s.Switches.MinHealthyOverTargets {
		base = len(d.queue)
	}
	d.batch = base - s.configs[d.Config](base)
	switch {
	case d.stopCode != "":
		d.end(d.stopCode)
	case d.Creator != ByLaunch && d.stopForAlarms():
	case d.Revision == "":
		d.end("REVISION_MISSING")
	case len(d.queue) == 0 && d.OutdatedOnly && d.fleet > 0 && s.Switches.EmptyCatchUpSucceeds:
		d.end("")
	case len(d.queue) == 0:
		d.end("NO_INSTANCES")
	case len(d.queue) > maxTargets:
		d.end("OVER_MAX_INSTANCES")
	case d.batch <= 0:
		d.end("HEALTH_CONSTRAINTS_INVALID")
	default:
		d.advance()
	}
}

func (d *Deployment) advanceIfIdle() {
	if d.running == 0 {
		d.advance()
	}
}

// advance starts the next batch, or ends the deployment. A host that failed
// stays out of service, so each failure shrinks the batches after it.
func (d *Deployment) advance() {
	g, room := d.Group, d.batch-d.failures
	switch {
	case d.stopCode != "":
		d.end(d.stopCode)
		return
	case len(d.queue) == 0 && d.passes > 0 && room >= 0:
		d.end("")
		return
	case len(d.queue) == 0 || room <= 0:
		d.end("HEALTH_CONSTRAINTS")
		return
	case g.s.w.Now().Sub(d.StartTime) >= maxDuration:
		d.end("TIMEOUT")
		return
	}
	var later []*Target
	for _, t := range d.queue {
		fresh := g.s.Switches.FreshRunTogether && g.host(t.InstanceID).recorded == ""
		if d.running >= room && !fresh {
			later = append(later, t)
			continue
		}
		d.running++
		t.start()
	}
	d.queue = later
}

// end finishes the deployment: with an error code, as Failed or Stopped.
func (d *Deployment) end(code string) {
	g, s := d.Group, d.Group.s
	d.Status, d.ErrorCode, d.EndTime = Succeeded, code, s.w.Now()
	switch {
	case d.stopCode != "":
		d.Status = Stopped
	case code != "":
		d.Status = Failed
	}
	s.w.Notef("deployment %s %s", d.ID, d.Status)
	if !s.Switches.UntriedStayPending {
		for _, t := range d.queue {
			t.Status, t.updated = Skipped, d.EndTime
		}
	}
	if d.ended != nil {
		d.ended()
	}
	if d.Creator == ByLaunch {
		return
	}
	g.active = nil
	if d.Status != Succeeded {
		d.afterFailure()
		return
	}
	if !d.OutdatedOnly || !s.Switches.OutdatedAgainstGroup || g.Revision == "" {
		g.Revision, g.succeeded = d.Revision, d
	}
	g.followOn(d)
}

func (d *Deployment) afterFailure() {
	g, switches := d.Group, d.Group.s.Switches
	forget := switches.FailedReleaseStaysCurrent
	if d.OutdatedOnly {
		forget = switches.PartialSuccessOutdated
	}
	tried := []string{}
	for _, t := range d.Targets {
		if t.Status == Succeeded && forget {
			g.host(t.InstanceID).recorded = t.before
		}
		if t.Status == Succeeded || t.Status == Failed {
			tried = append(tried, t.InstanceID)
		}
	}
	if !d.AutoRollback || d.Status == Stopped || g.Revision == "" {
		return
	}
	rollback := g.again(ByRollback)
	rollback.rollbackOf = d.ID
	if d.OutdatedOnly && switches.RollbackOnlyTargets {
		rollback.only = tried
	}
	rollback.start()
	d.rolledBackBy = rollback.ID
}
