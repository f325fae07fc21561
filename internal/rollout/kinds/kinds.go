// Package kinds is the one list of the kinds of rollout. It serves both the
// resuming of a stored rollout and `rollcall iam-policy`.
package kinds

import (
	"slices"

	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/rollout/codedeployrelease"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/hostsreplace"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/lambdarelease"
)

// kind is a package of rollouts that share a stored state and a policy.
type kind struct {
	// names are those that its journals carry.
	names   []string
	restore func(*rollout.Session, *journal.Journal) (rollout.Work, error)
	policy  policy.Policy
}

var all = []kind{
	{[]string{ecssteps.ReplaceKind}, ecsreplace.Restore, policy.ECSReplace},
	{[]string{ecssteps.DeployKind, ecssteps.RollbackKind}, restoreECS, policy.ECSDeploy},
	{[]string{batchreplace.Kind}, batchreplace.Restore, policy.BatchReplace},
	{[]string{batchreplace.HandoverKind}, batchreplace.RestoreHandover, policy.BatchHandover},
	{
		[]string{lambdarelease.ReleaseKind, lambdarelease.PublishKind, lambdarelease.RollbackKind, lambdarelease.KeepKind},
		lambdarelease.Restore, policy.LambdaRelease,
	},
	{[]string{codedeployrelease.ReleaseKind, codedeployrelease.RollbackKind}, codedeployrelease.Restore, policy.CodeDeployRelease},
	{[]string{hostsreplace.ReplaceKind, hostsreplace.RollbackKind}, hostsreplace.Restore, policy.HostsReplace},
}

// NewEngine returns an engine that can resume every kind.
func NewEngine(opts rollout.Options) *rollout.Engine {
	opts.Restore = Restore
	return rollout.New(opts)
}

// Restore returns a stored rollout's work, or nil if there is no such kind.
func Restore(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
	if i := slices.IndexFunc(all, func(k kind) bool { return slices.Contains(k.names, j.Kind) }); i >= 0 {
		return all[i].restore(s, j)
	}
	return nil, nil
}

// ECSRollback completes a rollback, so that a release which came onto fresh hosts goes back onto fresh hosts.
func ECSRollback(r ecsdeploy.Rollback) rollout.Request {
	r.OnFreshHosts = ecsreplace.Rollback
	return r
}

// ECSOnFreshHosts completes Terraform's replacement, so that it deploys in place where hosts cannot be replaced.
func ECSOnFreshHosts(r ecsreplace.Request) rollout.Request {
	r.IfNeeded, r.InPlace = true, ecsdeploy.InPlace
	return r
}

func restoreECS(s *rollout.Session, j *journal.Journal) (rollout.Work, error) {
	if ecsreplace.Carries(j) {
		return ecsreplace.Restore(s, j)
	}
	return ecsdeploy.Restore(s, j)
}

// Policies lists every policy: those of the daemon and the read-only commands, and then each kind's.
func Policies() []policy.Policy {
	policies := []policy.Policy{policy.Host, policy.Operator, policy.Plan, policy.ECSDrift, policy.ECSRightsize}
	for _, k := range all {
		policies = append(policies, k.policy)
	}
	return policies
}
