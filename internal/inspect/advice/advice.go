// Package advice finds the two things that keep new instances from their code until
// a person acts: a broken Auto Scaling group, and a deployment that waits for
// instances that will not answer. It only reads, and gives the AWS CLI command for each.
package advice

import (
	"context"
	"fmt"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/fleet/store"
)

const (
	// lookTimeout keeps a throttled account from holding up the report that advice only adds to.
	lookTimeout = 20 * time.Second
	// lookAgainAfter spares CodeDeploy's low rate limit from a status that is being watched.
	lookAgainAfter = 30 * time.Second
)

// Advice is a problem, with the AWS CLI command that ends it.
type Advice struct {
	// Check is a stable name for the kind of problem.
	Check   string `json:"check"`
	Problem string `json:"problem"`
	// Fix says what Command does.
	Fix     string `json:"fix"`
	Command string `json:"command"`
}

// Adviser is for one goroutine.
type Adviser struct {
	aws   aws.Config
	table *store.Table
	// profile is the AWS profile for the commands, or "".
	profile string
	looks   map[roster.Fleet]look
	// histories outlast a look, by deployment group id, so that one that was throttled is carried on by the next.
	histories map[string]*awscodedeploy.History
}

type look struct {
	at     time.Time
	broken []brokenGroup
	err    error
}

// New makes no call. profile is the one that the user chose, if any.
func New(cfg aws.Config, table *store.Table, profile string) *Adviser {
	return &Adviser{
		aws: cfg, table: table, profile: profile, looks: map[roster.Fleet]look{}, histories: map[string]*awscodedeploy.History{},
	}
}

// About advises on a fleet. It makes no call unless the records show trouble.
// With an error, it still returns what the records alone tell.
func (a *Adviser) About(ctx context.Context, s roster.Snapshot) ([]Advice, error) {
	return a.AboutMembers(ctx, s, nil)
}

// AboutMembers is About for a caller that knows of instances that may have no record.
func (a *Adviser) AboutMembers(ctx context.Context, s roster.Snapshot, members []string) ([]Advice, error) {
	if !s.Fleet.HasRollCall() {
		return nil, nil
	}
	last := a.looks[s.Fleet]
	if time.Since(last.at) >= lookAgainAfter {
		limited, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		last.broken, last.err = a.findBroken(limited, s, members)
		last.at = time.Now()
		a.looks[s.Fleet] = last
	}
	all := a.aboutStall(s)
	for _, g := range last.broken {
		all = append(all, Advice{
			Check: "broken_group", Problem: g.describe(s.Fleet),
			Fix: "empty " + g.name + ", so that catch-ups stop failing on it",
			// The maximum too, or a scaling policy would fill it again.
			Command: a.command("autoscaling", "update-auto-scaling-group", "--auto-scaling-group-name", g.name,
				"--min-size", "0", "--max-size", "0", "--desired-capacity", "0"),
		})
	}
	return all, last.err
}

// aboutStall believes the ledger only while a leader keeps it up to date.
func (a *Adviser) aboutStall(s roster.Snapshot) []Advice {
	stall, now := s.Ledger.Stall, a.table.Clock.Now()
	led := s.Lease.Owner != "" && slices.ContainsFunc(s.Nodes, func(n roster.Node) bool { return n.ID == s.Lease.Holder && !n.Silent(now) })
	if stall == nil || stall.Stopped || stall.Spared || !led || !awscodedeploy.IsID(stall.Deployment) {
		return nil
	}
	return []Advice{{
		Check: "stalled_deployment",
		Problem: fmt.Sprintf("Deployment %s waits only for %s. It holds up every other for up to an hour.",
			stall.Deployment, stall.Awaited()),
		Fix:     "stop it, and the roll call starts its next round",
		Command: a.command("deploy", "stop-deployment", "--deployment-id", stall.Deployment, "--no-auto-rollback-enabled"),
	}}
}

func (a *Adviser) command(args ...string) string {
	args = append(args, "--region", a.aws.Region)
	if a.profile != "" {
		args = append(args, "--profile", a.profile)
	}
	return "aws " + shellescape.QuoteCommand(args)
}
