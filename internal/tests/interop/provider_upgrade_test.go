//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/tests/rollouttest"
)

// upgrading is one state of all the rollout resources, which begins under the released provider.
type upgrading struct {
	*Tofu
	sb     *sandbox.Sandbox
	worker *sample.Setup
	thumbs *lambda.Function
	source string
	// present is the setting that selects this provider.
	present string
}

// serving is what the sandbox's three targets serve.
type serving struct{ digest, zip, environment string }

func newUpgrading(t *testing.T) *upgrading {
	t.Parallel()
	old := Second.Program(t, programsDir, "terraform-provider-rollcall")
	Mirror(t) // a first build must not pass on the account's clock
	sb, err := sample.Empty(t.Context(), "rollcall")
	check(t, err)
	t.Cleanup(sb.Close)
	u := &upgrading{sb: sb, source: t.TempDir()}
	sb.Do(func() {
		u.worker, u.thumbs = sample.AddWorker(sb, sample.Options{}), sample.AddThumbs(sb)
		sample.AddCrunch(sb)
	})
	u.Tofu = NewTofu(t, "internal/tests/interop/testdata/upgrade", Serve(t, sb.API().ServeHTTP))
	u.set("source_dir=" + u.source)

	const selects = "TF_CLI_CONFIG_FILE="
	u.present = u.Env[slices.IndexFunc(u.Env, func(v string) bool { return strings.HasPrefix(v, selects) })]
	const override = "provider_installation {\ndev_overrides {\n\"terraform.local/rollcall/rollcall\" = %q\n}\n}\n"
	settings := filepath.Join(t.TempDir(), "tofurc")
	check(t, os.WriteFile(settings, fmt.Appendf(nil, override, filepath.Dir(old)), 0o600))
	u.Env = append(u.Env, selects+settings)
	return u
}

func (u *upgrading) upgrade() { u.Env = append(u.Env, u.present) }

// offer makes a new image and a new zip, and returns the image's digest.
func (u *upgrading) offer(label string) (digest string) {
	u.must(os.WriteFile(filepath.Join(u.source, "main.py"), []byte(label), 0o600))
	u.set("label=" + label)
	u.sb.Do(func() { digest = u.sb.ECR.Repository(sample.WorkerImage).Push("latest", label).Digest })
	return digest
}

func (u *upgrading) offerEnvironment(name string) {
	var err error
	u.sb.Do(func() { _, err = u.sb.Batch.AddEnvironment(sample.EnvironmentRequest(name, sample.NewAMI)) })
	u.must(err)
	u.set("environment=" + name)
}

func (u *upgrading) serving() (s serving) {
	u.t.Helper()
	u.sb.Do(func() {
		tasks, places := u.worker.Service.Tasks(), u.sb.Batch.Queue(sample.Queue).Places
		if len(tasks) != 1 || len(places) != 1 {
			u.t.Fatalf("the service has %d tasks, and the queue %v", len(tasks), places)
		}
		s = serving{tasks[0].Digests[sample.Worker], u.thumbs.Resolve(sample.Alias).SHA256, u.sb.Batch.Environment(places[0].Environment).Name}
	})
	return s
}

func (u *upgrading) serves(want serving) {
	u.t.Helper()
	if got := u.serving(); got != want {
		u.t.Fatalf("got %+v, want %+v", got, want)
	}
}

// shipTwice returns what served after each apply.
func (u *upgrading) shipTwice() (v1, v2 serving) {
	u.offerEnvironment("second")
	u.offer("v1")
	u.converges()
	v1 = u.serving()
	u.offer("v2")
	u.converges()
	return v1, u.serving()
}

func (u *upgrading) rollBack(program string) {
	u.rollcall(program, "ecs", "rollback", "--cluster=prod", "--service=worker")
	u.rollcall(program, "lambda", "rollback", "--function=thumbs")
}

// shipsAnew requires the next image, zip and environment to ship.
func (u *upgrading) shipsAnew() {
	u.t.Helper()
	before, digest := u.serving(), u.offer("v3")
	u.offerEnvironment("third")
	u.converges()
	if got := u.serving(); got.digest != digest || got.zip == before.zip || got.environment != "third" {
		u.t.Fatalf("%+v serves after %+v", got, before)
	}
}

func TestInteropReleasedStatePlansEmpty(t *testing.T) {
	u := newUpgrading(t)
	v1, v2 := u.shipTwice()
	u.upgrade()
	u.settled()
	u.Must("plan", "-detailed-exitcode", "-refresh=false")
	u.serves(v2)

	// No apply has stored the state anew, so it is still as the released provider wrote it.
	u.rollBack(buildRollcall(t))
	u.settled("stays rolled back")
	u.converges()
	u.serves(v1)
	u.shipsAnew()

	u.set("label=v1")
	u.converges()
	if got := u.serving(); got.zip != v1.zip {
		t.Errorf("the label v1 serves %s, want %s", got.zip, v1.zip)
	}
}

func TestInteropReleasedStatePlansEmptyAfterAReleasedRollback(t *testing.T) {
	u := newUpgrading(t)
	v1, _ := u.shipTwice()
	u.rollBack(Second.Program(t, programsDir, "rollcall"))
	u.converges()
	u.upgrade()
	u.settled("stays rolled back")
	u.converges()
	u.serves(v1)
	u.shipsAnew()
}

func TestInteropAnApplyThatTheReleasedProviderLeftIsFinished(t *testing.T) {
	u := newUpgrading(t)
	_, before := u.shipTwice()
	digest := u.offer("v3")
	u.offerEnvironment("third")

	// Each rollout's first write has its effect, and its reply is held until the apply has been stopped.
	landed := 0
	writes := []string{"UpdateService", "UpdateFunctionCode", "UpdateJobQueue"}
	for _, operation := range writes {
		u.sb.Inject(gateway.Fault{Operation: operation, Times: 1, After: func(gateway.Call) {
			u.sb.Do(func() { landed++ })
			<-t.Context().Done()
		}})
	}
	u.sb.ForgetCalls()
	u.stopped(syscall.SIGINT, u.sb, func() bool { return landed == len(writes) })

	u.upgrade()
	u.says(u.converges(), "has not ended")
	if got := u.serving(); got.digest != digest || got.zip == before.zip || got.environment != "third" {
		t.Errorf("%+v serves after %+v", got, before)
	}
	if deployments := rollouttest.Accepted(u.sb, "ecs:UpdateService"); deployments != 1 {
		t.Errorf("%d deployments, want the one that was begun", deployments)
	}
}

// The fixture is the second release's state. It needs no history to build that from.
func TestInteropStateOfVersion0KeepsOpening(t *testing.T) {
	t.Parallel()
	tf := NewTofu(t, "internal/tests/interop/testdata/upgrade", Nowhere)
	check(t, os.Rename(filepath.Join(tf.Dir, "version0.json"), filepath.Join(tf.Dir, "terraform.tfstate")))
	tf.set("source_dir=build", "label=v2", "environment=second")
	tf.says(tf.Must("plan", "-destroy", "-refresh=false"), "4 to destroy")
}
