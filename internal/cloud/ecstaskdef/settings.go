package ecstaskdef

import (
	"encoding/json"

	"rollcall/internal/cloud"
)

// Settings is all that a definition means, but for its images and rollcall's fences. It has each variable
// and each member under a name of its own, such as "api.environment.STAGE" or "memory".
func (d Definition) Settings() (map[string]string, error) {
	draft, err := d.Edited(Edit{Unfence: true})
	if err != nil {
		return nil, err
	}
	input, settings := meaning(draft.input), map[string]string{}
	var containers []cloud.Document
	if err := input.Get("containerDefinitions", &containers); err != nil {
		return nil, err
	}
	delete(input, "containerDefinitions")
	input.Flatten("", settings)
	for i, container := range containers {
		prefix := d.Images()[i].Container + "."
		delete(container, "image")
		for _, list := range []string{"environment", "secrets"} {
			var variables []cloud.Document
			if err := container.Get(list, &variables); err != nil {
				return nil, err
			}
			delete(container, list)
			for _, variable := range variables { // of two with one name, the last wins
				var name string
				_ = json.Unmarshal(variable["name"], &name) // one with no name is kept under ""
				settings[prefix+list+"."+name] = variable.Canonical()
			}
		}
		container.Flatten(prefix, settings)
	}
	return settings, nil
}
