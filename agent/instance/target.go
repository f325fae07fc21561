package instance

import (
	"regexp"
	"strings"
)

// Target is the lifecycle state that Auto Scaling is taking the instance to. It
// is not the present state: it reads InService all through a launch hook. It is
// empty outside a group, and for a moment after launch.
type Target string

// The targets that are not in the warm pool.
const (
	InService  Target = "InService"
	Terminated Target = "Terminated"
	Standby    Target = "Standby"
	Detached   Target = "Detached"
)

// Warm reports whether the instance is bound for the warm pool, or in it.
func (t Target) Warm() bool { return strings.HasPrefix(string(t), "Warmed:") }

// Away reports whether the instance is out of service, or on its way out. A
// target that this build does not know is not.
func (t Target) Away() bool { return t == Terminated || t == Standby || t.Warm() }

var targetForm = regexp.MustCompile(`^[A-Za-z]{1,32}(:[A-Za-z]{1,32}){0,3}$`)

func parseTarget(body string) (Target, error) {
	if body != "" && !targetForm.MatchString(body) {
		return "", malformed(body)
	}
	return Target(body), nil
}
