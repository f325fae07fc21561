package provider

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/sandbox/s3"
)

// thumbs is the sample's function, under both resources.
type thumbs struct {
	core
	function          *lambda.Function
	artifact, release *instance
}

func withThumbs(t *testing.T, story func(thumbs)) {
	inSandbox(t, func(c core) {
		f := thumbs{
			core:     c,
			artifact: c.resource("lambda_artifact", block{"bucket": "artifacts", "function": "thumbs"}),
			release: c.resource("lambda_release", block{
				"function": "thumbs", "alias": "live", "bucket": "artifacts", "smoke_payload": "{}", "shift": []int{10}, "bake": "10s",
			}),
		}
		c.Do(func() { f.function = sample.AddThumbs(c.Sandbox) })
		c.ForgetCalls()
		story(f)
		c.covered(policy.LambdaRelease)
	})
}

// keep applies the artifact with a source of one file, and returns its key.
func (f thumbs) keep(label, file string) string {
	f.Helper()
	source := f.TempDir()
	if err := os.WriteFile(filepath.Join(source, file), []byte(label), 0o600); err != nil {
		f.Fatal(err)
	}
	f.artifact.config["source"], f.artifact.config["label"] = source, label
	f.artifact.converges()
	f.release.config["key"] = f.artifact.attribute("key")
	return f.artifact.attribute("key")
}

func (f thumbs) serves(key string, memory int) {
	f.Helper()
	f.Do(func() {
		v := f.function.Resolve(sample.Alias)
		if v.SHA256 != s3.Hash(f.S3.Get(sample.Bucket, key).Content) || v.MemoryMiB != memory || len(f.function.Aliases[sample.Alias].Weights) > 0 {
			f.Errorf("the alias serves %+v, want %s with %d MiB", v, key, memory)
		}
	})
}

func (f thumbs) resize(memory int) {
	f.Do(func() {
		next := f.function.Latest
		next.MemoryMiB = memory
		f.function.Update(next)
	})
}

func (f thumbs) rollBack() {
	f.cli.Run(func() rollout.Request {
		return lambdarelease.Rollback{Options: lambdarelease.Options{Function: "thumbs"}}
	}, journal.Succeeded)
}

func TestCodeThenSettingsThenALabel(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		v1 := f.keep("v1", "main.py")
		f.release.converges()
		v2 := f.keep("v2", "main.py")
		f.release.converges()
		f.resize(512) // with no trigger, the next plan finds it
		f.release.converges()
		f.serves(v2, 512)
		if now, before := f.release.attribute("version"), f.release.attribute("previous_version"); now != "4" || before != "3" {
			f.Errorf("the versions are %s and %s", now, before)
		}
		delete(f.artifact.config, "source")
		f.artifact.config["label"] = "v3"
		f.expect(f.artifact.plan(), "ERROR", `AttributeName("label")`, `no zip of thumbs has the label "v3"`)
		f.artifact.config["label"] = "v1"
		f.artifact.converges()
		f.release.config["key"] = f.artifact.attribute("key")
		f.release.converges()
		f.serves(v1, 512)
	})
}

func TestAFunctionsRollbackStays(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		v1 := f.keep("v1", "main.py")
		f.release.converges()
		f.resize(512)
		f.release.converges()
		f.rollBack()
		f.expect(f.release.plan(), "no changes", "has rolled the function back")
		f.serves(v1, 128)

		f.keep("v2", "main.py")
		f.release.converges()
		f.rollBack()
		f.release.converges("was rolled back")
		f.serves(v1, 128)
		f.rollBack() // storing a zip is no release to take back
		f.serves(sample.FirstKey, 128)
	})
}

func TestABrokenZipIsTriedOnce(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		f.keep("v1", sample.FailsWhenInvoked)
		f.expect(f.release.apply(), "ERROR", "failed its smoke test", "Serving now: code")
		f.expect(f.release.apply(), "ERROR", "no new attempt")
		if calls := len(f.Calls("lambda:Invoke", "lambda:InvokeFunction")); calls != 1 {
			f.Errorf("it was invoked %d times", calls)
		}
		v2 := f.keep("v2", "main.py")
		f.release.converges()
		f.serves(v2, 128)
	})
}

func TestNewCodeSupersedesAnInterruptedRelease(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		f.keep("v1", "main.py")
		f.release.interrupt("UpdateAlias", time.Second)
		v2 := f.keep("v2", "main.py")
		f.release.converges()
		f.serves(v2, 128)
	})
}

func TestTheZipIsTheOneThatWasReviewed(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		first := f.keep("v1", "main.py")
		source := f.artifact.config["source"].(string)
		delete(f.artifact.config, "label")
		f.artifact.converges()
		edit := func(code string) {
			if err := os.WriteFile(filepath.Join(source, "main.py"), []byte(code), 0o600); err != nil {
				f.Fatal(err)
			}
		}
		edit("reviewed")
		f.expect(f.artifact.plan())
		edit("not reviewed")
		f.expect(f.artifact.applyPlan(f.Context()), "ERROR", "has changed since the plan")
		f.artifact.converges()
		if f.artifact.attribute("key") == first {
			f.Error("the key has not changed")
		}
		if err := os.RemoveAll(source); err != nil {
			f.Fatal(err)
		}
		f.expect(f.artifact.plan(), "ERROR", `AttributeName("source")`)
		f.expect(f.artifact.destroy())
	})
}
