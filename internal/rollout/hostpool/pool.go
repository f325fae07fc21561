// Package hostpool adds hosts to an Auto Scaling group, holds them, retires others, and restores the group.
//
// It knows nothing of why. A kind of rollout chooses the old hosts, and says when the group can do without them.
package hostpool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/cloud/asg"
	"rollcall/internal/cloud/ecscluster"
	"rollcall/internal/rollout"
	"rollcall/internal/text"
)

// Pool is the stored state of one exchange of old hosts for new.
type Pool struct {
	Group   string        `json:"group"`
	Timeout time.Duration `json:"timeout"`
	// Subnet is set if launches must name one, and Spread divides them among zones. Format 1 may have only the first.
	Subnet string  `json:"subnet,omitempty"`
	Spread []Share `json:"spread,omitempty"`

	// Original is what the group's sizes go back to: as they were found, with any changes that others have made since.
	Original Sizes `json:"original"`
	// Surge is set once Original.Desired no longer gives the size that the group is raised to.
	Surge int `json:"surge,omitempty"`
	// Members are the instances that the group had before it was raised.
	Members []string `json:"members"`
	// Old are the hosts to replace.
	Old []Host `json:"old"`
	// OldProtected says that they had scale-in protection, which their successors therefore keep, but for so many that had none.
	OldProtected   bool `json:"old_protected,omitempty"`
	OldUnprotected int  `json:"old_unprotected,omitempty"`
	// KeepsCapacity says that old hosts stay, as many as a scale-out meanwhile calls for.
	KeepsCapacity bool `json:"keeps_capacity,omitempty"`
	// AllowOutage names the services that may be down while they move.
	AllowOutage []string `json:"allow_outage,omitempty"`
	// Recovers says that the hosts that stay may be bad ones, so that a service need only not go down.
	Recovers bool `json:"recovers,omitempty"`

	// What follows is stored before it is done, so that it is undone and no more.
	Suspended bool     `json:"suspended,omitempty"`
	Protected []string `json:"protected,omitempty"`
	// Launches numbers the launches in that subnet, for their tokens.
	Launches int `json:"launches,omitempty"`
	// Surplus are the new hosts that are not needed: all of them in an undo, and one for each old host that has died.
	Surplus []Host `json:"surplus,omitempty"`
	// Raised is finished once the sizes have been put back, and Drained once every old host has been seen DRAINING.
	Raised  progress `json:"raised,omitempty"`
	Drained progress `json:"drained,omitempty"`
	// Lowered is notYet for as long as the old hosts have not been given up.
	Lowered progress `json:"lowered,omitempty"`
	// DrainedByOthers are the old hosts that were DRAINING before the rollout asked.
	DrainedByOthers []string `json:"drained_by_others,omitempty"`
	// Moved are the services that must be well again before an old host goes.
	Moved []Moved `json:"moved,omitempty"`

	Clients Clients `json:"-"`
	process `json:"-"`
}

// Clients are made once, so that each keeps its connections and its retry quota.
type Clients struct {
	AWS aws.Config
	ASG *asg.Client
	// Cluster is nil if the hosts are in none.
	Cluster *ecscluster.Cluster
}

// process is what only the running process knows.
type process struct {
	// held says that it has raised the group, or seen it raised, so that a lower minimum from now on is someone else's doing.
	held bool
	// protected are the instances that it has protected. If ECS or a person lifts that, it is left so.
	protected []string
	// launched has the subnet of each launch that AWS has accepted.
	launched []string
}

// Sizes are a group's bounds and desired capacity.
type Sizes struct {
	Min     int `json:"min"`
	Max     int `json:"max"`
	Desired int `json:"desired"`
}

// Share is the new hosts that go to one zone.
type Share struct {
	Subnet string `json:"subnet"`
	Zone   string `json:"zone"`
	Hosts  int    `json:"hosts"`
}

// progress is how far a change has got that someone else could make too. Format 1
// may have none, so the zero value must mean that the change may have been made.
type progress string

const (
	notYet   progress = "not yet"
	asked    progress = ""
	finished progress = "finished"
)

// Of returns the pool of a group that has yet to be raised.
func Of(g asg.Group, timeout time.Duration) Pool {
	p := Pool{Group: g.Name, Timeout: timeout, Original: Sizes{g.Min, g.Max, g.Desired}, Raised: notYet, Drained: notYet, Lowered: notYet}
	for _, m := range g.Members {
		p.Members = append(p.Members, m.ID)
	}
	return p
}

// Aim has the new hosts launched in the given subnets. With none, the group chooses.
func (p *Pool) Aim(shares []Share) {
	p.Subnet, p.Spread = "", nil
	for _, same := range text.Fold(shares, func(s Share) string { return s.Subnet }) {
		p.Subnet, p.Spread = shares[0].Subnet, append(p.Spread, Share{same[0].Subnet, same[0].Zone, len(same)})
	}
}

// Follow goes on from an earlier exchange of the same rollout, whose last writes a read may not show yet.
func (p *Pool) Follow(last *Pool) {
	p.Launches = last.Launches + 1 // a launch's token must never come again, even if that launch failed
	p.Original = Sizes{last.Original.Min, last.Original.Max, last.finalSize()}
}

// Size is the group's while old and new hosts run together.
func (p *Pool) Size() int { return cmp.Or(p.Surge, p.Original.Desired+len(p.Old)) }

// Held reports whether this process has seen the group raised.
func (p *Pool) Held() bool { return p.held }

// Begun reports whether the group may have been raised.
func (p *Pool) Begun() bool { return p.Raised != notYet }

// KeepsOld reports whether the old hosts have not been given up yet.
func (p *Pool) KeepsOld() bool { return p.Lowered == notYet }

// Reopen lets ShrinkBack follow a Retire that was cut short.
func (p *Pool) Reopen() { p.Raised = asked }

// Leftover is what a person would have to tidy, if the group were left raised.
func (p *Pool) Leftover() string {
	o := p.Original
	return fmt.Sprintf("%s may still be raised from min %d, desired %d, max %d, with %s suspended and instances protected from scale-in",
		p.Group, o.Min, o.Desired, o.Max, rebalancing)
}

// Fresh lists the live members that the group did not have at the start.
func (p *Pool) Fresh(g asg.Group) []asg.Member {
	return slices.DeleteFunc(g.Live(), func(m asg.Member) bool { return slices.Contains(p.Members, m.ID) })
}

// Launched is the goal that the group has a new host for each old one.
func (p *Pool) Launched(ctx context.Context, r *rollout.Run, fresh []asg.Member) (rollout.Move, error) {
	missing := len(p.Old) - len(fresh)
	if missing <= 0 {
		return rollout.Move{}, nil
	}
	waiting := text.Count(missing, "host") + " not launched yet"
	failure, err := p.Clients.ASG.LaunchFailure(ctx, p.Group, r.Started())
	if failure != "" {
		waiting += ": " + failure
	}
	return rollout.Move{Says: waiting}, err
}

// Joined describes the cluster's hosts, if there is a cluster.
func (p *Pool) Joined(ctx context.Context) ([]ecscluster.Host, error) {
	if p.Clients.Cluster == nil {
		return nil, nil
	}
	return p.Clients.Cluster.Hosts(ctx)
}
