package main

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

// serve runs `rollcall sandbox` on loopback until the test ends.
func serve(t *testing.T) (served sandboxResult, _ shell) {
	t.Helper()
	ctx, interrupt := context.WithCancel(context.Background())
	reader, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, []string{
			"sandbox", "--json", "--listen", "127.0.0.1:0",
		}, environment{stdout: stdout, stderr: t.Output(), getenv: func(string) string { return "" }, screen: shell{}.screen, progressScreen: shell{}.screen})
		_ = stdout.Close()
	}()
	t.Cleanup(func() {
		interrupt()
		if got := <-status; got != exitDone {
			t.Errorf("the sandbox exited %d", got)
		}
	})
	must(t, json.NewDecoder(reader).Decode(&served))
	return served, shell{T: t, aws: aws.Config{
		Region: "eu-west-1", BaseEndpoint: &served.Endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}}
}

func TestSandboxServesTheAccountAndTheSpare(t *testing.T) {
	served, s := serve(t)
	s.expect(exitDone, "wait --asg web --poll 50ms --timeout 1m", "3 of 3")
	s.expect(exitDone, "ecs replace --cluster prod --service api --task-definition api:2 --dry-run", "api:1", "api:2")
	s.expect(exitFailed, "sandbox --listen "+strings.TrimPrefix(served.Endpoint, "http://"), "choose another address")
	identity, err := imds.New(imds.Options{
		Endpoint: served.Endpoint, ClientEnableState: imds.ClientEnabled,
	}).GetInstanceIdentityDocument(t.Context(), nil)
	must(t, err)
	if identity.InstanceID != served.Instance {
		t.Errorf("metadata is that of %s, want %s", identity.InstanceID, served.Instance)
	}
}
