// Package doctor looks for the set-ups that make a scale-out, a drain or a
// replacement go wrong, and gives the fix for each. It only reads.
package doctor

import (
	"fmt"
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
	Service      ecsservice.Name
	// Hook and DrainTimeout are the daemons' settings.
	Hook         string
	DrainTimeout time.Duration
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
}

// facts is everything that was read. The checks are pure functions of it.
type facts struct {
	Subject
	tableProblem error
	expiryOff    bool
	// daemons holds the instances on which one runs. It is nil if the table could not be read.
	daemons map[string]roster.Presence
	advice  []advice.Advice

	// deploymentGroup is nil if there is none to examine, or it is missing.
	deploymentGroup *awscodedeploy.Group
	groups          []groupFacts
	// missingGroups were named, by the operator or the deployment group, but do not exist.
	missingGroups []string
	service       *serviceFacts
}

type groupFacts struct {
	asg.Group
	hooks    []asg.Hook
	policies []asg.Policy
}

type serviceFacts struct {
	ecsservice.Service
	needs ecscluster.Needs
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
	subject string
	all     *[]Finding
}

// add records a finding if the condition holds. The arguments go to the problem.
func (f findings) add(when bool, check, fix, problem string, args ...any) {
	if when {
		*f.all = append(*f.all, Finding{Check: check, Subject: f.subject, Problem: fmt.Sprintf(problem, args...), Fix: fix})
	}
}
