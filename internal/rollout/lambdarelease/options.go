package lambdarelease

import (
	"encoding/json"
	"regexp"
	"time"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/ssmparam"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// Options is what all three requests take.
type Options struct {
	// Function and Parameter take names or ARNs.
	Function, Alias, Parameter string
	// Smoke, if not "", is the JSON payload of a trial invocation.
	Smoke string
	// Shift has the percentages of the alias's calls that a new version gets in turn, before it gets all.
	Shift []int
	// KeepVersions, unless it is zero, is how many of its newest versions rollcall leaves undeleted.
	KeepVersions int
	// PointerOnly leaves the function to Terraform.
	PointerOnly bool
	// Timeout bounds each wait. Zero means rollout.DefaultTimeout.
	Timeout time.Duration
}

// maxPayload is far below Lambda's limit, because the payload is kept in the journal until the rollout ends.
const maxPayload = 32 << 10

var aliasName = regexp.MustCompile(`^[\w-]*[A-Za-z_-][\w-]*$`)

// check resolves the options, and makes a request's planner from the shared one.
func (o Options) check(plan func(planner) rollout.Planner) (c rollout.Checked, err error) {
	c.Names = []cloud.Name{cloud.Function.Named(usage.Function, o.Function), cloud.Parameter.Named(usage.Parameter, o.Parameter)}
	if o.Function, err = awslambda.Name(o.Function); err != nil {
		return c, err
	}
	if o.Parameter != "" {
		if o.Parameter, err = ssmparam.Name(o.Parameter); err != nil {
			return c, err
		}
	}
	if err := checkShift(o.Shift, o.Alias); err != nil {
		return c, err
	}
	switch {
	case o.Alias != "" && (len(o.Alias) > 128 || !aliasName.MatchString(o.Alias)):
		return c, usage.Errorf("%s %q is not an alias's name", usage.Alias, o.Alias)
	case o.Smoke != "" && (len(o.Smoke) > maxPayload || !json.Valid([]byte(o.Smoke))):
		return c, usage.Errorf("%s must be JSON of at most %d KiB", usage.SmokePayload, maxPayload>>10)
	case o.KeepVersions < 0:
		return c, usage.Errorf("%s must not be negative", usage.KeepVersions)
	case o.PointerOnly && o.KeepVersions > 0:
		return c, usage.Errorf("%s leaves the function alone, so it takes no %s", usage.PointerOnly, usage.KeepVersions)
	case o.PointerOnly && (o.Alias != "" || o.Smoke != ""):
		return c, usage.Errorf("%s leaves the function alone, so it takes neither %s nor %s", usage.PointerOnly, usage.Alias, usage.Smoke)
	}
	o.Timeout, err = rollout.CheckTimeout(o.Timeout)
	c.Target, c.Timeout = o.Function, o.Timeout
	c.Planner = func(s *rollout.Session) rollout.Planner {
		return plan(planner{Options: o, clients: newClients(s, o.Function)})
	}
	return c, err
}
