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
		given    []value
		problems []error
		document = map[string]any{}
	)
	for _, s := range new(Config).settings() {
		for _, v := range fromFlags(flags, []string{s.key}) {
			given = append(given, v)
			if err := s.set(v.text); err != nil {
				problems = append(problems, fmt.Errorf("%s: %.120q %w", v.origin, v.text, err))
			}
			block, name, nested := strings.Cut(v.key, ".")
			if !nested {
				document[v.key] = v.text
			} else if members, ok := document[block].(map[string]string); ok {
				members[name] = v.text
			} else {
				document[block] = map[string]string{name: v.text}
			}
		}
	}
	if err := errors.Join(append(problems, together(given, applicationKey, groupKey))...); err != nil {
		return nil, err
	}
	file, err := json.MarshalIndent(document, "", "  ")
	return append(file, '\n'), err
}
