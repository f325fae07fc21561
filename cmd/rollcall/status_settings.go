package main

import (
	"slices"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/gate"
	"rollcall/internal/inspect/status"
	"rollcall/internal/text"
)

// settingsRows names the hosts that lack code because their daemons name no deployment group.
func (s section) settingsRows() (rows []row) {
	lacking := slices.DeleteFunc(slices.Clone(s.Nodes), func(n status.Node) bool { return !n.NotInSettings.HasRollCall() })
	for _, alike := range text.Fold(lacking, func(n status.Node) roster.Fleet { return n.NotInSettings }) {
		fleet := alike[0].NotInSettings
		hosts := s.live(func(n status.Node) bool { return n.NotInSettings == fleet })
		rows = append(rows, rowOf(s.name+"/settings/"+fleet.String(),
			prose(bad, "%s: the revision of %s is missing on %s, where rollcalld names no deployment group", s.name, fleet, idsOf(hosts)),
			prose(plain, "  fix: %s", gate.SettingsFix(fleet))))
	}
	return rows
}
