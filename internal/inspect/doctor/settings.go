package doctor

import (
	"context"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
	"rollcall/internal/inspect/gate"
	"rollcall/internal/text"
)

// settingsFacts is the gate's judgement of a group in which a daemon has empty settings.
type settingsFacts struct {
	misconfigured []gate.Misconfigured
	// denial is what kept the gate from judging, and hidden counts what IAM kept from its search.
	denial error
	hidden int
}

// readSettings makes no call for a group whose daemons all have something to do.
func (e *examiner) readSettings(ctx context.Context, table *store.Table) error {
	check := gate.NewSettingsCheck(e.cfg, table)
	for i, g := range e.groups {
		if len(e.membersWhose(g, daemon.unconfigured)) == 0 {
			continue
		}
		found, err := check.Misconfigured(ctx, g.Name)
		// A denial becomes a note, so that the other checks still run.
		if err != nil && cloud.Classify(err) != cloud.Denied {
			return err
		}
		e.groups[i].settings = settingsFacts{misconfigured: found, denial: err, hidden: check.Hidden()}
	}
	return nil
}

func (s settingsFacts) check(found findings) {
	for _, alike := range text.Fold(s.misconfigured, func(m gate.Misconfigured) roster.Fleet { return m.Fleet }) {
		var ids []string
		for _, m := range alike {
			ids = append(ids, m.ID)
		}
		fleet := alike[0].Fleet
		found.add(true, "empty_settings", gate.SettingsFix(fleet),
			"the revision of %s is missing on %s, where rollcalld names no deployment group", fleet, text.Some(ids, fewHosts))
	}
	const fix = "apply the operator policy that `rollcall iam-policy` prints"
	const doubt = "some of its daemons have empty settings, and CodeDeploy may serve their hosts"
	if s.denial != nil {
		found.asNotes().add(true, "not_examined", fix, "%s: %s", doubt, cloud.Explain(s.denial))
		return
	}
	found.asNotes().add(s.hidden > 0, "not_examined", fix, "%s: IAM hides %d of its applications and deployment groups", doubt, s.hidden)
}
