package lambdarelease_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecr"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/testmode"
)

// imaged is a scene that is about the sample's container-image function.
type imaged struct {
	*scene
	images *ecr.Repository
}

func newImaged(t *testing.T, sb *sandbox.Sandbox) imaged {
	s := imaged{scene: newScene(t, sb)}
	s.back.Function = sample.ImageFunction
	s.ask = lambdarelease.Release{Options: s.back.Options, Image: sample.ResizeImage}
	s.ask.Alias = sample.Alias
	s.Do(func() {
		s.thumbs, s.images = sample.AddResize(sb), sb.ECR.Repository(sample.ResizeImage)
		s.first = "sha256:" + s.thumbs.Latest.SHA256
	})
	return s
}

func playImaged(t *testing.T, story func(imaged)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { story(newImaged(t, rollouttest.Sandbox(t))) })
}

// push moves the tag to an index, as buildx does, and returns the digests of its two images.
func (s imaged) push(name string) (amd, arm string) {
	s.Do(func() {
		children := []*ecr.Image{s.images.Push("", name+" amd64"), s.images.Push("", name+" arm64")}
		s.images.PushIndex("latest", time.Now().String(), children...)
		amd, arm = children[0].Digest, children[1].Digest
	})
	return amd, arm
}

func (s imaged) runs(t *testing.T, digest string) {
	t.Helper()
	s.Do(func() {
		if served, latest := s.thumbs.Resolve(s.ask.Alias).SHA256, s.thumbs.Latest.SHA256; "sha256:"+served != digest || latest != served {
			t.Errorf("callers get %s and $LATEST has %s, want %s", served, latest, digest)
		}
	})
}

func TestAnImageFollowsItsTagAndGoesBack(t *testing.T) {
	for name, alias := range map[string]string{"with an alias": sample.Alias, "with none": ""} {
		t.Run(name, func(t *testing.T) {
			playImaged(t, func(s imaged) {
				s.ask.Alias, s.ask.Smoke = alias, "{}"
				s.Run(s.releasing, journal.Unneeded)
				second, _ := s.push("second")
				s.ask.Label = "v2"
				s.Run(s.releasing, journal.Succeeded, second[:19])
				s.push("second") // a rebuild changes only the index
				s.Run(s.releasing, journal.Unneeded)
				s.runs(s.t, second)

				bad, _ := s.push("bad")
				s.ask.Label = ""
				s.Do(func() { s.Lambda.ImageFlaws[bad] = lambda.FailsWhenInvoked })
				s.Run(s.releasing, journal.Failed, "failed its smoke test")
				s.Rejected(s.releasing, "resize:latest ("+bad[:19])
				s.runs(s.t, second)

				s.push("third")
				s.Run(s.releasing, journal.Succeeded)
				s.back.To = "v2"
				s.Run(s.rollingBack, journal.Succeeded)
				s.Rejected(s.releasing, "was rolled back")
				s.runs(s.t, second)
				s.back.To = ""
				s.Run(s.rollingBack, journal.Succeeded)
				s.runs(s.t, s.first)
			})
		})
	}
}

func TestAnIndexGivesTheFunctionsOwnArchitecture(t *testing.T) {
	playImaged(t, func(s imaged) {
		s.Do(func() { s.thumbs.Latest.Arm = true })
		_, arm := s.push("second")
		s.Run(s.releasing, journal.Succeeded)
		s.runs(s.t, arm)
	})
}

func TestAnImagesSettingsArePublished(t *testing.T) {
	playImaged(t, func(s imaged) {
		s.resize(512)
		s.Run(s.publishing, journal.Succeeded, "MemorySize")
		s.at(s.t, "2", 512)
		s.Run(s.rollingBack, journal.Succeeded)
		s.at(s.t, "1", 128)
	})
}

func TestNoRollbackGoesToAnImageThatIsGone(t *testing.T) {
	playImaged(t, func(s imaged) {
		second, _ := s.push("second")
		s.Run(s.releasing, journal.Succeeded)
		s.Do(func() { s.images.Delete(s.first) })
		s.DryRun(s.rollingBack, rollouttest.Refused, "cannot go back", "push it again")
		s.runs(s.t, second)
		s.Do(func() { s.images.Push("", "resize 1") })
		s.Run(s.rollingBack, journal.Succeeded)
		s.runs(s.t, s.first)
	})
}

func TestAFunctionWhoseImageIsGoneCanStillBeMended(t *testing.T) {
	playImaged(t, func(s imaged) {
		bad, _ := s.push("bad")
		s.Do(func() { s.Lambda.ImageFlaws[bad] = lambda.FailsWhenInvoked; s.images.Delete(s.first) })
		s.ask.Smoke = "{}"
		s.Run(s.releasing, journal.Failed, "ECR no longer has its earlier image")
		fix, _ := s.push("fix")
		s.Run(s.releasing, journal.Succeeded)
		s.runs(s.t, fix)
	})
}

func TestImagesThatAreRefused(t *testing.T) {
	for says, spoil := range map[string]func(imaged){
		"runs a zip":                  func(s imaged) { s.ask.Function = sample.Function },
		"the function's own region":   func(s imaged) { s.ask.Image = strings.Replace(s.ask.Image, "us-east-1", "eu-west-1", 1) },
		"only from private ECR":       func(s imaged) { s.ask.Image = "registry.example/resize:latest" },
		"not through a FIPS endpoint": func(s imaged) { s.ask.Image = strings.Replace(s.ask.Image, ".ecr.", ".ecr-fips.", 1) },
		"no such image":               func(s imaged) { s.ask.Image += "-typo" },
		"none of the flags of a zip":  func(s imaged) { s.ask.Bucket = sample.Bucket },
		"has no image for linux/arm64": func(s imaged) {
			s.thumbs.Latest.Arm = true
			s.images.PushIndex("latest", "provenance", s.images.Push("", "only amd64"))
		},
	} {
		t.Run(says, func(t *testing.T) {
			playImaged(t, func(s imaged) {
				s.Do(func() { spoil(s) })
				s.DryRun(s.releasing, rollouttest.Refused, says)
				s.Run(s.releasing, rollouttest.Refused, says)
				rollouttest.WroteNothing(s.t, s.Sandbox)
			})
		})
	}
}

func TestAnImageSurvivesCrashesAndKeepsItsSafeguards(t *testing.T) {
	release := rollouttest.Case{Name: "image", Poll: time.Second, SetUp: func(t *testing.T, sb *sandbox.Sandbox) rollouttest.Scene {
		s := newImaged(t, sb)
		next, _ := s.push("next")
		s.ask.Smoke, s.ask.Shift = "{}", []int{10}
		return rollouttest.Scene{
			Request: s.releasing, Finished: func(t *testing.T) { s.runs(t, next) }, Original: func(t *testing.T) { s.runs(t, s.first) },
		}
	}}
	t.Run("crash", func(t *testing.T) { rollouttest.Crash(t, release) })
	t.Run("safeguards", func(t *testing.T) {
		testmode.Long(t)
		rollouttest.Guarded(t, "ROLLCALL_FUNCTION="+sample.ImageFunction, release)
	})
}

// TestMeasureImageRelease runs at AWS's own speed, with the default poll. AWS's waits are the update, and the new version's time as Pending.
func TestMeasureImageRelease(t *testing.T) {
	testmode.Measurement(t)
	for pending, waits := range map[bool]time.Duration{false: 20 * time.Second, true: 80 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := newImaged(t, rollouttest.SandboxAt(t, 1))
			s.Poll, s.SettleScale, s.ask.Smoke, s.ask.Timeout = rollout.DefaultPoll, 1, "{}", 0
			s.Do(func() { s.Lambda.Switches.VersionsStartPending = pending })
			next, _ := s.push("next")
			began := time.Now()
			s.Run(s.releasing, journal.Succeeded)
			s.runs(t, next)
			t.Logf("AWS's waits of %s: it took %s, or %.3f times as long", waits, time.Since(began), float64(time.Since(began))/float64(waits))
		})
	}
}

func TestNoAliasMovesToAnImageThatHasGoneSinceThePlan(t *testing.T) {
	playImaged(t, func(s imaged) {
		second, _ := s.push("second")
		s.Safeguards.Bake = time.Minute
		j := s.Cancel(s.releasing, "prove")
		s.Do(func() { s.images.Delete(s.first) })
		j = s.Abort(j, journal.Paused, "push it again")
		s.runs(s.t, second)
		s.Do(func() { s.images.Push("", "resize 1") })
		s.Abort(j, journal.Aborted)
		s.runs(s.t, s.first)

		j = s.Cancel(s.releasing, "alias")
		s.Do(func() { s.images.Delete(second) })
		s.Resume(j, journal.Failed, "no such image")
		s.runs(s.t, s.first)
	})
}

func TestAnImageIsNotPublishedOnAnotherArchitecture(t *testing.T) {
	playImaged(t, func(s imaged) {
		s.push("second")
		s.Run(s.releasing, journal.Succeeded)
		s.Do(func() { s.thumbs.Latest.Arm = true })
		_, arm := s.push("third")
		s.Run(s.releasing, journal.Succeeded)
		s.Do(func() { s.thumbs.Versions[1] = nil })
		s.Run(s.rollingBack, rollouttest.Refused, "for another architecture")
		s.runs(s.t, arm)
	})
}
