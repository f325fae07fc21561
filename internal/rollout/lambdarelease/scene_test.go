package lambdarelease_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/rollout/lambdarelease/bundle"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/sandbox/s3"
	"rollcall/internal/tests/policytest"
	"rollcall/internal/tests/rollouttest"
)

var calls policytest.Tally

func TestMain(m *testing.M) { calls.Main(m, policy.LambdaRelease) }

const pointer = "/rollcall/thumbs/artifact"

// replaced is the hash of what a later apply leaves under the first key.
var replaced = s3.Hash([]byte("replaced"))

// scene is the sample's function, with a pointer to the zip that Terraform uploaded.
type scene struct {
	*sandbox.Sandbox
	rollouttest.Operator
	t      *testing.T
	thumbs *lambda.Function
	ask    lambdarelease.Release
	back   lambdarelease.Rollback
	// first is the hash of the code that it starts with.
	first string
}

func newScene(t *testing.T, sb *sandbox.Sandbox) *scene {
	s := &scene{Sandbox: sb, t: t, Operator: rollouttest.Operator{T: t, AWS: sb.Config()}}
	s.back.Options = lambdarelease.Options{Function: sample.Function, Timeout: time.Minute}
	s.ask.Options, s.ask.Bucket = s.back.Options, sample.Bucket
	s.ask.Alias, s.ask.Parameter = sample.Alias, pointer
	sb.ForgetCalls() // those that made the table
	t.Cleanup(func() { calls.Add(sb.Calls()) })
	sb.Do(func() {
		s.thumbs = sample.AddThumbs(sb)
		s.first = s.thumbs.Latest.SHA256
		sb.SSM.Put(pointer, `{"bucket": "artifacts", "key": "thumbs.zip"}`)
	})
	return s
}

func play(t *testing.T, story func(*scene)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { story(newScene(t, rollouttest.Sandbox(t))) })
}

// write makes a source of one file the next to release, and returns its hash.
func (s *scene) write(name string) string {
	s.ask.Source = s.t.TempDir()
	if err := os.WriteFile(filepath.Join(s.ask.Source, name), []byte(name), 0o600); err != nil {
		s.t.Fatal(err)
	}
	b, err := bundle.Open(s.t.Context(), s.ask.Source, nil, nil)
	if err != nil || b.Close() != nil {
		s.t.Fatal(err)
	}
	return s3artifact.Hash(b.SHA256[:])
}

func (s *scene) releasing() rollout.Request { return s.ask }

func (s *scene) rollingBack() rollout.Request {
	return s.back
}

func (s *scene) publishing() rollout.Request {
	o := s.back.Options
	o.Alias = sample.Alias
	return lambdarelease.Publish{Options: o}
}

// resize is what an apply that changes a setting does.
func (s *scene) resize(memory int) {
	s.Do(func() {
		next := s.thumbs.Latest
		next.MemoryMiB = memory
		s.thumbs.Update(next)
	})
	time.Sleep(time.Second)
}

// holds checks the code behind the alias, in $LATEST and at the pointer, and that
// no artifact has been written twice.
func (s *scene) holds(t *testing.T, alias, latest, pointed string) {
	t.Helper()
	s.Do(func() {
		value, _ := s.SSM.Get(pointer)
		artifact, err := s3artifact.ParsePointer(value)
		if err != nil {
			t.Fatal(err)
		}
		got := [3]string{s.thumbs.Resolve(sample.Alias).SHA256, s.thumbs.Latest.SHA256, s3.Hash(s.S3.Get(artifact.Bucket, artifact.Key).Content)}
		if want := [3]string{alias, latest, pointed}; got != want {
			t.Errorf("alias, $LATEST and pointer hold %v, want %v", got, want)
		}
		for _, key := range s.S3.Keys(sample.Bucket) {
			if key != sample.FirstKey && s.S3.Get(sample.Bucket, key).Writes != 1 {
				t.Errorf("%s was overwritten", key)
			}
		}
	})
}

func (s *scene) live(t *testing.T, code string) {
	t.Helper()
	s.holds(t, code, code, code)
}

func (s *scene) at(t *testing.T, version string, memory int) {
	t.Helper()
	s.Do(func() {
		if got := s.thumbs.Aliases[sample.Alias].Version; got != version || s.thumbs.Resolve(sample.Alias).MemoryMiB != memory {
			t.Errorf("the alias is at %s, %+v; want %s with %d MiB", got, s.thumbs.Resolve(sample.Alias), version, memory)
		}
	})
}
