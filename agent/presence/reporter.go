// Package presence keeps this node's own record: registered at start, rewritten
// on each change and once a minute, and marked on a clean stop.
package presence

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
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

// Options is what a Reporter needs.
type Options struct {
	Roster   *roster.Roster
	Instance string
	// Boot differs from one boot of the instance to the next.
	Boot     string
	StateDir string
	// Order is the host's deployment groups, if it has several. Each has its own Reporter.
	Order []roster.Fleet
	// Parallel and Handler are reported for the doctor.
	Parallel, Handler bool
	// Lost, if set, is called on finding that the table has lost the node's proof. It must not block.
	Lost func()
	Loop *health.Loop
	// Registry is used only by the first group's.
	Registry prometheus.Registerer
}

// Reporter is the one writer of this node's presence. It is safe for concurrent use.
type Reporter struct {
	opts      Options
	file      *statefile.File[saved]
	saving    chan struct{} // holds a token while the file is in use
	write     pace.Wakeup
	changed   pace.Wakeup
	heartbeat prometheus.Gauge
	// further says that this is not the host's first group.
	further bool
	// These are for Run alone, and are zero before the first write.
	fleetListed, memberListed time.Time
	// earlier gets the presence that the daemon's last run left, and is closed once the table has been heard.
	earlier      chan roster.Presence
	heardEarlier bool
	// rewrite has the next pass write everything, whatever was written before.
	rewrite atomic.Bool

	mu          sync.Mutex
	saved       saved
	installed   string
	agentDetail string
	turn        roster.Turn
	tagProblem  string
	launch      roster.Launch
	host        roster.Host
	stored      roster.Node
	registered  bool
}

// saved is what outlasts a restart, so that a serving node is ready again at
// once, even while the table cannot be reached.
type saved struct {
	Fleet       roster.Fleet         `json:"fleet"`
	Boot        string               `json:"boot"`
	Incarnation string               `json:"life"`
	Away        instance.TargetState `json:"away,omitempty"`
	Answered    bool                 `json:"answered,omitempty"`
	Proof       *roster.Verdict      `json:"proof,omitempty"`
	past
}

// past is the part that also outlasts a reboot.
type past struct {
	Joined time.Time `json:"joined,omitzero"`
	Tagged time.Time `json:"tagged,omitzero"`
	Served bool      `json:"served,omitempty"`
}

// New reads the state folder, and makes no call.
func New(opts Options) *Reporter {
	name, further := "node.json", slices.Index(opts.Order, opts.Roster.Fleet) > 0
	if further {
		name, opts.Registry = fmt.Sprintf("node-%.6x.json", sha256.Sum256([]byte(opts.Roster.Fleet.String()))), nil
	}
	file, m, err := statefile.Open[saved](opts.StateDir, name, opts.Instance)
	if err != nil {
		opts.Loop.Log().Warn("starting without saved state", "problem", cloud.Explain(err))
	}
	if m.Proof != nil && m.Joined.IsZero() {
		m.Served = true // an older daemon wrote it, and did not say
	}
	if m.Fleet != opts.Roster.Fleet {
		m.past = past{Served: m.Served}
	}
	if m.Boot != opts.Boot || m.Fleet != opts.Roster.Fleet || m.Incarnation == "" {
		// The first incarnation is named for the boot, so that it survives a lost file.
		m = saved{Fleet: opts.Roster.Fleet, Boot: opts.Boot, Incarnation: text.Head(opts.Boot, 13), past: m.past}
	}
	return &Reporter{
		opts: opts, further: further, file: file, saved: m, stored: roster.Node{ID: opts.Instance},
		earlier: make(chan roster.Presence, 1), saving: make(chan struct{}, 1), write: pace.NewWakeup(), changed: pace.NewWakeup(),
		heartbeat: promauto.With(opts.Registry).NewGauge(prometheus.GaugeOpts{
			Name: "rollcall_last_heartbeat_timestamp_seconds",
			Help: "When this node last wrote its record to the table; 0 if it never has.",
		}),
	}
}

// Changed receives when the node's presence or record changes. It has one listener.
func (r *Reporter) Changed() <-chan struct{} { return r.changed }

// Earlier yields the presence that the daemon's last run left in the table, if it left one, and is then closed.
func (r *Reporter) Earlier() <-chan roster.Presence { return r.earlier }

// View is the node as its own daemon knows it.
type View struct {
	roster.Node
	// Registered says that the table holds a presence from this run.
	Registered bool
	// ProofStored says that the table, and not only this daemon, has its proof.
	ProofStored bool
	// Stored is the launch as the table last showed it.
	Stored roster.Launch
	// AgentSeen says that the CodeDeploy agent has run, even if it is not this group's turn.
	AgentSeen bool
}

// View returns the node with its present presence. Once proven it stays so for
// the rest of its incarnation, whatever happens to its record, unless a leader withdraws the proof.
func (r *Reporter) View() View {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := View{Node: r.stored, Registered: r.registered, AgentSeen: r.saved.Answered}
	if r.stored.Presence != nil {
		v.Stored = r.stored.Presence.Launch
	}
	presence := r.presence()
	v.Presence = &presence
	v.ProofStored = v.Proven()
	if r.saved.Proof != nil {
		v.Verdict, v.Unreadable = r.saved.Proof, nil
	}
	return v
}

func (r *Reporter) now() time.Time { return r.opts.Roster.Table.Clock.Now().Truncate(time.Millisecond) }

func (r *Reporter) presence() roster.Presence {
	return roster.Presence{
		Version: buildinfo.Version(), Heartbeat: r.now(), Incarnation: r.saved.Incarnation,
		Order: r.opts.Order, Turn: r.turn, Quiet: r.further && r.saved.Proof != nil,
		Answered: r.saved.Answered && r.turn == roster.Turn{}, Installed: r.installed, Away: string(r.saved.Away),
		AgentDetail: r.agentDetail, Parallel: r.opts.Parallel, Handler: r.opts.Handler,
		Joined: r.saved.Joined, Served: r.saved.Served, Tagged: r.saved.Tagged, TagProblem: r.tagProblem, Launch: r.launch,
		Host: r.host,
	}
}

// update applies a change and, if there was one, has it written.
func (r *Reporter) update(change func() bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if change() {
		r.write.Wake()
		r.changed.Wake()
	}
}

// Answer records that the CodeDeploy agent was seen running during that incarnation.
func (r *Reporter) Answer(incarnation string) {
	r.update(func() bool {
		news := incarnation == r.saved.Incarnation && !r.saved.Answered
		r.saved.Answered, r.agentDetail = r.saved.Answered || news, ""
		return news
	})
}

// SetAgentDetail records how the look for the agent failed. New words alone wait for
// the next heartbeat, since a check may print different ones each time.
func (r *Reporter) SetAgentDetail(detail string) {
	r.update(func() bool {
		news := r.agentDetail == "" && detail != ""
		r.agentDetail = detail
		return news
	})
}

// SetTurn records what the host's other groups mean for this one.
func (r *Reporter) SetTurn(turn roster.Turn) {
	r.update(func() bool {
		news := turn != r.turn
		r.turn = turn
		return news
	})
}

// SetTagged records how the setting of the host's turn tag went.
func (r *Reporter) SetTagged(problem string) {
	r.update(func() bool {
		if problem == "" {
			r.saved.Tagged = r.now()
		}
		news := problem == "" || r.tagProblem == ""
		r.tagProblem = problem
		return news
	})
}

// SetServed records that the host is ready, or has been. That matters only to a
// group whose revision it lacks, so for the others it waits for the next heartbeat.
func (r *Reporter) SetServed() {
	r.update(func() bool {
		news := !r.saved.Served && r.saved.Proof == nil
		r.saved.Served = true
		return news
	})
}

// SetLaunch records how the ready check and the launch hook stand. New words from
// the check wait for the next heartbeat, since it may print different ones each time.
func (r *Reporter) SetLaunch(launch roster.Launch) {
	r.update(func() bool {
		before := r.launch
		r.launch, r.saved.Served = launch, r.saved.Served || launch.Check.Phase == roster.CheckPassed
		firstWords := before.Check.Detail == "" && launch.Check.Detail != ""
		return firstWords || launch.Check.Phase != before.Check.Phase || launch.Hold != before.Hold
	})
}

// SetInstalled records the deployment that the agent's files name.
func (r *Reporter) SetInstalled(deployment string) {
	r.update(func() bool {
		news := deployment != r.installed
		r.installed = deployment
		return news
	})
}

// SetHost records the node's state in its ECS cluster, and its drains.
func (r *Reporter) SetHost(host roster.Host) {
	r.update(func() bool {
		r.host = host
		return true
	})
}

// SetTargetState records where Auto Scaling is taking the instance. A return to
// service starts a new incarnation, since releases may have passed it by meanwhile.
func (r *Reporter) SetTargetState(target instance.TargetState) {
	r.update(func() bool {
		switch m := &r.saved; {
		case target.Away() && target != m.Away:
			m.Away = target
		case m.Away != "" && (target == instance.InService || target == instance.Detached):
			*m = m.nextIncarnation()
		default:
			return false
		}
		return true
	})
}

// StartAfresh starts a new incarnation, which needs its own proof.
func (r *Reporter) StartAfresh() {
	r.update(func() bool {
		away := r.saved.Away
		r.saved = r.saved.nextIncarnation()
		r.saved.Away = away
		return true
	})
}

func (s saved) nextIncarnation() saved {
	return saved{Fleet: s.Fleet, Boot: s.Boot, Incarnation: rand.Text()[:13], past: s.past}
}

// Refresh reads the node's record, for news of its verdict.
func (r *Reporter) Refresh(ctx context.Context) error {
	node, err := r.opts.Roster.Node(ctx, r.opts.Instance)
	if err == nil {
		r.Observe(node)
	}
	return err
}

// Observe takes in the node's record, wherever it was read.
func (r *Reporter) Observe(node roster.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	proves := func(v *roster.Verdict) bool {
		return v != nil && v.State == roster.Ready && v.Incarnation == r.saved.Incarnation
	}
	if proves(r.stored.Verdict) && !proves(node.Verdict) && r.opts.Lost != nil {
		r.opts.Lost()
	}
	r.stored = node
	switch v, proof := node.Verdict, r.saved.Proof; {
	case v == nil:
	case proves(v):
		r.saved.Proof = v
	case proof != nil && v.GroupID != proof.GroupID, v.Disturbed != "" && v.Incarnation == r.saved.Incarnation:
		r.saved.Proof = nil
	}
}

// Save saves what a restart needs. Run does so on each pass; call it to
// keep new proof without waiting for the next.
func (r *Reporter) Save() error {
	r.saving <- struct{}{}
	defer func() { <-r.saving }()
	r.mu.Lock()
	state := r.saved
	r.mu.Unlock() // a slow disk must not hold up the readers
	return r.file.Save(state)
}
