package probes_test

import (
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/autoscaling"
	"rollcall/internal/sandbox/batch"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/ec2"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/acceptance/probes"
)

const hostRole = "host-role"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type lab struct {
	probes.Lab
	*sandbox.Sandbox
}

// inLab builds what the stage does, on virtual time.
func inLab(t *testing.T, test func(*testing.T, *lab)) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New(sandbox.Options{})
		defer sb.Close()
		l := &lab{probes.Lab{AWS: sb.Config(), AsHost: sb.Config(), Bucket: codedeploy.Bucket, Speed: 1}, sb}
		l.AsHost.Credentials = credentials.NewStaticCredentialsProvider(hostRole, "sandbox", "")
		sb.Do(func() {
			cluster := sb.ECS.CreateCluster(probes.Name)
			cluster.AddGroup(probes.Name)
			sb.AutoScaling.CreateGroup(autoscaling.GroupSpec{
				Name: probes.Name, Min: probes.Hosts, Max: probes.Hosts + 1, Template: ec2.Spec{Type: probes.InstanceType},
			}).FinishBoots()
			idle := must(sb.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: probes.Name, Image: "idle", MemoryMiB: 64}))
			must(cluster.CreateService(ecs.ServiceSpec{Name: probes.Name, Definition: idle}))
			for name, size := range map[string]string{probes.OnX86: "m5.large", probes.OnARM: "m6g.large"} {
				must(sb.Batch.AddEnvironment(fmt.Sprintf(
					`{"computeEnvironmentName": %q, "type": "MANAGED", "computeResources": {"instanceTypes": [%q]}}`, name, size)))
			}
			must(sb.Batch.AddQueue(probes.Name, batch.Place{Order: 1, Environment: probes.OnX86}))
			for _, p := range probes.All {
				if p.Group != nil {
					sb.CodeDeploy.CreateGroup(groupOf(sb, p))
				}
			}
		})
		test(t, l)
	})
}

func groupOf(sb *sandbox.Sandbox, p probes.Probe) codedeploy.GroupSpec {
	return codedeploy.GroupSpec{
		Application: probes.Name, Name: p.Name, TagFilters: []codedeploy.TagFilter{{Key: p.Name, Value: "yes"}},
		AutoRollback: p.Group.RollsBack, IgnoreOutdated: true, InstallTime: map[bool]time.Duration{true: 7 * time.Hour}[p.Group.Hangs],
		Fails: func(id, _ string) *codedeploy.Failure {
			return map[string]*codedeploy.Failure{"yes": {}}[sb.EC2.Instance(id).Tags[probes.FailTag]]
		},
	}
}

// denying is IAM's refusal of CreateDeployment for want of another action.
type denying struct{ aws.HTTPClient }

func (d denying) Do(r *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".CreateDeployment") {
		return d.HTTPClient.Do(r)
	}
	const body = `{"__type": "AccessDeniedException", "message": "not authorized to perform: codedeploy:RegisterApplicationRevision"}`
	return &http.Response{StatusCode: http.StatusBadRequest, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// set makes the sandbox answer a probe's question one way. Call it once for a probe.
func (l *lab) set(p probes.Probe, yes bool) {
	switch {
	case p.Switch != "":
		service, name, _ := strings.Cut(p.Switch, ".")
		l.Do(func() {
			reflect.ValueOf(l.Sandbox).Elem().FieldByName(service).Elem().FieldByName("Switches").FieldByName(name).SetBool(yes)
		})
	case p.Name == "register-iam" && yes:
		l.AsHost.HTTPClient = denying{l.AsHost.HTTPClient}
	case p.Name == "stop-iam" && !yes:
		l.Inject(gateway.Fault{Caller: hostRole, Operation: "StopDeployment", Failure: gateway.Deny})
	case p.Name == "registered-memory" && !yes:
		l.Do(func() {
			for _, h := range l.ECS.Cluster(probes.Name).Hosts() {
				h.Registered.MemoryMiB = 1700
			}
		})
	}
}

// No answer may depend on another, so the switches are set by the bits of each probe's index, and by their opposites.
// Any two then meet both alike and unlike.
func TestEachProbeFindsItsSwitchSetEitherWay(t *testing.T) {
	for _, bit := range []int{0, 1, 2, 4, 8} {
		for _, flipped := range []bool{false, true} {
			t.Run(fmt.Sprint(bit, flipped), func(t *testing.T) {
				t.Parallel()
				inLab(t, func(t *testing.T, l *lab) {
					yes := func(i int) bool { return i&bit != 0 != flipped }
					for i, p := range probes.All {
						l.set(p, yes(i))
					}
					for i, p := range probes.All {
						want := map[bool]probes.Answer{true: probes.Yes, false: probes.No}[yes(i)]
						if got := l.Ask(t.Context(), p); got.Answer != want || got.Seen == "" {
							t.Errorf("%s: got %v, want %s", p.Name, got, want)
						}
					}
				})
			})
		}
	}
}

func TestAProbeThatCannotTellSaysUnknown(t *testing.T) {
	hasGroup := func(p probes.Probe) bool { return p.Group != nil }
	named := func(names ...string) func(probes.Probe) bool {
		return func(p probes.Probe) bool { return slices.Contains(names, p.Name) }
	}
	for name, c := range map[string]struct {
		spoil  func(*lab)
		spoilt func(probes.Probe) bool
	}{
		"every call is denied": {func(l *lab) { l.Inject(gateway.Fault{Failure: gateway.Deny}) }, func(probes.Probe) bool { return true }},
		"no tag is seen":       {func(l *lab) { l.Do(func() { l.CodeDeploy.Switches.TagLag = 99 * time.Hour }) }, hasGroup},
		"the role has no policy yet": {
			func(l *lab) { l.Inject(gateway.Fault{Caller: hostRole, Failure: gateway.Deny}) }, named("register-iam", "stop-iam"),
		},
		"nothing can be launched": {
			func(l *lab) { l.Do(func() { l.AutoScaling.Group(probes.Name).LimitLaunches(0) }) }, named("replace-after-wait", "tag-pending"),
		},
		"the other environment is broken": {
			func(l *lab) { l.Do(func() { l.Batch.Environment(probes.OnARM).Break("no role") }) }, named("mixed-queue"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inLab(t, func(t *testing.T, l *lab) {
				c.spoil(l)
				for _, p := range probes.All {
					if !c.spoilt(p) {
						continue
					}
					if got := l.Ask(t.Context(), p); got.Answer != probes.Unknown || got.Seen == "" {
						t.Errorf("%s: got %v", p.Name, got)
					}
				}
			})
		})
	}
}

func TestHostsThatNeverJoinAreWaitedForOnce(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.Do(func() { l.ECS.Cluster(probes.Name).Hosts()[0].SetAgentDead(true) })
		began := time.Now()
		for _, p := range probes.All {
			if got := l.Ask(t.Context(), p); got.Answer != probes.Unknown || !strings.Contains(got.Seen, "join their cluster") {
				t.Errorf("%s: got %v", p.Name, got)
			}
		}
		if took := time.Since(began); took > 20*time.Minute {
			t.Errorf("they took %s of virtual time", took)
		}
	})
}
