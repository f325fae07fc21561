// Package probes asks an account the questions that AWS's documents leave open, and that the sandbox has switches for.
package probes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud"
	"rollcall/internal/tests/acceptance/owned"
	"rollcall/internal/tests/acceptance/wait"
)

// What the probes work on. The stage makes it all.
const (
	// Name is that of the CodeDeploy application, the Auto Scaling group, the cluster, its one service, and a job queue.
	Name = owned.Prefix + "probes"
	// OnX86 and OnARM are compute environments.
	OnX86 = Name + "-x86"
	OnARM = Name + "-arm"
	// Hosts is the size of the group.
	Hosts = 4
	// FailTag makes an install fail on the host that has it with the value "yes".
	FailTag = "probe-fails"
)

// The revisions, which differ only in their keys.
const (
	First  = "probes/1.zip"
	Second = "probes/2.zip"
)

// Answer is what a probe has found.
type Answer string

// The answers.
const (
	Yes     Answer = "yes"
	No      Answer = "no"
	Unknown Answer = "unknown"
)

// Finding is an answer, and what was seen.
type Finding struct {
	Answer Answer
	Seen   string
}

func found(yes bool, seen string, values ...any) (Finding, error) {
	return Finding{map[bool]Answer{true: Yes, false: No}[yes], fmt.Sprintf(seen, values...)}, nil
}

// Probe is one question.
type Probe struct {
	// Name is also that of its deployment group, if it has one, and the key of the tag that the group selects by.
	Name     string
	Question string
	// Switch is the sandbox's, which is true for a yes. It is empty where the sandbox has none.
	Switch string
	Group  *Group
	ask    func(context.Context, *trial) (Finding, error)
}

// Group is how a probe's deployment group differs from the rest.
type Group struct {
	RollsBack bool `json:"rolls_back"`
	// Hangs says that an install takes an hour.
	Hangs bool `json:"-"`
}

// All has the probes in the order to ask them. The last three terminate hosts, or leave hooks on the group.
var All = []Probe{
	{"revision-required", "Does CodeDeploy refuse a catch-up that names no revision?",
		"CodeDeploy.RevisionRequired", &Group{}, revisionRequired},
	{"register-iam", "Does a host's catch-up need codedeploy:RegisterApplicationRevision?", "", &Group{}, registerIAM},
	{"stop-iam", "Can codedeploy:StopDeployment be granted on a deployment group?", "", &Group{}, stopIAM},
	{"rollback-off", "Does a failed catch-up roll back, though it has turned the group's rollback off?",
		"CodeDeploy.EmptyRollbackIgnored", &Group{RollsBack: true}, rollbackOff},
	{"min-healthy", "Is the minimum of healthy hosts counted over a catch-up's targets alone?",
		"CodeDeploy.MinHealthyOverTargets", &Group{}, minHealthy},
	{"fresh-together", "Do new instances install together under OneAtATime?", "CodeDeploy.FreshRunTogether", &Group{}, freshTogether},
	{"partial-success", "Is an instance still outdated after its success in a catch-up that failed?",
		"CodeDeploy.PartialSuccessOutdated", &Group{}, partialSuccess},
	{"after-failed-release", "Does an instance that got a failed release count as having the last good one?",
		"CodeDeploy.FailedReleaseStaysCurrent", &Group{}, afterFailedRelease},
	{"registered-memory", "Does a host register as much memory with ECS as rollcall's estimates allow for?", "", nil, registeredMemory},
	{"drain-twice", "Does ECS refuse to drain a host that is draining?", "ECS.RedrainFails", nil, drainTwice},
	{"constraints", "Do a service's new placement constraints wait for its next deployment?",
		"ECS.ConstraintsAwaitDeployment", nil, constraints},
	{"mixed-queue", "Does Batch refuse a queue whose environments differ in architecture?", "Batch.RefusesMixedQueue", nil, mixedQueue},
	{"stop-delay", "Does a stopped deployment go on waiting for a target that has gone?",
		"CodeDeploy.StopWaitsForEvent", &Group{Hangs: true}, stopDelay},
	{"replace-after-wait", "Does a replacement wait until a hook has let the old instance go?",
		"AutoScaling.ReplaceAfterWait", nil, replaceAfterWait},
	{"tag-pending", "Does a tag filter leave out an instance in Pending:Wait?", "CodeDeploy.TagSkipsPending", &Group{}, tagPending},
}

// Lab is where the probes run, one at a time.
type Lab struct {
	// AWS may do anything, and AsHost only what the host policy allows.
	AWS, AsHost aws.Config
	Bucket      string
	// Speed is how much faster than AWS the account works.
	Speed time.Duration

	// noHosts is why a wait for the hosts has run out. The later probes do not wait again.
	noHosts error
}

// trial is one probe's use of the lab.
type trial struct {
	*Lab
	name string
	// hosts are in service, with both agents running.
	hosts []string
}

// Ask gives Unknown, and the reason, if anything goes otherwise than the probe has planned.
func (l *Lab) Ask(ctx context.Context, p Probe) Finding {
	t := &trial{Lab: l, name: p.Name}
	var finding Finding
	err := l.noHosts
	if err == nil {
		err = t.awaitHosts(ctx)
	}
	if errors.Is(err, wait.ErrInVain) {
		l.noHosts = err
	}
	if err == nil {
		finding, err = p.ask(ctx, t)
	}
	if err != nil {
		return Finding{Unknown, cloud.Explain(err)}
	}
	return finding
}

const (
	// patience is for what must happen, and window for what may not. What AWS does at once, it does within the window.
	patience = 15 * time.Minute
	window   = 3 * time.Minute
	poll     = 3 * time.Second
)

// happens reports whether the condition comes to hold within the window.
func (t *trial) happens(ctx context.Context, holds wait.Condition) (bool, error) {
	return wait.Until(ctx, poll/t.Speed, window/t.Speed, holds)
}

func (t *trial) await(ctx context.Context, what string, holds wait.Condition) error {
	return wait.For(ctx, what, poll/t.Speed, patience, holds)
}
