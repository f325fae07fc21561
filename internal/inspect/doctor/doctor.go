// Package doctor looks for the set-ups that make a scale-out, a drain or a
// replacement go wrong, and gives the fix for each. It only reads.
package doctor

import (
	"fmt"
	"slices"
	"time"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/inspect/advice"
)

// Subject is what to examine. The table always is; the rest may be empty.
type Subject struct {
	ScalingGroup string
	Fleet        roster.Fleet
	// Service stands for the whole cluster if it names no service.
	Service ecsservice.Name
	// Hook, LaunchHook and DrainTimeout are the daemons' settings.
	Hook, LaunchHook string
	DrainTimeout     time.Duration
}

// Finding is one trap.
type Finding struct {
	// Check is a stable name for the kind of trap.
	Check   string `json:"check"`
	Subject string `json:"subject"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	// Command, if set, is an AWS CLI command that makes the fix.
	Command string `json:"command,omitempty"`
}

// Report is what was looked at, and what was found.
type Report struct {
	Examined []string  `json:"examined"`
	Findings []Finding `json:"findings"`
	// Notes are suggestions. Nothing is wrong if they are ignored.
	Notes []Finding `json:"notes,omitempty"`
	// Ignored are the findings that were set aside on request.
	Ignored []Finding `json:"ignored,omitempty"`
	// TableUnusable says that nothing can be read from it, which is a finding.
	TableUnusable bool `json:"-"`
}

// UnfinishedRollout is the one check whose findings the caller adds.
const UnfinishedRollout = "unfinished_rollout"

// Checks names every check.
var Checks = []string{
	"missing_table", "unusable_table", "table_ttl_off", UnfinishedRollout,
	"missing_deployment_group", "unfit_deployment_group", "no_revision", "broken_group", "stalled_deployment", "serial_catch_up",
	"stopped_instance", "not_examined", "unordered_group", "missing_turn_tag", "tag_problem", "out_of_order",
	"missing_group", "unselected_group", "warm_pool_with_tags", "lost_launch_hook", "several_launch_hooks",
	"short_grace_period", "no_daemon", "empty_settings",
	"no_launch_hook", "launch_hook_transition", "launch_hook_default", "launch_hook_timeout", "launch_hook_no_daemon",
	"launch_hook_unreached", "hold_problem",
	"suspended_process", "missing_hook", "hook_default", "hook_timeout", "second_scaling_policy",
	"limits_allow_no_drain", "limits_allow_outage", "no_headroom", "zone_mismatch", "task_fits_no_host", "no_tasks",
}

// Ignore sets aside the findings of some checks, and drops their notes.
func (r *Report) Ignore(checks []string) {
	ignored := func(f Finding) bool { return slices.Contains(checks, f.Check) }
	r.Ignored = slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return !ignored(f) })
	r.Findings, r.Notes = slices.DeleteFunc(r.Findings, ignored), slices.DeleteFunc(r.Notes, ignored)
}

// facts is everything that was read. The checks are pure functions of it.
type facts struct {
	Subject
	tableProblem error
	expiryOff    bool
	// daemons holds the instances on which one runs. It is nil if the table could not be read.
	daemons map[string]daemon
	// machines holds the members of groups with the launch hook, and the nodes of fleets that select by turn tag.
	machines map[string]ec2instance.Machine
	now      time.Time

	// deploymentGroups starts with the subject's own, and goes on with the others of its hosts.
	deploymentGroups []deploymentGroupFacts
	// denied are those others that the operator may not read.
	denied []roster.Fleet
	groups []groupFacts
	// missingGroups were named, by the operator or the deployment group, but do not exist.
	missingGroups []string
	services      []serviceFacts
}

type deploymentGroupFacts struct {
	roster.Snapshot
	// group is nil if it is missing.
	group  *awscodedeploy.Group
	advice []advice.Advice
	// stopped holds the stopped instances that its tag filters select.
	stopped []ec2instance.Machine
}

type groupFacts struct {
	asg.Group
	hooks    []asg.Hook
	policies []asg.Policy
	settings settingsFacts
}

type serviceFacts struct {
	ecsservice.Service
	name  ecsservice.Name
	needs ecscluster.Needs
	// hosts counts those that run it, in a group or not.
	hosts int
	// placements has one entry for each group that the service runs in.
	placements []placement
}

type placement struct {
	group groupFacts
	// hosts is how many of the group's run the service.
	hosts   int
	zones   []string // the service's
	subnets []ec2instance.Subnet
	offers  []ecscluster.TypeOffer
}

// findings collects those of one subject.
type findings struct {
	subject    string
	all, notes *[]Finding
}

// asNotes collects the same subject's notes.
func (f findings) asNotes() findings {
	f.all = f.notes
	return f
}

// add records a finding if the condition holds. The arguments go to the problem.
func (f findings) add(when bool, check, fix, problem string, args ...any) {
	if when {
		*f.all = append(*f.all, Finding{Check: check, Subject: f.subject, Problem: fmt.Sprintf(problem, args...), Fix: fix})
	}
}
