//go:build interop

package interop

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"rollcall/internal/sandbox/ecs"
)

func TestInteropRetryLiftsTheRejectionThatItNames(t *testing.T) {
	t.Parallel()
	e := newAppExample(t, "ecs-tag")
	first := e.push("first")
	e.converges()

	flaky := e.push("flaky")
	e.sb.Do(func() { e.sb.ECS.Flaws[flaky] = ecs.FailsChecks })
	retry := e.retryAdvised(e.fails("apply -auto-approve", "was undone"))
	e.sb.Do(func() { delete(e.sb.ECS.Flaws, flaky) })
	e.fails("apply -auto-approve", "is rejected")
	e.runs(first)
	e.set("retry=" + retry)
	e.converges()
	e.runs(flaky)

	// A retry that stays in the configuration lifts no later rejection.
	e.ecs("rollback")
	e.converges()
	e.runs(first)
}

func TestInteropAStalePlanLeavesAHotfixAlone(t *testing.T) {
	t.Parallel()
	e := newAppExample(t, "ecs-tag")
	e.push("first")
	e.converges()

	e.push("second")
	e.Must("plan", "-out=stale")
	hotfix := e.push("hotfix")
	e.ecs("deploy")
	e.fails("apply stale", "has changed since the plan", "make a new plan")
	e.runs(hotfix)
	e.converges()
	e.runs(hotfix)
}

func TestInteropOneApplyMakesTheTableAndBuildsTheSource(t *testing.T) {
	t.Parallel()
	moto := Moto(t)
	zips := s3.NewFromConfig(moto)
	_, err := zips.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("artifacts")})
	check(t, err)
	tf := NewTofu(t, "internal/tests/interop/testdata/built", *moto.BaseEndpoint)
	for _, code := range []string{"first", "second"} {
		tf.set("code=" + code)
		tf.converges()
		var key string
		tf.Output("key", &key)
		if got := mainOf(t, zips, key); got != code+"\n" {
			t.Errorf("the zip holds %q, want %s", got, code)
		}
	}
}

// mainOf returns the main.py of a stored zip.
func mainOf(t *testing.T, zips *s3.Client, key string) string {
	object, err := zips.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("artifacts"), Key: &key})
	check(t, err)
	defer object.Body.Close() //nolint:errcheck // it is only read
	content, err := io.ReadAll(object.Body)
	check(t, err)
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	check(t, err)
	code, err := fs.ReadFile(archive, "main.py")
	check(t, err)
	return string(code)
}
