//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func TestInteropLambdaGoesBackByItsLabel(t *testing.T) {
	t.Parallel()
	moto, program, source := Moto(t), buildRollcall(t), t.TempDir()
	zips := s3.NewFromConfig(moto)
	_, err := zips.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String("artifacts")})
	check(t, err)
	tf := NewTofu(t, "packaging/terraform/examples/lambda", *moto.BaseEndpoint)
	tf.rollcall(program, "init")
	write := func(code string) { check(t, os.WriteFile(filepath.Join(source, "main.py"), []byte(code), 0o600)) }
	type served struct {
		code   string
		memory int32
	}
	live := func() served {
		t.Helper()
		api := lambda.NewFromConfig(moto)
		alias, err := api.GetAlias(t.Context(), &lambda.GetAliasInput{FunctionName: new("thumbs"), Name: new("live")})
		check(t, err)
		f, err := api.GetFunction(t.Context(), &lambda.GetFunctionInput{FunctionName: new("thumbs"), Qualifier: alias.FunctionVersion})
		check(t, err)
		if *alias.FunctionVersion == "$LATEST" {
			t.Error("the alias follows $LATEST")
		}
		return served{*f.Configuration.CodeSha256, *f.Configuration.MemorySize}
	}
	want := func(want served) {
		t.Helper()
		if got := live(); got != want {
			t.Fatalf("the alias serves %v, want %v", got, want)
		}
	}

	write("first")
	tf.set("bucket=artifacts", "source_dir="+source, "label=v1")
	tf.converges()
	v1 := live()

	write("second")
	tf.pending("the label v1 already names other code")
	tf.fails("apply -auto-approve", "the label v1 already names other code", "label = var.label")
	want(v1)
	tf.set("label=v2")
	tf.converges()
	v2 := live()
	if v2.code == v1.code {
		t.Fatal("v2 was not released")
	}

	tf.rollcall(program, "lambda", "rollback", "--function=thumbs")
	warned := tf.converges()
	tf.says(warned, "was rolled back")
	want(v1)
	retry := regexp.MustCompile(`rolled\s+back\s+by\s+rollout\s+([\w-]+)`).FindStringSubmatch(warned)[1]
	tf.rollcall(program, "lambda", "rollback", "--function=thumbs", "--to=v2", "--retry="+retry)
	tf.settled()

	tf.set("memory_size=512")
	tf.converges()
	want(served{v2.code, 512})
	tf.reimports("rollcall_lambda_release.live", "thumbs/live")
	tf.reimports("rollcall_lambda_artifact.this", "artifacts/thumbs/v2")

	tf.set("label=v1")
	tf.converges()
	want(served{v1.code, 512})

	check(t, os.RemoveAll(source))
	tf.says(tf.Must("destroy", "-auto-approve"), "5 destroyed")
	kept, err := zips.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: aws.String("artifacts")})
	check(t, err)
	if len(kept.Contents) != 2 {
		t.Errorf("%d zips remain, want 2", len(kept.Contents))
	}
}
