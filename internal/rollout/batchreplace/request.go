package batchreplace

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"rollcall/internal/cloud"
	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/cloud/ssmparam"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// Request asks for a compute environment to be changed. It is stored with the rollout.
type Request struct {
	// Environment, Canary and Parameter take names or ARNs.
	Environment string `json:"environment"`
	awsbatch.Change
	// Canary is a job definition to prove green with.
	Canary      string `json:"canary,omitempty"`
	KeepNewName bool   `json:"keep_new_name,omitempty"`
	// Force swaps even if nothing has changed, as for Batch's newest default AMI.
	Force bool `json:"force,omitempty"`
	// AllowFullQueue lets a queue with no room for green live on its other two environments.
	AllowFullQueue bool `json:"allow_full_queue,omitempty"`
	// Parameter is the SSM parameter that holds the AMI.
	Parameter string `json:"parameter,omitempty"`
	// Timeout limits the canary and each drain. With zero a drain has no limit.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Check implements rollout.Request.
func (r Request) Check() (c rollout.Checked, err error) {
	c.Names = []cloud.Name{
		cloud.ComputeEnvironment.Named(usage.Environment, r.Environment),
		cloud.JobDefinition.Named(usage.Canary, r.Canary),
		cloud.Parameter.Named(usage.Parameter, r.Parameter),
	}
	if r.Environment, err = awsbatch.Name(r.Environment); err != nil {
		return c, err
	}
	if r.Parameter != "" {
		if r.Parameter, err = ssmparam.Name(r.Parameter); err != nil {
			return c, err
		}
	}
	switch {
	case r.AMI != "" && !isAMI(r.AMI):
		return c, usage.Errorf("%s %q is not an AMI's id", usage.AMI, r.AMI)
	case r.Timeout < 0:
		return c, usage.Errorf("%s must not be negative", usage.Timeout)
	}
	c.Target, c.Once = r.Environment, true // a copy may have taken another name
	c.Planner = func(s *rollout.Session) rollout.Planner { return planner{r, s} }
	return c, cmp.Or(checkTags(usage.InstanceTag, r.InstanceTags), checkTags(usage.Tag, r.Tags))
}

// namesChange reports whether the request says what is to differ. Without that, it follows the launch template.
func (r Request) namesChange() bool {
	return r.AMI != "" || len(r.InstanceTags)+len(r.Tags) > 0 || r.Force
}

// aboutInstances is false if only the environment's own tags are to change.
func (r Request) aboutInstances() bool {
	return r.AMI != "" || len(r.InstanceTags) > 0 || r.Force || len(r.Tags) == 0
}

var isAMI = regexp.MustCompile(`^ami-[0-9a-z]{1,32}$`).MatchString

// checkTags holds tags to AWS's limits.
func checkTags(flag usage.Flag, tags map[string]string) error {
	if len(tags) > 50 {
		return usage.Errorf("%s may be given at most 50 times", flag)
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		switch pair := key + "=" + tags[key]; {
		case key == "" || !utf8.ValidString(pair) || strings.ContainsFunc(pair, unicode.IsControl):
			return usage.Errorf("%s %.80q must be KEY=VALUE, in printable text", flag, pair)
		case utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(tags[key]) > 256:
			return usage.Errorf("%s %.80q: a key has at most 128 characters, and a value 256", flag, pair)
		case strings.HasPrefix(strings.ToLower(key), "aws:"):
			return usage.Errorf("%s %q: keys that start with aws: are AWS's own", flag, key)
		}
	}
	return nil
}
