//go:build interop

// Package interop gives tests the programs that others wrote, which do not
// share the sandbox's mistakes.
package interop

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// Tool returns a program's path. A missing one fails the test, because a skip
// would pass for a check that was never made.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v: `make ci` installs it where `make interop` finds it", err)
	}
	return path
}

const startTimeout = 2 * time.Minute

var listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)`)

// Moto starts an empty moto on loopback, until the test ends, and returns the
// configuration that reaches it. Its conditional writes are not atomic, so it
// cannot judge a race.
func Moto(t testing.TB, env ...string) aws.Config {
	t.Helper()
	server := exec.CommandContext(t.Context(), Tool(t, "moto_server"), "--host", "127.0.0.1", "--port", "0")
	server.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true"}, env...)
	log, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatalf("start moto: %v", err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	giveUp := time.AfterFunc(startTimeout, func() { _ = server.Process.Kill() })
	defer giveUp.Stop()

	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		said.WriteString(lines.Text() + "\n")
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }() // a full pipe would stall it
			return aws.Config{
				Region:       "us-east-1",
				BaseEndpoint: &match[1],
				Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
			}
		}
	}
	t.Fatalf("moto exited, or was not listening within %s:\n%s", startTimeout, &said)
	return aws.Config{}
}
