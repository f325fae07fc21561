package usage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// advice is an error that names flags. It keeps them as values, so that another interface can give its own names for them.
type advice struct {
	error
	format string
	args   []any
}

func (a advice) Unwrap() error { return a.error }

// Advise is fmt.Errorf for an error whose arguments include a Flag.
func Advise(format string, args ...any) error {
	return advice{fmt.Errorf(format, args...), format, args}
}

// Error means that a request is wrong in itself, whatever the state of the account.
type Error struct {
	error
	// Flag is the first that it names, or "".
	Flag Flag
}

func (e Error) Unwrap() error { return e.error }

// Errorf returns an Error.
func Errorf(format string, args ...any) error {
	e := Error{error: Advise(format, args...)}
	for _, arg := range args {
		if flag, isFlag := arg.(Flag); isFlag && e.Flag == "" {
			e.Flag = flag
		}
	}
	return e
}

// Naming has the names that an interface gives to flags. The command line's is nil.
type Naming map[Flag]string

// Of returns a flag's name.
func (n Naming) Of(flag Flag) string { return cmp.Or(n[flag], flag.String()) }

// Within returns a text that quotes an error, with each advice in the error formatted anew. Users' own text is left as it is.
func (n Naming) Within(quote string, err error) string {
	switch e := err.(type) { //nolint:errorlint // it walks the chain itself
	case advice:
		args := slices.Clone(e.args)
		for i, arg := range args {
			if flag, isFlag := arg.(Flag); isFlag {
				args[i] = n.Of(flag)
			}
		}
		return n.Within(strings.Replace(quote, e.Error(), fmt.Errorf(e.format, args...).Error(), 1), e.error)
	case interface{ Unwrap() error }:
		return n.Within(quote, e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			quote = n.Within(quote, inner)
		}
	}
	return quote
}
