package config

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/pflag"
)

// DefaultFile is read if it exists and no other file is named.
const DefaultFile = "/etc/rollcall/rollcalld.hcl"

const (
	fileKey        = "config"
	variablePrefix = "ROLLCALL_"
)

// value is a setting as someone gave it.
type value struct {
	key, text string
	origin    string // the flag, the variable, or the file, line and key
}

func flagName(key string) string { return strings.NewReplacer(".", "-", "_", "-").Replace(key) }

func variableName(key string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

// Register adds --config and a flag for each setting.
func Register(flags *pflag.FlagSet) {
	flags.String(fileKey, "", "settings `file`, in HCL or JSON (default "+DefaultFile+", if there)")
	for _, s := range new(Config).settings() {
		if s.key == thenKey {
			flags.StringArray(flagName(s.key), nil, s.help)
			continue
		}
		flags.String(flagName(s.key), s.fallback, s.help)
		if s.fallback == on || s.fallback == off {
			flags.Lookup(flagName(s.key)).NoOptDefVal = on
		}
	}
}

// FlagError adds the nearest valid flag to a parser's error about an unknown one.
func FlagError(flags *pflag.FlagSet, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	typed := unknown.GetSpecifiedName()
	if oneDash := unknown.GetSpecifiedShortnames(); oneDash != "" {
		typed, _, _ = strings.Cut(oneDash, "=")
	}
	return fmt.Errorf("%w; the nearest valid flag is --%s", err, nearest(typed, names))
}

// Load takes each setting from its flag, or else from environ (as os.Environ
// gives it), the file, or its default. The flags must have been through Register
// and parsed. A wrong value is an error even where another overrides it, so that
// it is not first found on the day that the override goes.
func Load(flags *pflag.FlagSet, environ []string) (Config, error) {
	c := Default()
	settings := c.settings()
	var keys []string
	for _, s := range settings {
		keys = append(keys, s.key)
	}

	given, badVariables := fromEnvironment(environ, append(keys, fileKey))
	given = append(given, fromFlags(flags, append(keys, fileKey))...)
	filed, badFile := fromChosenFile(given, keys)
	given = append(filed, given...)

	problems := []error{badFile, badVariables}
	for _, v := range given {
		if i := slices.Index(keys, v.key); i >= 0 {
			if err := settings[i].set(v.text); err != nil {
				problems = append(problems, fmt.Errorf("%s: %.120q %w", v.origin, v.text, err))
			}
		}
	}
	if err := errors.Join(problems...); err != nil {
		return Config{}, err
	}
	if err := c.checkGroups(given); err != nil {
		return Config{}, err
	}
	return c, nil
}

// winner is the last value given for a key, or the zero value.
func winner(given []value, key string) value {
	for _, v := range slices.Backward(given) {
		if v.key == key {
			return v
		}
	}
	return value{key: key}
}

func together(given []value, a, b string) error {
	set, unset := winner(given, a), winner(given, b)
	if set.text == "" {
		set, unset = unset, set
	}
	if set.text == "" || unset.text != "" {
		return nil
	}
	return fmt.Errorf("%s: needs %s too (--%s, or %s)", set.origin, unset.key, flagName(unset.key), variableName(unset.key))
}

func fromChosenFile(given []value, keys []string) ([]value, error) {
	if chosen := winner(given, fileKey); chosen.text != "" {
		return fromFile(chosen.text, keys)
	}
	values, err := fromFile(DefaultFile, keys)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return values, err
}

func fromFlags(flags *pflag.FlagSet, keys []string) []value {
	var values []value
	for _, key := range keys {
		if f := flags.Lookup(flagName(key)); f != nil && f.Changed {
			text := f.Value.String()
			if list, isList := f.Value.(pflag.SliceValue); isList {
				text = strings.Join(list.GetSlice(), "\n")
			}
			values = append(values, value{key, text, "--" + f.Name})
		}
	}
	return values
}

// typoDistance tells a misspelt variable from one that is for another program.
const typoDistance = 2

func fromEnvironment(environ, keys []string) ([]value, error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = variableName(key)
	}
	var (
		values   []value
		problems []error
	)
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		text = strings.TrimSuffix(text, "\r") // from an environment file with CRLF
		if !strings.HasPrefix(name, variablePrefix) || text == "" {
			continue
		}
		if name == variableName(thenKey) {
			text = strings.Join(strings.Fields(text), "\n") // names may hold commas
		}
		if i := slices.Index(names, name); i >= 0 {
			values = append(values, value{keys[i], text, name})
		} else if near := nearest(name, names); distance(name, near) <= typoDistance {
			problems = append(problems, fmt.Errorf("unknown variable %q; the nearest valid one is %s", name, near))
		}
	}
	return values, errors.Join(problems...)
}

// nearest prefers a name that ends in what was typed: "ttl" means lease.ttl,
// though "table" is fewer edits away.
func nearest(typed string, names []string) string {
	tail := typed[strings.LastIndexByte(typed, '.')+1:]
	for _, name := range names {
		if strings.HasSuffix(name, "."+tail) || strings.HasSuffix(name, "-"+tail) {
			return name
		}
	}
	return slices.MinFunc(names, func(a, b string) int { return distance(typed, a) - distance(typed, b) })
}

func distance(a, b string) int {
	return levenshtein.Distance(strings.ToLower(a), strings.ToLower(b), nil)
}
