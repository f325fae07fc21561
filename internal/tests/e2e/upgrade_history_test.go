//go:build interop

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/tests/interop"
)

const (
	deployWorker   = "ecs deploy --cluster prod --service worker"
	rollBackWorker = "ecs rollback --cluster prod --service worker"
	rollBackThumbs = "lambda rollback --function thumbs"
)

var retryAdvice = regexp.MustCompile(`--retry ([\w,-]+)`)

// afterEachRelease runs a story with each old CLI. The opening rollout is its own, or else
// the present CLI's, which stores a record that the old one then leaves behind.
func afterEachRelease(t *testing.T, story func(a *account, opener, old string)) {
	for _, release := range []interop.Release{interop.First, interop.Second} {
		old := release.Program(t, binDir, "rollcall")
		for name, opener := range map[string]string{"alone": old, "after a record": rollcall} {
			t.Run(string(release)+" "+name, func(t *testing.T) { story(fastAccount(t), opener, old) })
		}
	}
}

type worker struct {
	*account
	*sample.Setup
}

func (a *account) addWorker() worker {
	w := worker{account: a}
	o := forRelease
	o.Breaker = ecs.Breaker{Enable: true, Rollback: true} // or the first release waits out its time-out
	a.Do(func() { w.Setup = sample.AddWorker(a.Sandbox, o) })
	return w
}

func (w worker) push(content string) (digest string) {
	w.Do(func() { digest = w.ECR.Repository(sample.WorkerImage).Push("latest", content).Digest })
	return digest
}

func (w worker) runs(digest string, memory int) {
	w.t.Helper()
	w.Do(func() {
		tasks := w.Service.Tasks()
		if len(tasks) != 1 || tasks[0].Digests[sample.Worker] != digest || tasks[0].Definition.MemoryMiB != memory {
			w.t.Fatalf("%d tasks run %v with %d MiB, want %s with %d", len(tasks), tasks[0].Digests, tasks[0].Definition.MemoryMiB, digest, memory)
		}
	})
}

func TestInteropAnImageThatTheReleasedCLIRolledBackStaysRejected(t *testing.T) {
	afterEachRelease(t, func(a *account, opener, old string) {
		w := a.addWorker()
		good := w.push("good")
		a.exits(0, opener, deployWorker)
		bad := w.push("bad")
		a.exits(0, old, deployWorker)
		a.exits(0, old, rollBackWorker)

		a.exits(refused, rollcall, deployWorker)
		w.runs(good, 1024)
		fix := w.push("fix")
		a.exits(0, rollcall, deployWorker)
		w.runs(fix, 1024)
		a.exits(0, rollcall, rollBackWorker)
		w.runs(good, 1024)

		w.push("bad")
		retry := retryAdvice.FindString(a.exits(refused, rollcall, deployWorker))
		a.exits(0, rollcall, deployWorker+" "+retry)
		w.runs(bad, 1024)
	})
}

func TestInteropAnImageThatFailedUnderTheReleasedCLIStaysRejected(t *testing.T) {
	afterEachRelease(t, func(a *account, opener, old string) {
		w := a.addWorker()
		first := w.push("first")
		a.exits(0, opener, deployWorker)
		second := w.push("second")
		a.exits(0, old, deployWorker)
		broken := w.push("broken")
		a.Do(func() { a.ECS.Flaws[broken] = ecs.FailsChecks })
		a.exits(1, old, deployWorker)

		a.exits(refused, rollcall, deployWorker)
		w.runs(second, 1024)
		a.exits(0, rollcall, rollBackWorker+" --yes") // since the failure was only just now
		w.runs(first, 1024)
	})
}

// The first release could not deploy another revision in place.
func TestInteropASettingThatTheReleasedCLIRolledBackStaysRejected(t *testing.T) {
	old := interop.Second.Program(t, binDir, "rollcall")
	a := fastAccount(t)
	w := a.addWorker()
	var err error
	a.Do(func() {
		smaller := w.Service.Definition.DefinitionSpec
		smaller.MemoryMiB = 512
		_, err = a.ECS.RegisterDefinition(smaller)
	})
	a.must(err)
	const deploySmaller = deployWorker + " --task-definition worker:2"
	good := w.push("good")
	a.exits(0, old, deployWorker)
	a.exits(0, old, deploySmaller)
	w.runs(good, 512)
	a.exits(0, old, rollBackWorker)

	next := w.push("next")
	a.exits(refused, rollcall, deploySmaller)
	w.runs(good, 1024)
	a.exits(0, rollcall, deployWorker+" --task-definition worker:1")
	w.runs(next, 1024)
}

// releaseOf returns the command line that releases a zip of one file.
func (a *account) releaseOf(file string) string {
	source := a.t.TempDir()
	a.must(os.WriteFile(filepath.Join(source, file), []byte(file), 0o600))
	return "lambda release --function thumbs --bucket artifacts --parameter /thumbs --alias live --smoke --source " + source
}

func (a *account) liveCode(f *lambda.Function) (hash string) {
	a.Do(func() { hash = f.Resolve(sample.Alias).SHA256 })
	return hash
}

func TestInteropTheZipsAndLabelsOfTheReleasedCLICarryOver(t *testing.T) {
	afterEachRelease(t, func(a *account, opener, old string) {
		thumbs, _ := a.addThumbs()
		code := map[string]string{}
		release := func(program, label string) {
			a.t.Helper()
			a.exits(0, program, a.releaseOf(label)+" --label "+label)
			code[label] = a.liveCode(thumbs)
		}
		serves := func(label string) {
			a.t.Helper()
			if got := a.liveCode(thumbs); got != code[label] {
				a.t.Fatalf("the alias serves %s, want %s of %v", got, label, code)
			}
		}
		release(opener, "v1")
		release(old, "v2")
		release(old, "v3")
		release(old, "v4")
		a.exits(0, old, rollBackThumbs)

		a.exits(refused, rollcall, a.releaseOf("v4"))
		a.exits(1, rollcall, a.releaseOf("other")+" --label v2")
		serves("v3")
		release(rollcall, "v5")
		a.exits(0, rollcall, rollBackThumbs)
		serves("v3")
		a.exits(0, rollcall, rollBackThumbs+" --to v2")
		serves("v2")
		a.exits(0, rollcall, rollBackThumbs+" --to v1")
		serves("v1")
	})
}

func TestInteropAZipThatFailedUnderTheReleasedCLIStaysRejected(t *testing.T) {
	afterEachRelease(t, func(a *account, opener, old string) {
		thumbs, _ := a.addThumbs()
		a.exits(0, opener, a.releaseOf("good"))
		good := a.liveCode(thumbs)
		a.exits(1, old, a.releaseOf(sample.FailsWhenInvoked))

		a.exits(refused, rollcall, a.releaseOf(sample.FailsWhenInvoked))
		if got := a.liveCode(thumbs); got != good {
			a.t.Errorf("the alias serves %s, want %s", got, good)
		}
	})
}
