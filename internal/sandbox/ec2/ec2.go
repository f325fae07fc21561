// Package ec2 is the sandbox's instances. Methods assume that the world is held.
package ec2

import (
	"cmp"
	"maps"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// State is an instance's state as EC2 reports it.
type State string

// The states. Stopping and shutting down take no time here.
const (
	Pending    State = "pending"
	Running    State = "running"
	Stopped    State = "stopped"
	Terminated State = "terminated"
)

// Event is something that observers are told about an instance.
type Event int

// The events, in the order of an instance's life.
const (
	PoweredOn Event = iota // EC2 says running, though nothing on it runs yet
	Booted                 // user-data has finished and services are up
	ShutDown               // a booted instance's processes have ended
	Halted                 // it is stopped or terminated
)

const (
	// DefaultBootTime is how long an instance takes from launch to Booted.
	DefaultBootTime = 40 * time.Second
	// DeadAMI gives instances that EC2 calls running, and on which nothing ever starts.
	DeadAMI     = "ami-0000000000000dead"
	defaultType = "m5.large"
	defaultAMI  = "ami-0123456789abcdef0"
	powerOnTime = 10 * time.Second
)

// Spec says what to launch. Every field has a default.
type Spec struct {
	Type, AMI, Zone string
	Tags            map[string]string
	BootTime        time.Duration
	// UserData and Spot are only described.
	UserData string
	Spot     bool
}

// Instance is one machine.
type Instance struct {
	Spec
	ID string
	// LaunchTime is its last start, and Created its first.
	LaunchTime, Created time.Time
	State               State
	// BootID changes with every boot.
	BootID string
	// Up is true between Booted and ShutDown.
	Up bool

	next *world.Timer
	// tagged has the time of each tag that was added after the launch.
	tagged map[string]time.Time
}

// Service is EC2.
type Service struct {
	wire.Query
	Switches Switches
	// Images holds the AMIs that are unusual, by id.
	Images map[string]Image
	// Parameter reads Parameter Store.
	Parameter func(name string) (value string, version int)

	w         *world.World
	instances []*Instance
	byID      map[string]*Instance
	templates []*LaunchTemplate
	subnets   Subnets
	observers []func(*Instance, Event)
}

// New returns an EC2 with no instances.
func New(w *world.World) *Service {
	s := &Service{w: w, byID: map[string]*Instance{}, Images: map[string]Image{}}
	s.Query = wire.Query{EC2: true, Operations: map[string]wire.QueryOperation{
		"DescribeLaunchTemplateVersions": wire.Action(s.describeVersions),
		"CreateLaunchTemplateVersion":    wire.Action(s.createVersion),
		"CreateTags":                     wire.Action(s.createTags),
		"DescribeImages":                 wire.Action(s.describeImages),
		"DescribeSubnets":                wire.Action(s.describeSubnets),
		"DescribeInstances":              wire.Action(s.describeInstances),
		"DescribeInstanceTypes":          wire.Action(describeInstanceTypes),
	}}
	return s
}

// Observe calls fn at every event, with the world held.
func (s *Service) Observe(fn func(*Instance, Event)) { s.observers = append(s.observers, fn) }

func (s *Service) tell(i *Instance, e Event) {
	for _, fn := range s.observers {
		fn(i, e)
	}
}

// Instance returns the instance with this id, or nil.
func (s *Service) Instance(id string) *Instance { return s.byID[id] }

// Instances returns every instance ever launched, oldest first.
func (s *Service) Instances() []*Instance { return s.instances }

// Launch starts a new instance.
func (s *Service) Launch(spec Spec) *Instance {
	i := &Instance{ID: "i-0" + s.w.Hex(16), Created: s.w.Now(), tagged: map[string]time.Time{}, Spec: Spec{
		Type:     cmp.Or(spec.Type, defaultType),
		AMI:      s.resolve(cmp.Or(spec.AMI, defaultAMI)),
		Zone:     cmp.Or(spec.Zone, world.Region+"a"),
		BootTime: cmp.Or(spec.BootTime, DefaultBootTime),
		UserData: spec.UserData,
		Tags:     map[string]string{},
	}}
	maps.Copy(i.Tags, spec.Tags)
	s.instances, s.byID[i.ID] = append(s.instances, i), i
	s.powerOn(i)
	return i
}

func (s *Service) powerOn(i *Instance) {
	i.State, i.LaunchTime, i.BootID = Pending, s.w.Now(), s.w.UUID()
	lead := min(powerOnTime, i.BootTime/2)
	i.next = s.w.Work(lead, func() {
		i.State = Running
		i.next = s.w.Work(i.BootTime-lead, func() { s.FinishBoot(i.ID) })
		s.tell(i, PoweredOn)
	})
}

// FinishBoot completes a boot that is under way, at once.
func (s *Service) FinishBoot(id string) {
	i := s.byID[id]
	if i.State == Pending {
		i.next.Stop()
		i.State = Running
		s.tell(i, PoweredOn)
	}
	if i.State == Running && !i.Up && i.AMI != DeadAMI {
		i.next.Stop()
		i.Up = true
		s.w.Notef("%s booted", id)
		s.tell(i, Booted)
	}
}

// Start powers a stopped instance on.
func (s *Service) Start(id string) {
	if i := s.byID[id]; i.State == Stopped {
		s.powerOn(i)
	}
}

// Reboot restarts a running instance, which EC2 goes on calling running.
func (s *Service) Reboot(id string) {
	if i := s.byID[id]; i.State == Running {
		i.BootID = s.w.UUID()
		s.shutDown(i)
		i.next = s.w.Work(i.BootTime, func() { s.FinishBoot(id) })
	}
}

// Stop powers an instance off and keeps its disk.
func (s *Service) Stop(id string) { s.halt(s.byID[id], Stopped) }

// Terminate ends an instance. It waits for no hook.
func (s *Service) Terminate(id string) { s.halt(s.byID[id], Terminated) }

func (s *Service) halt(i *Instance, to State) {
	if i.State == Terminated || i.State == to {
		return
	}
	i.State = to
	s.w.Notef("%s %s", i.ID, to)
	s.shutDown(i)
	s.tell(i, Halted)
}

func (s *Service) shutDown(i *Instance) {
	i.next.Stop()
	if i.Up {
		i.Up = false
		s.tell(i, ShutDown)
	}
}
