package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// Export checks the settings that were given as flags, and returns them as a
// settings file for another host. It reads nothing of this one. The file is in
// the JSON form, where no text is a template.
func Export(flags *pflag.FlagSet) ([]byte, error) {
	var (
		c        Config
		given    []value
		problems []error
		document = map[string]any{}
	)
	for _, s := range c.settings() {
		for _, v := range fromFlags(flags, []string{s.key}) {
			given = append(given, v)
			if err := s.set(v.text); err != nil {
				problems = append(problems, fmt.Errorf("%s: %.120q %w", v.origin, v.text, err))
			}
			members, name := document, v.key
			if block, key, nested := strings.Cut(v.key, "."); nested {
				if document[block] == nil {
					document[block] = map[string]any{}
				}
				members, name = document[block].(map[string]any), key
			}
			if members[name] = v.text; v.key == thenKey {
				members[name] = append([]string{}, entriesOf(v.text)...)
			}
		}
	}
	if err := errors.Join(append(problems, c.checkGroups(given))...); err != nil {
		return nil, err
	}
	file, err := json.MarshalIndent(document, "", "  ")
	return append(file, '\n'), err
}
