package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
)

const releaseFlags = "lambda release --function thumbs --bucket artifacts --parameter /rollcall/thumbs/artifact "

func TestLambdaCommands(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("main.py", []byte("new"), 0o600))
	inSample(t, func(s shell, _ *sample.Account) {
		s.expect(exitDone, releaseFlags+"--source main.py --alias live --smoke --label v2 --dry-run", "save the live zip")
		s.expect(exitDone, releaseFlags+"--source main.py --alias live --smoke --label v2", "the version is 2")
		s.expect(exitDone, "lambda publish --function thumbs --alias live", "present code and settings")
		s.expect(exitDone, "lambda rollback --function arn:aws:lambda:us-east-1:123456789012:function:thumbs")
		s.expect(exitNo, releaseFlags+"--source main.py --alias live", "was rolled back", "Serving now: code")
		s.expect(exitDone, releaseFlags+"--source main.py --alias live --skip-rejected", "Nothing to do", "was rolled back")
		s.expect(exitUsage, "lambda rollback --function thumbs --to v2 --retry 20000101-000000-b880a9", "no rollout whose rejection stands")
		advice := regexp.MustCompile(`--retry \S+`).FindString(s.expect(exitNo, "lambda rollback --function thumbs --to v2").stderr)
		s.expect(exitDone, "lambda rollback --function thumbs --to v2 "+advice)
		s.expect(exitDone, releaseFlags+"--source main.py --alias live", "is already released")
		s.expect(exitDone, "rollouts list --target thumbs", "lambda-release", "lambda-rollback", "v2")

		s.expect(exitUsage, releaseFlags+"--source . --pointer-only --alias live", "neither --alias")
		s.expect(exitUsage, releaseFlags+"--source . --smoke-payload {", "must be JSON")
		s.expect(exitUsage, "lambda rollback --function thumbs:live", "unqualified")
		s.expect(exitUsage, "lambda rollback --function arn:aws:lambda:eu-west-1:123456789012:function:thumbs", "eu-west-1")
	})
}

// BenchmarkRelease200MB reports the peak memory of a real process that zips and
// uploads 200 MB which will not compress.
func BenchmarkRelease200MB(b *testing.B) {
	program, source := filepath.Join(b.TempDir(), "rollcall"), b.TempDir()
	must(b, exec.CommandContext(b.Context(), "go", "build", "-o", program, ".").Run())
	for i := range 20 {
		file, err := os.Create(filepath.Join(source, fmt.Sprint(i)))
		must(b, err)
		_, err = io.CopyN(file, rand.Reader, 10e6)
		must(b, err)
		must(b, file.Close())
	}
	peakKiB := 0
	for b.Loop() {
		sb, err := sample.Empty(b.Context(), "rollcall")
		must(b, err)
		sb.Do(func() { sample.AddThumbs(sb) })
		server := httptest.NewServer(sb.API())
		var said strings.Builder
		cmd := exec.CommandContext(b.Context(), program, strings.Fields(releaseFlags+"--poll 100ms --source "+source)...)
		cmd.Env = []string{
			"AWS_ENDPOINT_URL=" + server.URL, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=x",
			"AWS_SECRET_ACCESS_KEY=x", "AWS_EC2_METADATA_DISABLED=true",
		}
		cmd.Stderr = &said
		must(b, cmd.Start())
		// The kernel's own high-water mark, until the process ends. Rusage would count this one's too.
		for kib := 1; kib > 0; time.Sleep(10 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			_, mark, _ := strings.Cut(string(status), "VmHWM:")
			if _, err := fmt.Sscan(mark, &kib); err != nil {
				kib = 0
			}
			peakKiB = max(peakKiB, kib)
		}
		if err := cmd.Wait(); err != nil || !strings.Contains(said.String(), "uploading [") {
			b.Fatalf("%v, or no progress bar:\n%s", err, &said)
		}
		server.Close()
		sb.Close()
	}
	b.ReportMetric(float64(peakKiB)*1024/1e6, "peak-MB")
}
