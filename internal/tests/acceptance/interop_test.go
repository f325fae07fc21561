//go:build interop

package acceptance_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/tests/acceptance/owned"
	"rollcall/internal/tests/acceptance/probes"
	"rollcall/internal/tests/interop"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func has(t *testing.T, said string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			t.Fatalf("want %q in:\n%s", phrase, said)
		}
	}
}

var release struct {
	sync.Once
	dir  string
	said []byte
	err  error
}

func TestMain(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(release.dir) // it is only a temporary folder
}

// built returns the argument that saves a run from building the programs.
func built(t *testing.T) string {
	release.Do(func() {
		if release.dir, release.err = os.MkdirTemp("", "rollcall-release-"); release.err == nil {
			targets := "TARGETS=" + strings.Join(slices.Compact([]string{"linux/amd64", "linux/" + runtime.GOARCH}), " ")
			release.said, release.err = exec.CommandContext(t.Context(), "make", "-C", interop.Root(t), "dist", targets, "DIST="+release.dir).CombinedOutput()
		}
	})
	if release.err != nil {
		t.Fatalf("make dist: %v\n%s", release.err, release.said)
	}
	return "RELEASE=" + release.dir
}

// make returns the command that a user would type, and where it writes its report.
func (s *standIn) make(args ...string) (cmd *exec.Cmd, report string) {
	settings, err := exec.CommandContext(s.t.Context(), "go", "env", "GOCACHE", "GOMODCACHE", "GOFLAGS").Output()
	check(s.t, err)
	goEnv, home := strings.Split(string(settings), "\n"), s.t.TempDir()
	cmd, report = exec.CommandContext(s.t.Context(), "make", args...), filepath.Join(home, "report.md")
	cmd.Dir = interop.Root(s.t)
	cmd.Env = append(interop.Environ(s.url), "HOME="+home, "TMPDIR="+home, "GOCACHE="+goEnv[0], "GOMODCACHE="+goEnv[1], "GOFLAGS="+goEnv[2],
		"REPORT="+report, "PROVIDER_MIRROR="+interop.AWSMirror(s.t), "ACCOUNT="+account, // it must not count
		"IMAGES="+sample.APIImage+" "+sample.NextImage,
		"HTTP_PROXY="+s.url,                           // S3 Control puts the account in front of the endpoint's host
		fmt.Sprint("STAND_IN_SPEED=", sample.Speed/2), // it waits twice as long as it must, since the machine is busy
		"TF_VAR_size=0")                               // see mirror.fill
	return cmd, report
}

func (s *standIn) run(passes bool, args ...string) (said, report string) {
	s.t.Helper()
	cmd, path := s.make(args...)
	out, err := cmd.CombinedOutput()
	if (err == nil) != passes {
		s.t.Fatalf("make %q: %v\n%s", args, err, out)
	}
	content, _ := os.ReadFile(path) // not every run writes one
	return string(out), string(content)
}

// listings are the calls that show what moto has, as SERVICE PATH and a form or a JSON operation.
var listings = []string{
	"ec2 / Action=DescribeVpcs", "ec2 / Action=DescribeSubnets", "ec2 / Action=DescribeInternetGateways", "ec2 / Action=DescribeSecurityGroups",
	"ec2 / Action=DescribeLaunchTemplates", "ec2 / Action=DescribeInstances&Filter.1.Name=instance-state-name&Filter.1.Value.1=running",
	"autoscaling / Action=DescribeAutoScalingGroups", "iam / Action=ListRoles", "iam / Action=ListInstanceProfiles",
	"elasticloadbalancing / Action=DescribeLoadBalancers&Version=2015-12-01", "elasticloadbalancing / Action=DescribeTargetGroups&Version=2015-12-01",
	"dynamodb / DynamoDB_20120810.ListTables", "logs / Logs_20140328.DescribeLogGroups", "s3 / ", "lambda /2015-03-31/functions/ ",
}

// left asks the stand-ins what they still have of the run's, without the clean-up's own code.
func (s *standIn) left() (left []string) {
	for _, listing := range listings {
		parts := strings.Split(listing, " ")
		method, body, header := http.MethodPost, parts[2], http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
		if body == "" {
			method = http.MethodGet
		} else if !strings.HasPrefix(body, "Action=") {
			body, header = "{}", http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {body}}
		}
		header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20300101/us-east-1/"+parts[0]+"/aws4_request") // moto routes by it
		request, reply := httptest.NewRequest(method, parts[1], strings.NewReader(body)), httptest.NewRecorder()
		request.Header, request.Host = header, "127.0.0.1"
		s.toMoto.ServeHTTP(reply, request)
		if reply.Code != http.StatusOK || strings.Contains(reply.Body.String(), owned.Prefix) {
			left = append(left, fmt.Sprintf("%s: %.500s", listing, reply.Body))
		}
	}
	s.sb.Do(func() {
		if n := len(s.sb.Batch.Queues()) + len(s.sb.Batch.Environments()) + s.codeDeploy.Len(); n > 0 {
			left = append(left, fmt.Sprint(n, " in Batch or CodeDeploy"))
		}
	})
	return left
}

func TestInteropEachTierPassesAlone(t *testing.T) {
	t.Parallel()
	for tier, stories := range map[string][]string{
		"lambda": {"lambda"}, "fargate": {"fargate"}, "ec2": {"codedeploy-fleet", "ecs-service", "batch"},
	} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			s, programs := newStandIn(t), built(t)
			if tier == "lambda" {
				programs = "RELEASE="
			}
			said, report := s.run(true, "acceptance", "ACCOUNT="+account, "TIERS="+tier, programs, "TERRAFORM="+interop.Tool(t, "terraform"))
			t.Log(report)
			has(t, said, "Expect roughly", `"iam:CreateServiceLinkedRole"`, "Nothing of the acceptance run is left")
			has(t, report, "acceptance run: passed", "this may say nothing about AWS")
			for _, story := range stories {
				has(t, report, "| "+story+" | destroy | passed |")
			}
			for _, p := range probes.All {
				// These are the sandbox's answers with no switch set.
				want := map[bool]string{true: "yes", false: "no"}[p.Name == "stop-iam" || p.Name == "registered-memory"]
				if line := "| " + p.Question + " | **" + want + "** |"; strings.Contains(report, line) != (tier == "ec2") {
					t.Errorf("the report has %q: %t", line, tier != "ec2")
				}
			}
			if left := s.left(); len(left) > 0 {
				t.Errorf("it has left:\n%s", strings.Join(left, "\n"))
			}
		})
	}
}

func TestInteropABadAccountStopsTheRunBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	s := newStandIn(t)
	for line, want := range map[string]string{
		"acceptance":                                   "to go ahead, name the account",
		"acceptance-clean":                             "to go ahead, name the account",
		"acceptance ACCOUNT=12345":                     "must be 12 digits",
		"acceptance ACCOUNT=111111111111":              "the credentials are of account " + account,
		"acceptance-clean ACCOUNT=1111-1111-1111":      "the credentials are of account " + account,
		"acceptance TIERS=lamda ACCOUNT=" + account:    `there is no tier "lamda"`,
		"acceptance TERRAFORM=tf ACCOUNT=" + account:   "install Terraform or OpenTofu",
		"acceptance REPORT=no/r.md ACCOUNT=" + account: "no/r.md",
	} {
		said, _ := s.run(false, strings.Fields(line)...)
		has(t, said, want)
		if writes := s.takeWrites(); len(writes) > 0 {
			t.Errorf("make %s has called %v", line, writes)
		}
	}
}

// signalWhen signals make alone, or with a negative signal its process group. What the run starts has groups of its own.
func signalWhen(t *testing.T, cmd *exec.Cmd, due <-chan struct{}, signal syscall.Signal) string {
	var said strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &said, &said, &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		t.Fatalf("it ended before the signal: %v\n%s", err, &said)
	case <-due:
	}
	if signal < 0 {
		check(t, syscall.Kill(-cmd.Process.Pid, -signal))
	} else {
		check(t, cmd.Process.Signal(signal))
	}
	<-ended
	return said.String()
}

func TestInteropAnInterruptedRunCleansUp(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"Ctrl-C": -syscall.SIGINT, "SIGTERM to make": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, underWay := newStandIn(t), make(chan struct{})
			once := sync.OnceFunc(func() { close(underWay) })
			s.set(func() {
				s.meddle = func(c call) bool {
					if c.operation == "DescribeTable" {
						once()
					}
					return false
				}
			})
			cmd, _ := s.make("acceptance", "ACCOUNT="+account, "TIERS=lambda", built(t))
			has(t, signalWhen(t, cmd, underWay, signal), "removing the table", "Result: interrupted")
			if left := s.left(); len(left) > 0 {
				t.Errorf("it has left:\n%s", strings.Join(left, "\n"))
			}
		})
	}
}

func TestInteropOfTwoRunsThatFindTheAccountEmptyOneIsRefused(t *testing.T) {
	t.Parallel()
	s := newStandIn(t)
	s.set(func() {
		s.meddle = func(c call) bool {
			if c.operation == "DescribeVpcs" { // the last of the listings
				if err := owned.In(s.moto, 0).Claim(t.Context()); err != nil {
					t.Error(err)
				}
			}
			return false
		}
	})
	said, _ := s.run(false, "acceptance", "ACCOUNT="+account)
	has(t, said, "another run has just begun")
	if writes := s.takeWrites(); !slices.Equal(writes, []string{"iam:CreateRole"}) {
		t.Errorf("it has called %v", writes)
	}
}

// It is killed with one of every kind of resource in the account: a function's story fails half-way, and the fleet's is under way.
func TestInteropTheCleanUpAfterAKillRemovesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s := newStandIn(t)
	s.sb.Inject(gateway.Fault{Caller: "test", Operation: "DescribeAutoScalingGroups", Failure: gateway.Deny}) // so no probe takes time
	underWay := make(chan struct{})
	once := sync.OnceFunc(func() { close(underWay) })
	s.set(func() {
		s.meddle = func(c call) bool {
			if c.operation == "CreateDeploymentGroup" && strings.Contains(string(c.body), owned.Prefix+"shop") {
				once()
			}
			return c.service == "lambda" && strings.HasSuffix(c.operation, "/aliases")
		}
	})
	cmd, path := s.make("acceptance", "ACCOUNT="+account, "TIERS=lambda,ec2", built(t), "TERRAFORM=tofu")
	said := signalWhen(t, cmd, underWay, -syscall.SIGKILL)
	has(t, said, "FAILED", account)
	report, err := os.ReadFile(path)
	check(t, err)
	has(t, string(report), "acceptance run: unfinished", "## Failed: lambda", "is not authorized", "**unknown**")
	if strings.Contains(string(report), account) || strings.Contains(string(report), "private-name") {
		t.Errorf("the report gives the account away:\n%s", report)
	}

	said, _ = s.run(false, "acceptance", "ACCOUNT="+account, "TIERS=lambda")
	has(t, said, "nothing was made", "load balancer "+owned.Prefix+"shop-web", "make acceptance-clean ACCOUNT="+account)
	s.takeWrites()
	for as, disguise := range map[string]*strings.Replacer{
		"of another name": strings.NewReplacer(owned.Prefix, "production-1-"),
		"without the tag": strings.NewReplacer(owned.Tag, "some-other-team-tag", "<Key>rollcall</Key>", "<Key>whatever</Key>"),
	} {
		s.set(func() { s.disguise = disguise })
		s.run(true, "acceptance-clean", "ACCOUNT="+account)
		if writes := s.takeWrites(); len(writes) > 0 {
			t.Errorf("the clean-up has touched resources %s: %v", as, writes)
		}
	}
	s.set(func() { s.disguise = nil })
	if left := s.left(); len(left) < len(listings) {
		t.Fatalf("the stand-ins show only this to remove:\n%s", strings.Join(left, "\n"))
	}
	staleHost := ecs.RegisterContainerInstanceInput{Cluster: new(probes.Name), InstanceIdentityDocument: new(`{"instanceId": "` + s.motoInstance() + `"}`)}
	_, err = ecs.NewFromConfig(s.moto).RegisterContainerInstance(t.Context(), &staleHost)
	check(t, err)
	said, _ = s.run(true, "acceptance-clean", "ACCOUNT="+account)
	if !slices.Contains(s.takeWrites(), "ecs:DeregisterContainerInstance") {
		t.Error("a host that has stayed registered would keep its cluster from being deleted")
	}
	for _, kind := range owned.Kinds() {
		has(t, said, "removing the "+kind+" ")
	}
	if left := s.left(); len(left) > 0 {
		t.Errorf("it has left:\n%s", strings.Join(left, "\n"))
	}
}

func (s *standIn) motoInstance() string {
	out, err := ec2.NewFromConfig(s.moto).DescribeInstances(s.t.Context(), nil)
	check(s.t, err)
	return *out.Reservations[0].Instances[0].InstanceId
}
