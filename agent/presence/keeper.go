// Package presence keeps this node's own record: registered at start, rewritten
// on each change and once a minute, and marked on a clean stop.
package presence

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"rollcall/agent/health"
	"rollcall/agent/instance"
	"rollcall/agent/statefile"
	"rollcall/internal/buildinfo"
	"rollcall/internal/cloud"
	"rollcall/internal/fleet/roster"
	"rollcall/internal/pace"
	"rollcall/internal/text"
)

const (
	// maxStoredBlockers keeps a draining host's record to a few kilobytes.
	maxStoredBlockers = 20
	// A host may not read the directory, so it mends a lost entry by writing it again.
	// The fleet's entry is needed for status. The node's own only spares the gate a search.
	enlistEvery     = 5 * time.Minute
	listMemberEvery = 6 * time.Hour
)

// Options is what a Keeper needs.
type Options struct {
	Roster   *roster.Roster
	Instance string
	// Boot differs from one boot of the instance to the next.
	Boot     string
	StateDir string
	// Parallel is reported for the doctor.
	Parallel bool
	Loop     *health.Loop
	Registry prometheus.Registerer
}

// Keeper is the one writer of this node's presence. It is safe for concurrent use.
type Keeper struct {
	opts      Options
	file      *statefile.File[memory]
	write     pace.Bell
	changed   pace.Bell
	heartbeat prometheus.Gauge
	// These are for Run alone, and are zero before the first write.
	enlisted, listed time.Time

	mu          sync.Mutex
	memory      memory
	installed   string
	agentDetail string
	joining     bool
	drain       *roster.Drain
	stored      roster.Node
	registered  bool
}

// memory is what outlasts a restart, so that a serving node is ready again at
// once, even while the table cannot be reached.
type memory struct {
	Fleet    roster.Fleet    `json:"fleet"`
	Boot     string          `json:"boot"`
	Life     string          `json:"life"`
	Away     instance.Target `json:"away,omitempty"`
	Answered bool            `json:"answered,omitempty"`
	Proof    *roster.Verdict `json:"proof,omitempty"`
}

// New reads the state folder, and makes no call.
func New(opts Options) *Keeper {
	file, m, err := statefile.Open[memory](opts.StateDir, "node.json", opts.Instance)
	if err != nil {
		opts.Loop.Log().Warn("starting without saved state", "problem", cloud.Explain(err))
	}
	if m.Boot != opts.Boot || m.Fleet != opts.Roster.Fleet || m.Life == "" {
		// The first life is named for the boot, so that it survives a lost file.
		m = memory{Fleet: opts.Roster.Fleet, Boot: opts.Boot, Life: text.Head(opts.Boot, 13)}
	}
	return &Keeper{
		opts: opts, file: file, memory: m, stored: roster.Node{ID: opts.Instance},
		write: pace.NewBell(), changed: pace.NewBell(),
		heartbeat: promauto.With(opts.Registry).NewGauge(prometheus.GaugeOpts{
			Name: "rollcall_last_heartbeat_timestamp_seconds",
			Help: "When this node last wrote its record to the table; 0 if it never has.",
		}),
	}
}

// Changed rings when the node's presence or record changes. It has one listener.
func (k *Keeper) Changed() <-chan struct{} { return k.changed }

// View is the node as its own daemon knows it.
type View struct {
	roster.Node
	// Registered says that the table holds a presence from this run.
	Registered bool
	// ProofStored says that the table, and not only this daemon, has its proof.
	ProofStored bool
}

// View returns the node with its present presence. Once proven it stays so for
// the rest of its life, whatever happens to its record.
func (k *Keeper) View() View {
	k.mu.Lock()
	defer k.mu.Unlock()
	v := View{Node: k.stored, Registered: k.registered}
	presence := k.presence()
	v.Presence = &presence
	v.ProofStored = v.Proven()
	if k.memory.Proof != nil {
		v.Verdict, v.Unreadable = k.memory.Proof, nil
	}
	return v
}

func (k *Keeper) presence() roster.Presence {
	return roster.Presence{
		Version: buildinfo.Version(), Heartbeat: k.opts.Roster.Table.Clock.Now().Truncate(time.Millisecond), Life: k.memory.Life,
		Answered: k.memory.Answered, Installed: k.installed, Away: string(k.memory.Away),
		AgentDetail: k.agentDetail, Parallel: k.opts.Parallel, Joining: k.joining, Drain: k.drain,
	}
}

// update applies a change and, if there was one, has it written.
func (k *Keeper) update(change func() bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if change() {
		k.write.Ring()
		k.changed.Ring()
	}
}

// Answer records that the CodeDeploy agent was seen running during life.
func (k *Keeper) Answer(life string) {
	k.update(func() bool {
		news := life == k.memory.Life && !k.memory.Answered
		k.memory.Answered, k.agentDetail = k.memory.Answered || news, ""
		return news
	})
}

// SetAgentDetail records how the look for the agent failed. New words alone wait for
// the next heartbeat, since a check may print different ones each time.
func (k *Keeper) SetAgentDetail(detail string) {
	k.update(func() bool {
		news := k.agentDetail == "" && detail != ""
		k.agentDetail = detail
		return news
	})
}

// SetInstalled records the deployment that the agent's files name.
func (k *Keeper) SetInstalled(deployment string) {
	k.update(func() bool {
		news := deployment != k.installed
		k.installed = deployment
		return news
	})
}

// SetHost records the node's standing in its ECS cluster.
func (k *Keeper) SetHost(joining bool, drain *roster.Drain) {
	k.update(func() bool {
		k.joining, k.drain = joining, drain
		return true
	})
}

// SetTarget records where Auto Scaling is taking the instance. A return to
// service starts a new life, since releases may have passed it by meanwhile.
func (k *Keeper) SetTarget(target instance.Target) {
	k.update(func() bool {
		switch m := &k.memory; {
		case target.Away() && target != m.Away:
			m.Away = target
		case m.Away != "" && (target == instance.InService || target == instance.Detached):
			*m = memory{Fleet: m.Fleet, Boot: m.Boot, Life: rand.Text()[:13]}
		default:
			return false
		}
		return true
	})
}

// Refresh reads the node's record, for news of its verdict.
func (k *Keeper) Refresh(ctx context.Context) error {
	node, err := k.opts.Roster.Node(ctx, k.opts.Instance)
	if err == nil {
		k.Observe(node)
	}
	return err
}

// Observe takes in the node's record, wherever it was read.
func (k *Keeper) Observe(node roster.Node) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stored = node
	switch v, proof := node.Verdict, k.memory.Proof; {
	case v == nil:
	case v.State == roster.Ready && v.Life == k.memory.Life:
		k.memory.Proof = v
	case proof != nil && v.GroupID != proof.GroupID:
		k.memory.Proof = nil
	}
}

// Remember saves what a restart needs. Run does so on each pass; call it to
// keep new proof without waiting for the next.
func (k *Keeper) Remember() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.file.Save(k.memory)
}

// Run keeps the record until ctx ends, and then marks it stopped.
func (k *Keeper) Run(ctx context.Context) {
	pace.Poll(ctx, k.write, pace.Backoff{Min: time.Second, Max: 30 * time.Second}, func(ctx context.Context) (time.Duration, error) {
		// This comes first also because its reply sets the clock for the first heartbeat.
		err := k.enlist(ctx)
		if !k.enlisted.IsZero() {
			err = cmp.Or(k.announce(ctx, false), err)
		}
		return pace.Jitter(roster.HeartbeatEvery), err
	}, func(err error) { k.opts.Loop.Turned(errors.Join(err, k.Remember())) })

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	err := k.Remember()
	if !k.enlisted.IsZero() {
		err = errors.Join(err, k.announce(last, true))
	}
	if err != nil {
		k.opts.Loop.Log().Warn("could not record the stop", "problem", cloud.Explain(err))
	}
}

// enlist writes the directory entries that are due.
func (k *Keeper) enlist(ctx context.Context) error {
	if time.Since(k.enlisted) >= enlistEvery {
		if err := k.opts.Roster.Enlist(ctx); err != nil {
			return err
		}
		k.enlisted = time.Now()
	}
	if time.Since(k.listed) >= listMemberEvery {
		if err := k.opts.Roster.ListMember(ctx, k.opts.Instance); err != nil {
			return err
		}
		k.listed = time.Now()
	}
	return nil
}

func (k *Keeper) announce(ctx context.Context, stopped bool) error {
	k.mu.Lock()
	select {
	case <-k.write: // this write carries every change so far
	default:
	}
	last, presence := k.stored, k.presence()
	k.mu.Unlock()
	presence.Stopped = stopped
	if presence.Drain != nil {
		short := *presence.Drain
		short.Blockers = short.Blockers[:min(len(short.Blockers), maxStoredBlockers)]
		presence.Drain = &short
	}

	node, err := k.opts.Roster.Announce(ctx, last, presence)
	if err != nil && node.Unreadable == nil {
		return err
	}
	k.Observe(node)
	k.mu.Lock()
	k.registered = err == nil
	k.mu.Unlock()
	k.changed.Ring()
	if err == nil {
		k.heartbeat.Set(float64(presence.Heartbeat.Unix()))
	}
	return err
}
