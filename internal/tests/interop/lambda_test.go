//go:build interop

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"rollcall/internal/cloud/awslambda"
)

func TestInteropLambdaLeavesThePlanEmpty(t *testing.T) {
	t.Parallel()
	moto, program, source := Moto(t), buildRollcall(t), t.TempDir()
	_, err := s3.NewFromConfig(moto).CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String("artifacts")})
	check(t, err)
	tf := NewTofu(t, "packaging/terraform/examples/lambda-pointer", *moto.BaseEndpoint)
	rollcall := func(line string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, append(strings.Fields(line), "--poll", "100ms")...)
		cmd.Env, cmd.Dir = tf.Env, source
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("rollcall %s: %v\n%s", line, err, out)
		}
	}
	release := func(content, flags string) {
		t.Helper()
		check(t, os.WriteFile(filepath.Join(source, "main.py"), []byte(content), 0o600))
		rollcall("lambda release --function thumbs --source . --bucket artifacts --parameter /rollcall/thumbs/artifact " + flags)
	}
	// live returns the hash of the code behind the alias, which $LATEST must have too.
	live := func() string {
		t.Helper()
		api := awslambda.New(moto, "thumbs")
		route, _, err := api.Alias(t.Context(), "live")
		check(t, err)
		served, err := api.Get(t.Context(), route.Version)
		check(t, err)
		latest, err := api.Get(t.Context(), awslambda.Latest)
		check(t, err)
		if route.Version == awslambda.Latest || latest.SHA256 != served.SHA256 {
			t.Fatalf("the alias is at %s with %s, and $LATEST has %s", route.Version, served.SHA256, latest.SHA256)
		}
		return served.SHA256
	}

	rollcall("init")
	release("first", "--pointer-only")
	tf.Must("apply", "-auto-approve")
	rollcall("lambda publish --function thumbs --alias live")
	first := live()

	release("second", "--alias live")
	if live() == first {
		t.Error("the release changed nothing")
	}
	tf.Must("plan", "-detailed-exitcode")

	rollcall("lambda rollback --function thumbs")
	if live() != first {
		t.Error("the rollback did not bring the first code back")
	}
	tf.Must("plan", "-detailed-exitcode")
}
