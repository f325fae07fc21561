package provider_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/policy"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/sandbox/lambda"
)

func TestAnImageFunctionFollowsItsTag(t *testing.T) {
	inSandbox(t, func(c core) {
		var function *lambda.Function
		c.Do(func() { function = sample.AddResize(c.Sandbox) })
		c.ForgetCalls()
		push := func(content string) (digest string) {
			c.Do(func() { digest = c.ECR.Repository(sample.ResizeImage).Push("latest", content).Digest })
			return digest
		}
		serves := func(digest string) {
			c.Helper()
			c.Do(func() {
				if got := function.Resolve(sample.Alias).SHA256; "sha256:"+got != digest {
					c.Errorf("it serves %s, want %s", got, digest)
				}
			})
		}
		release := c.tf.Resource("lambda_release", block{"function": "resize", "alias": "live", "image": sample.ResizeImage, "keep_versions": 2})
		release.Converges()

		second := push("second")
		reviewed := release.Plan()
		if shown, _ := reviewed.Attribute("digest"); shown != second {
			c.Errorf("the plan shows %q, want %s", shown, second)
		}
		push("third")
		if applied := release.ApplyPlan(reviewed); applied.Failed() {
			c.Fatal(applied)
		}
		serves(second)
		release.Converges()

		c.cli.Run(func() rollout.Request {
			return lambdarelease.Rollback{Options: lambdarelease.Options{Function: "resize"}}
		}, journal.Succeeded)
		c.expect(release.Plan(), "WARNING", "stays rolled back")
		release.Converges()
		serves(second)
		fix := push("fix")
		release.Converges()
		serves(fix)

		release.Config["image"] = strings.Replace(sample.ResizeImage, "us-east-1", "eu-west-1", 1)
		c.expect(release.Plan(), "ERROR", "the function's own region")
		c.covered(policy.LambdaRelease)
	})
}

func TestAnArtifactIsEncryptedAndItsSecretsNamed(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		f.Do(func() { f.S3.Demands = map[string]string{"X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id": "alias/zips"} })
		source := f.TempDir()
		for _, name := range []string{".env", "main.py"} {
			must(0, os.WriteFile(filepath.Join(source, name), []byte(name), 0o600))
		}
		f.artifact.Config["source"] = source
		f.expect(f.artifact.Plan(), "WARNING", ".env looks like a secret", "give exclude the pattern /.env")
		f.artifact.Config["exclude"] = []string{"/.env"}
		f.expect(f.artifact.Apply(), "ERROR", "sse_kms_key_id")
		f.artifact.Config["sse_kms_key_id"] = "alias/zips"
		f.artifact.Converges()
	})
}
