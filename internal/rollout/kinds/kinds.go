// Package kinds is the one list of the kinds of rollout. It serves both the
// resuming of a stored rollout and `rollcall iam-policy`.
package kinds

import (
	"slices"

	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/lambdarelease"
)

// kind is a package of rollouts that share a stored state and a policy.
type kind struct {
	// names are those that its journals carry.
	names  []string
	blank  func(*rollout.Session) rollout.Work
	policy policy.Policy
}

var all = []kind{
	{[]string{ecsreplace.Kind}, ecsreplace.Blank, policy.ECSReplace},
	{[]string{ecsdeploy.DeployKind, ecsdeploy.RollbackKind}, ecsdeploy.Blank, policy.ECSDeploy},
	{[]string{batchreplace.Kind}, batchreplace.Blank, policy.BatchReplace},
	{[]string{lambdarelease.ReleaseKind, lambdarelease.PublishKind, lambdarelease.RollbackKind}, lambdarelease.Blank, policy.LambdaRelease},
}

// NewEngine returns an engine that can resume every kind.
func NewEngine(opts rollout.Options) *rollout.Engine {
	opts.Blank = Blank
	return rollout.New(opts)
}

// Blank returns an empty Work for the kind that a journal names, or nil if there is no such kind.
func Blank(s *rollout.Session, name string) rollout.Work {
	if i := slices.IndexFunc(all, func(k kind) bool { return slices.Contains(k.names, name) }); i >= 0 {
		return all[i].blank(s)
	}
	return nil
}

// Policies lists every policy: those of the daemon and the read-only commands, and then each kind's.
func Policies() []policy.Policy {
	policies := []policy.Policy{policy.Host, policy.Operator, policy.ECSDrift, policy.ECSRightsize}
	for _, k := range all {
		policies = append(policies, k.policy)
	}
	return policies
}
