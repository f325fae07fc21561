package provider_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/rollout/record"
	"rollcall/internal/sandbox/cloudwatch"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/sandbox/s3"
	"rollcall/internal/tests/terraformtest"
)

// thumbs is the sample's function, under both resources.
type thumbs struct {
	core
	function          *lambda.Function
	artifact, release *terraformtest.Resource
}

func withThumbs(t *testing.T, story func(thumbs)) {
	inSandbox(t, func(c core) {
		f := thumbs{
			core:     c,
			artifact: c.tf.Resource("lambda_artifact", block{"bucket": "artifacts", "function": "thumbs"}),
			release: c.tf.Resource("lambda_release", block{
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
	f.artifact.Config["source"], f.artifact.Config["label"] = source, label
	f.artifact.Converges()
	f.release.Config["key"] = f.artifact.Attribute("key")
	return f.artifact.Attribute("key")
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
		f.release.Converges()
		v2 := f.keep("v2", "main.py")
		f.release.Converges()
		f.resize(512) // with no trigger, the next plan finds it
		f.release.Converges()
		f.serves(v2, 512)
		if now, before := f.release.Attribute("version"), f.release.Attribute("previous_version"); now != "4" || before != "3" {
			f.Errorf("the versions are %s and %s", now, before)
		}
		delete(f.artifact.Config, "source")
		f.artifact.Config["label"] = "v3"
		f.expect(f.artifact.Plan(), "ERROR", `AttributeName("label")`, `no zip of thumbs has the label "v3"`)
		f.artifact.Config["label"] = "v1"
		f.artifact.Converges()
		f.release.Config["key"] = f.artifact.Attribute("key")
		f.release.Converges()
		f.serves(v1, 512)
	})
}

func TestAFunctionsRollbackStays(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		v1 := f.keep("v1", "main.py")
		f.release.Converges()
		f.resize(512)
		f.release.Converges()
		f.rollBack()
		f.expect(f.release.Plan(), "no changes", "the change of MemorySize was rolled back")
		f.serves(v1, 128)

		f.keep("v2", "main.py")
		f.refused(f.release, "MemorySize")
		f.resize(256)
		f.release.Converges()
		f.rollBack()
		f.release.Converges("was rolled back")
		f.resize(1024)
		f.release.Config["triggers"] = block{"memory": "1024"}
		f.refused(f.release, "the release of the code")
		f.serves(v1, 128)
		f.rollBack() // storing a zip is no release to take back
		f.serves(sample.FirstKey, 128)
	})
}

func TestABrokenZipIsTriedOnce(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		f.keep("v1", sample.FailsWhenInvoked)
		f.expect(f.release.Apply(), "ERROR", "failed its smoke test", "Serving now: code")
		f.refused(f.release)
		if calls := len(f.Calls("lambda:Invoke", "lambda:InvokeFunction")); calls != 1 {
			f.Errorf("it was invoked %d times", calls)
		}
		v2 := f.keep("v2", "main.py")
		f.release.Converges()
		f.serves(v2, 128)
	})
}

func TestNewCodeSupersedesAnInterruptedRelease(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		f.keep("v1", "main.py")
		f.interrupt(f.release, "UpdateAlias", time.Second)
		v2 := f.keep("v2", "main.py")
		f.release.Converges()
		f.serves(v2, 128)
	})
}

// build writes the code into the artifact's source.
func (f thumbs) build(source, code string) {
	if err := os.WriteFile(filepath.Join(source, "main.py"), []byte(code), 0o600); err != nil {
		f.Fatal(err)
	}
}

func TestTheZipIsTheOneThatWasReviewed(t *testing.T) {
	for name, label := range map[string]any{"with a new label": "v2", "with none": nil} {
		t.Run(name, func(t *testing.T) {
			withThumbs(t, func(f thumbs) {
				f.keep("v1", "main.py")
				source := f.artifact.Config["source"].(string)
				f.artifact.Config["label"] = label
				f.build(source, "reviewed")
				plan := f.artifact.Plan()
				reviewed, _ := plan.Attribute("key")
				f.build(source, "not reviewed")
				f.expect(f.artifact.ApplyPlan(plan), "ERROR")
				f.build(source, "reviewed") // the label must still be free for it
				f.artifact.Converges()
				if key := f.artifact.Attribute("key"); key != reviewed {
					f.Errorf("the key is %s, and the plan showed %q", key, reviewed)
				}
			})
		})
	}
}

func TestASourceThatTheApplyBuildsShipsEachTime(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		source := f.TempDir()
		var keys []string
		for _, code := range []string{"first", "second", "third"} {
			f.artifact.Config["source"] = terraformtest.Unknown(func() any {
				f.build(source, code)
				return source
			})
			f.expect(f.artifact.Apply())
			keys = append(keys, f.artifact.Attribute("key"))
		}
		if len(slices.Compact(keys)) != 3 {
			f.Errorf("the keys are %v", keys)
		}
	})
}

func TestADestroyNeedsNoBuildFolder(t *testing.T) {
	for name, label := range map[string]any{"with a label": "v1", "with none": nil} {
		t.Run(name, func(t *testing.T) {
			withThumbs(t, func(f thumbs) {
				f.keep("v1", "main.py")
				f.artifact.Config["label"] = label
				f.artifact.Converges()
				must(0, os.RemoveAll(f.artifact.Config["source"].(string)))
				f.expect(f.artifact.Plan(), "WARNING", "no such file")
				if label == nil {
					f.expect(f.artifact.Apply(), "ERROR", `AttributeName("source")`)
				}
				f.expect(f.artifact.Destroy())
			})
		})
	}
}

func TestSettingTheLabelBackIsEnough(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		v1 := f.keep("v1", "main.py")
		f.release.Converges()
		f.keep("v2", "main.py")
		f.release.Converges()
		f.artifact.Config["label"] = "v1"
		f.artifact.Converges("source is not used", "the code of v2")
		f.release.Config["key"] = f.artifact.Attribute("key")
		f.release.Converges()
		f.serves(v1, 128)

		f.build(f.artifact.Config["source"].(string), "code that has no label yet")
		f.expect(f.artifact.Apply(), "ERROR", `AttributeName("label")`, "already names other code")
		f.artifact.Config["label"] = "v3"
		f.artifact.Converges()
	})
}

func TestALabelGoesBackUnderAnAlarmAfterAChangeOfSettings(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		f.release.Config["alarms"] = []string{sample.Alarm}
		v1 := f.keep("v1", "main.py")
		f.release.Converges()
		f.resize(512)
		f.keep("v2", "main.py")
		f.release.Converges()
		f.setAlarm(cloudwatch.Alarm)
		f.keep("v1", "main.py")
		f.release.Converges()
		f.serves(v1, 512)
		f.rollBack()
		f.serves(v1, 128)
	})
}

func TestARollbackTakesALabelThatTerraformGave(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		var keys []string
		for i := range record.Depth + 3 {
			keys = append(keys, f.keep(fmt.Sprint("v", i), "main.py"))
			f.expect(f.release.Apply())
		}
		f.cli.Run(func() rollout.Request {
			return lambdarelease.Rollback{Options: lambdarelease.Options{Function: "thumbs"}, To: "v0"}
		}, journal.Succeeded)
		f.keep("v1", "main.py")
		f.refused(f.release)
		f.serves(keys[0], 128)
	})
}

func TestAZipThatHasGoneIsStoredAgain(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		v1 := f.keep("v1", "main.py")
		f.release.Converges()
		f.Do(func() { f.S3.Delete(sample.Bucket, v1) })
		release := f.release.Plan()
		f.artifact.Converges()
		f.expect(f.release.ApplyPlan(release))
		f.serves(v1, 128)
	})
}

func TestTwoAliasesSettle(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		f.Do(func() { f.function.Point("staging", "1") })
		v1 := f.keep("v1", "main.py")
		f.release.Converges()
		staging := f.tf.Resource("lambda_release", block{"function": "thumbs", "alias": "staging", "bucket": "artifacts"})
		staging.Config["key"], f.release.Config["key"] = f.keep("v2", "main.py"), v1
		staging.Converges()
		f.expect(f.release.Plan(), "no changes")
		f.resize(512)
		staging.Converges()
		f.release.Converges()
		f.expect(staging.Plan(), "no changes")
		f.serves(v1, 512)
	})
}

func TestSealedVariablesAreNoEmptyPlan(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		f.keep("v1", "main.py")
		f.release.Converges()
		f.Do(func() { f.function.Sealed = true })
		f.expect(f.release.Apply(), "ERROR", "kms:Decrypt")
		f.Do(func() { f.function.Sealed = false })
		f.release.Converges("no changes")
	})
}

func TestAPlanWithANewKeyRefusesSettingsThatTriggersDidNotAnnounce(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		f.release.Config["triggers"] = block{"memory": "128"}
		v1 := f.keep("v1", "main.py")
		f.release.Converges()
		v2 := f.keep("v2", "main.py")
		plan := f.release.Plan()
		f.resize(256)
		f.expect(f.release.ApplyPlan(plan), "ERROR", "has changed since the plan")
		f.serves(v1, 128)
		f.release.Converges()
		f.serves(v2, 256)
	})
}

func TestAFunctionsRollbackAfterOneByHandStaysThere(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		v1 := f.keep("v1", "main.py")
		f.release.Converges()
		good := f.release.Attribute("version")
		for _, label := range []string{"v2", "v3"} {
			f.keep(label, "main.py")
			f.release.Converges()
		}
		f.Do(func() { f.function.Point(sample.Alias, good) })
		f.rollBack()
		f.release.Converges("stays rolled back")
		f.keep("v2", "main.py")
		f.refused(f.release)
		f.serves(v1, 128)
	})
}
