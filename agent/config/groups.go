package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"rollcall/internal/fleet/roster"
)

// maxFurther keeps the list, which each of a host's records repeats, small.
const maxFurther = 9

// maxTagKey is the longest key that EC2 allows a tag.
const maxTagKey = 128

// ParseGroups reads a list of further deployment groups, each written APP/GROUP.
func ParseGroups(written []string) (fleets []roster.Fleet, _ error) {
	if len(written) > maxFurther {
		return nil, fmt.Errorf("may name at most %d deployment groups", maxFurther)
	}
	for _, entry := range written {
		var f roster.Fleet
		f.Application, f.Group, _ = strings.Cut(entry, "/")
		switch {
		case f.Application == "" || f.Group == "" || checkCodeDeployName(f.Application) != nil || checkCodeDeployName(f.Group) != nil:
			return nil, errors.New("must name each deployment group as APP/GROUP, with at most 100 characters in each name")
		case utf8.RuneCountInString(f.TurnTag().Key) > maxTagKey:
			return nil, fmt.Errorf("names a deployment group whose turn tag, rollcall:APP/GROUP, would be over EC2's limit of %d characters: %s",
				maxTagKey, f)
		case slices.Contains(fleets, f):
			return nil, fmt.Errorf("names %s twice", f)
		}
		fleets = append(fleets, f)
	}
	return fleets, nil
}

func entriesOf(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, "\n")
}

func groups(field *[]roster.Fleet) func(string) error {
	return func(s string) (err error) {
		*field, err = ParseGroups(entriesOf(s))
		return err
	}
}

// checkGroups checks the settings that name deployment groups against each other.
func (c *Config) checkGroups(given []value) error {
	first, then := roster.Fleet{Application: c.CodeDeploy.Application, Group: c.CodeDeploy.Group}, winner(given, thenKey)
	switch err := together(given, applicationKey, groupKey); {
	case err != nil || then.text == "":
		return err
	case !first.HasRollCall():
		return together(given, thenKey, groupKey)
	case slices.Contains(c.CodeDeploy.Then, first):
		return fmt.Errorf("%s: names %s, which is the first deployment group already", then.origin, first)
	}
	return nil
}
