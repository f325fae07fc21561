package simulation

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/demo/daemons"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/elb"
)

const (
	// stormFor is how long faults are started for. None lasts past calmAfter, but
	// for a request that is still on its way.
	stormFor  = 30 * time.Second
	calmAfter = 60 * time.Second
	// bound is how long after the last fault every healthy node must be ready and
	// every drain over, besides what allowance adds.
	bound = 8 * time.Minute
	// deadTargetHold is how long CodeDeploy waits for an instance that went in mid-deployment.
	deadTargetHold = time.Hour

	speed        = 4
	maxWait      = 45 * time.Second
	maxTagLag    = 30 * time.Second
	drainTimeout = 6 * time.Minute
	maxSkew      = 2 * time.Minute
	groupName    = "web"
	hookName     = "rollcall-drain"
	brokenName   = "broken"
	alarmName    = "load"
	badRevision  = "bad"
)

// run is one seed's account and history.
type run struct {
	*sandbox.Sandbox
	dice     *rand.Rand
	fleet    *daemons.Fleet
	log      daemons.Log
	settings config.Config
	handler  *handler
	launch

	group      *autoscaling.Group
	deployment *codedeploy.Group
	// applications are that deployment group and any further ones, in order.
	applications []*codedeploy.Group
	// first are the instances of the scale-out.
	first []string
	// bare instances get no daemon, and every install fails on broken ones.
	bare, broken map[string]bool
	// departed is the instance that went, if one did, and terminatedAt is set if it
	// went through its hook.
	departed     string
	terminatedAt time.Time
	// streamEnds is when the last host of a stream has arrived, and idleSince since when each host has waited for no deployment.
	streamEnds time.Time
	idleSince  map[string]time.Time
	// lastFault is when the last delayed request will have landed, or a long alarm ended.
	lastFault atomic.Pointer[time.Time]
}

func (r *run) chance(percent int) bool { return r.dice.IntN(100) < percent }

func (r *run) upTo(d time.Duration) time.Duration {
	return time.Duration(r.dice.Int64N(int64(d))).Truncate(time.Millisecond)
}

func pick[T any](r *run, from ...T) T { return from[r.dice.IntN(len(from))] }

// flip turns about a third of a service's switches.
func (r *run) flip(switches any) {
	for field, value := range reflect.ValueOf(switches).Elem().Fields() {
		switch {
		case !r.chance(33):
		case value.Kind() == reflect.Bool:
			value.SetBool(true)
		case field.Name == "ReadLag":
			value.SetInt(int64(r.upTo(4 * time.Second)))
		case field.Name == "TagLag":
			value.SetInt(int64(r.upTo(maxTagLag)))
		}
	}
	r.Notef("switches %+v", switches)
}

// newRun builds a group that launches before CodeDeploy knows it.
func newRun(seed uint64) *run {
	r := &run{
		Sandbox: sandbox.New(sandbox.Options{Seed: seed, Speed: speed}), dice: rand.New(rand.NewPCG(seed, 1)),
		settings: config.Default(), bare: map[string]bool{}, broken: map[string]bool{}, idleSince: map[string]time.Time{},
	}
	r.settings.CodeDeploy = config.CodeDeploy{
		Application: "shop", Group: "web", MaxWait: maxWait, Parallel: r.chance(70), StopStalled: r.chance(70), IgnoreAlarms: r.chance(25),
	}
	r.drawLaunch(rand.New(rand.NewPCG(seed, 5)))
	r.settings.Drain.Timeout = drainTimeout
	if r.handler = drawHandler(rand.New(rand.NewPCG(seed, 3))); r.handler != nil {
		r.settings.Drain.Handler = "handler"
	}
	r.Do(func() {
		r.Notef("settings %+v; handler %+v", r.settings.CodeDeploy, r.handler)
		r.flip(&r.CodeDeploy.Switches)
		r.flip(&r.AutoScaling.Switches)
		r.flip(&r.EC2.Switches)
		r.flip(&r.ECS.Switches)
		r.flip(&r.DynamoDB.Switches)
		r.flip(&r.Metadata.Switches)
		r.DynamoDB.MakeTable(r.settings.Table)
		r.addGroups()
		if r.chance(35) {
			r.addService()
		}
		r.addLoad()
		r.addApplications(rand.New(rand.NewPCG(seed, 4)))
		r.addHook()
		r.addStream(rand.New(rand.NewPCG(seed, 6)))
	})
	r.fleet = daemons.Start(r.Sandbox, daemons.Options{
		Config: r.settings, Log: r.log.Logger(), Handler: r.handler.run, ReadyCheck: r.check,
		Wanted: func(i *ec2.Instance) bool { return !r.bare[i.ID] },
	})
	r.addLateJoiner()
	return r
}

// size is mostly small, because a seed's cost grows with its fleet.
func (r *run) size() int {
	if r.chance(2) {
		return 7 + r.dice.IntN(44)
	}
	return pick(r, 2, 2, 3, 3, 3, 4, 6)
}

var tagged = ec2.Spec{BootTime: 8 * time.Second, Tags: map[string]string{"app": "web"}}

func (r *run) addGroups() {
	size := r.size()
	r.group = r.AutoScaling.CreateGroup(autoscaling.GroupSpec{
		Name: groupName, Desired: size, Stagger: r.upTo(96*time.Second) / time.Duration(max(size, 6)), Template: tagged,
		Hooks: []autoscaling.Hook{{Name: hookName, Transition: autoscaling.Ending, Timeout: 5 * time.Minute, Default: autoscaling.Continue}},
	})
	r.first = r.group.InstanceIDs()
	spec := codedeploy.GroupSpec{
		Application: "shop", Name: "web", InstallTime: time.Second + r.upTo(40*time.Second), IgnoreOutdated: r.chance(50),
		Config: pick(r, codedeploy.AllAtOnce, codedeploy.HalfAtATime, codedeploy.OneAtATime), Alarms: []string{alarmName},
	}
	if size <= 6 && r.chance(15) {
		spec.TrafficTime = r.upTo(2 * time.Minute)
	}
	if r.chance(40) {
		spec.TagFilters = []codedeploy.TagFilter{{Key: "app", Value: pick(r, "web", "w*")}}
	}
	r.Notef("%d instances; %+v", size, spec)
	r.deployment = r.CodeDeploy.CreateGroup(spec)
	r.deployment.Fails = r.failure
	r.addOldGroup()
	if r.chance(12) {
		r.addBrokenGroup()
	}
	lost := r.chance(50)
	r.After(r.upTo(8*time.Second), func() {
		r.deployment.Attach(groupName)
		if lost {
			r.deployment.LoseHook(groupName)
		}
	})
	r.Notef("launch hook lost: %t", lost)
}

// failure fails every install on a broken instance, and the bad revision on about half the others.
func (r *run) failure(id, revision string) *codedeploy.Failure {
	if r.broken[id] || revision == badRevision && id[len(id)-1]%2 == 0 {
		return &codedeploy.Failure{Script: "start.sh"}
	}
	return nil
}

// addSelected makes a group whose instances have booted, and that the deployment group selects.
func (r *run) addSelected(name string, size int) []string {
	group := r.AutoScaling.CreateGroup(autoscaling.GroupSpec{Name: name, Min: size, Desired: size, Template: tagged})
	group.FinishBoots()
	if len(r.deployment.TagFilters) == 0 || r.chance(50) {
		r.deployment.Attach(name)
	}
	return group.InstanceIDs()
}

// addOldGroup releases v1, often to hosts that serve. Some of those missed that release.
func (r *run) addOldGroup() {
	var old []string
	if r.chance(40) {
		old = r.addSelected("old", 2)
	}
	for _, id := range old {
		r.bare[id] = true
	}
	if len(old) > 0 && r.chance(30) {
		r.deployment.SeedRelease("v0", 2*time.Hour, old...)
		r.Notef("%s serves, and missed the last release", old[0])
		old = old[1:]
	}
	r.deployment.SeedRelease("v1", time.Hour, old...)
}

func (r *run) addBrokenGroup() {
	for _, id := range r.addSelected(brokenName, pick(r, 1, 2)) {
		r.broken[id] = true
		r.Notef("%s is broken", id)
	}
}

// addLoad makes some accounts busy ones, with recent releases to read through or
// little to spare of Auto Scaling's rate limit.
func (r *run) addLoad() {
	if r.chance(33) {
		releases := 1 + r.dice.IntN(30)
		for age := releases; age > 0; age-- {
			r.deployment.SeedRelease("v1", time.Duration(age)*time.Minute)
		}
		r.Notef("%d recent releases", releases)
	}
	if r.chance(33) {
		r.AutoScaling.Switches.Rate = float64(1 + r.dice.IntN(3))
		r.Notef("Auto Scaling allows %.0f calls a second", r.AutoScaling.Switches.Rate)
	}
}

// addService makes the same instances ECS hosts, with a task for each.
func (r *run) addService() {
	cluster := r.ECS.CreateCluster("prod")
	cluster.AddGroup(groupName)
	definition, err := r.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: "api", CPU: 128, MemoryMiB: 256})
	if err == nil {
		balancer := r.ELB.CreateTargetGroup(elb.TargetGroupSpec{Name: "api", DeregistrationDelay: 10*time.Second + r.upTo(time.Minute)})
		_, err = cluster.CreateService(ecs.ServiceSpec{Name: "api", Definition: definition, Desired: len(r.first), TargetGroup: balancer})
	}
	if err != nil {
		panic(err) // the set-up is wrong, whatever the seed
	}
}

func (r *run) close() {
	r.fleet.Close()
	r.Close()
}

// play runs the storm and the calm, and returns what was violated.
func (r *run) play() []string {
	start := time.Now()
	faults, person := r.schedule(), r.newOperator()
	var violations []string
	scaleOut := sync.OnceFunc(func() { r.Do(func() { r.group.ScaleTo(r.group.Desired + 1) }) })
	for deadline := (time.Time{}); len(violations) == 0; time.Sleep(time.Second) {
		for len(faults) > 0 && time.Since(start) >= faults[0].at {
			faults[0].strike()
			faults = faults[1:]
		}
		calm := time.Since(start) > calmAfter && time.Now().After(r.lastLanding())
		violations = append(r.misjudged(), r.kept(calm)...)
		if len(faults) > 0 {
			continue
		}
		lastFault := slices.MaxFunc([]time.Time{r.lastLanding(), r.streamEnds}, time.Time.Compare)
		waiting := r.unfinished()
		if waiting == "" && time.Now().After(lastFault) {
			break
		}
		if deadline.IsZero() || lastFault.After(deadline) {
			deadline = slices.MaxFunc([]time.Time{lastFault, time.Now()}, time.Time.Compare)
		}
		if limit := bound + r.allowance(); time.Since(deadline) > limit {
			violations = append(violations, fmt.Sprintf("%s after the last fault, %s", limit, waiting))
		}
		if r.unwatched() {
			scaleOut() // the next leader must count it
		}
		violations = append(violations, person.attend()...)
	}
	return append(violations, r.audit()...)
}

// timeline adds the calls that matter most to the sandbox's events and the daemons' logs.
func (r *run) timeline() string {
	var calls []string
	for _, c := range r.Calls("codedeploy:CreateDeployment", "codedeploy:StopDeployment", "autoscaling:CompleteLifecycleAction") {
		calls = append(calls, fmt.Sprintf("%s [CALL]  %s from %s, sent at %s: %s %s %s",
			c.At.Format(daemons.ClockFormat), c.Operation, c.Caller, c.Sent.Format(daemons.ClockFormat), c.Failure, c.Refusal, c.Body))
	}
	return r.log.Timeline(r.Sandbox, calls...)
}
