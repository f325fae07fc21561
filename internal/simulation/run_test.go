package simulation

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"rollcall/agent/config"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/daemons"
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
	// every drain over. An instance that went in mid-deployment holds the group for
	// an hour, which CodeDeploy decides, so each adds deadTargetHold.
	bound          = 8 * time.Minute
	deadTargetHold = time.Hour

	drainTimeout = 6 * time.Minute
	maxSkew      = 2 * time.Minute
	groupName    = "web"
	hookName     = "rollcall-drain"
)

// run is one seed's account and history.
type run struct {
	*sandbox.Sandbox
	dice  *rand.Rand
	fleet *daemons.Fleet
	log   daemons.Log

	group      *autoscaling.Group
	deployment *codedeploy.Group
	// first are the instances of the scale-out.
	first []string
	// departed is the instance that went, if one did, and terminatedAt is set if it
	// went through its hook.
	departed     string
	terminatedAt time.Time
	// lastFault is when the last delayed request will have landed.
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
		}
	}
	r.Notef("switches %+v", switches)
}

// newRun builds a group that launches before CodeDeploy knows it.
func newRun(seed uint64) *run {
	r := &run{Sandbox: sandbox.New(sandbox.Options{Seed: seed, Speed: 4}), dice: rand.New(rand.NewPCG(seed, 1))}
	settings := config.Default()
	settings.CodeDeploy.Application, settings.CodeDeploy.Group, settings.CodeDeploy.MaxWait = "shop", "web", 45*time.Second
	settings.Drain.Timeout = drainTimeout
	r.Do(func() {
		r.flip(&r.CodeDeploy.Switches)
		r.flip(&r.AutoScaling.Switches)
		r.flip(&r.ECS.Switches)
		r.flip(&r.DynamoDB.Switches)
		r.flip(&r.Metadata.Switches)
		r.DynamoDB.MakeTable(settings.Table)
		r.addGroups()
		if r.chance(35) {
			r.addService()
		}
		r.addLoad(rand.New(rand.NewPCG(seed, 3)))
	})
	r.fleet = daemons.Start(r.Sandbox, daemons.Options{
		Config: settings, Log: r.log.Logger(),
	})
	return r
}

func (r *run) addGroups() {
	r.group = r.AutoScaling.CreateGroup(autoscaling.GroupSpec{
		Name: groupName, Desired: pick(r, 2, 2, 3, 3, 3, 4, 6), Stagger: r.upTo(16 * time.Second),
		Template: ec2.Spec{BootTime: 8 * time.Second, Tags: map[string]string{"app": "web"}},
		Hooks:    []autoscaling.Hook{{Name: hookName, Transition: autoscaling.Ending, Timeout: 5 * time.Minute, Default: autoscaling.Continue}},
	})
	r.first = r.group.InstanceIDs()
	spec := codedeploy.GroupSpec{
		Application: "shop", Name: "web", InstallTime: time.Second + r.upTo(40*time.Second), IgnoreOutdated: r.chance(50),
		Config: pick(r, codedeploy.AllAtOnce, codedeploy.AllAtOnce, codedeploy.HalfAtATime, codedeploy.OneAtATime),
	}
	if r.chance(30) {
		spec.TagFilters = []codedeploy.TagFilter{{Key: "app", Value: "web"}}
	}
	r.deployment = r.CodeDeploy.CreateGroup(spec)
	r.deployment.SeedRelease("v1", time.Hour)
	lost := r.chance(50)
	r.After(r.upTo(8*time.Second), func() {
		if r.deployment.Attach(groupName); lost {
			r.deployment.LoseHook(groupName)
		}
	})
	r.Notef("%d instances; %+v; launch hook lost: %t", len(r.first), spec, lost)
}

// addLoad makes some accounts busy ones, with recent releases to read through or
// little to spare of Auto Scaling's rate limit. With dice of its own, it leaves the
// rest of a seed as it is.
func (r *run) addLoad(dice *rand.Rand) {
	if dice.IntN(3) == 0 {
		releases := 1 + dice.IntN(30)
		for age := releases; age > 0; age-- {
			r.deployment.SeedRelease("v1", time.Duration(age)*time.Minute)
		}
		r.Notef("%d recent releases", releases)
	}
	if dice.IntN(3) == 0 {
		r.AutoScaling.Switches.Rate = float64(1 + dice.IntN(3))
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
	faults := r.schedule()
	var violations []string
	for deadline := (time.Time{}); len(violations) == 0; time.Sleep(time.Second) {
		for len(faults) > 0 && time.Since(start) >= faults[0].at {
			faults[0].strike()
			faults = faults[1:]
		}
		violations = r.falselyReady()
		if len(faults) > 0 {
			continue
		}
		lastFault := r.lastLanding()
		waiting, goneInMidDeployment := r.unfinished()
		if waiting == "" && time.Now().After(lastFault) {
			break
		}
		if deadline.IsZero() || lastFault.After(deadline) {
			deadline = slices.MaxFunc([]time.Time{lastFault, time.Now()}, time.Time.Compare)
		}
		if limit := bound + time.Duration(goneInMidDeployment)*deadTargetHold; time.Since(deadline) > limit {
			violations = append(violations, fmt.Sprintf("%s after the last fault, %s", limit, waiting))
		}
	}
	return append(violations, r.audit()...)
}

// timeline adds the calls that matter most to the sandbox's events and the daemons' logs.
func (r *run) timeline() string {
	var calls []string
	for _, c := range r.Calls("codedeploy:CreateDeployment", "autoscaling:CompleteLifecycleAction") {
		calls = append(calls, fmt.Sprintf("%s [CALL]  %s from %s, sent at %s: %s %s %s",
			c.At.Format(daemons.ClockFormat), c.Operation, c.Caller, c.Sent.Format(daemons.ClockFormat), c.Failure, c.Refusal, c.Body))
	}
	return r.log.Timeline(r.Sandbox, calls...)
}
