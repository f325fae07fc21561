//go:build interop

package interop

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"rollcall/internal/demo/sample"
)

func TestInteropAnImageFunctionFollowsAPush(t *testing.T) {
	t.Parallel()
	moto, program := Moto(t, "MOTO_LAMBDA_STUB_ECR=false"), buildRollcall(t)
	registry, functions, name := ecr.NewFromConfig(moto), lambda.NewFromConfig(moto), new(sample.ImageFunction)
	_, err := registry.CreateRepository(t.Context(), &ecr.CreateRepositoryInput{RepositoryName: name})
	check(t, err)
	push := func(content string) string {
		blob := fmt.Sprintf(`{"size":1,"digest":"sha256:%x"}`, sha256.Sum256([]byte(content)))
		manifest := `{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":` + blob + `,"layers":[` + blob + `]}`
		var pushed *ecr.PutImageOutput
		for _, tag := range []string{content, "latest"} { // moto forgets an image that loses its last tag
			pushed, err = registry.PutImage(t.Context(), &ecr.PutImageInput{RepositoryName: name, ImageManifest: &manifest, ImageTag: &tag})
			check(t, err)
		}
		return *pushed.Image.ImageId.ImageDigest
	}
	serves := func(digest string) {
		t.Helper()
		alias, err := functions.GetAlias(t.Context(), &lambda.GetAliasInput{FunctionName: name, Name: new(sample.Alias)})
		check(t, err)
		f, err := functions.GetFunction(t.Context(), &lambda.GetFunctionInput{FunctionName: name, Qualifier: alias.FunctionVersion})
		check(t, err)
		if got := "sha256:" + *f.Configuration.CodeSha256; got != digest {
			t.Fatalf("the alias serves %s, want %s", got, digest)
		}
	}
	tf := NewTofu(t, "packaging/terraform/examples/lambda-image", *moto.BaseEndpoint)
	// moto describes an image_config that nobody has set.
	const quirk = "resource \"aws_lambda_function\" \"this\" {\nlifecycle {\nignore_changes = [image_uri, image_config]\n}\n}\n"
	check(t, os.WriteFile(filepath.Join(tf.Dir, "moto_override.tf"), []byte(quirk), 0o600))
	tf.rollcall(program, "init")
	tf.set("image=" + sample.ResizeImage)
	first := push("first")
	tf.converges()
	serves(first)

	second := push("second")
	tf.pending(fmt.Sprintf("%q -> %q", first, second))
	tf.converges()
	serves(second)

	tf.rollcall(program, "lambda", "rollback", "--function="+sample.ImageFunction)
	tf.settled("stays rolled back")
	serves(first)

	fix := push("fix")
	tf.converges()
	serves(fix)
	tf.reimports("rollcall_lambda_release.live", "resize/live")
}
