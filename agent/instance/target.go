package instance

import (
	"regexp"
	"strings"
)

// TargetState is the lifecycle state that Auto Scaling is taking the instance to. It
// is not the present state: it reads InService all through a launch hook. It is
// empty outside a group, and for a moment after launch.
type TargetState string

// The targets that are not in the warm pool.
const (
	InService  TargetState = "InService"
	Terminated TargetState = "Terminated"
	Standby    TargetState = "Standby"
	Detached   TargetState = "Detached"
)

// Warm reports whether the instance is bound for the warm pool, or in it.
func (t TargetState) Warm() bool { return strings.HasPrefix(string(t), "Warmed:") }

// Away reports whether the instance is out of service, or on its way out. A
// target that this build does not know is not.
func (t TargetState) Away() bool { return t == Terminated || t == Standby || t.Warm() }

var targetForm = regexp.MustCompile(`^[A-Za-z]{1,32}(:[A-Za-z]{1,32}){0,3}$`)

func parseTargetState(body string) (TargetState, error) {
	if body != "" && !targetForm.MatchString(body) {
		return "", malformed(body)
	}
	return TargetState(body), nil
}
