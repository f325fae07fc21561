package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"rollcall/internal/demo/sample"
	"rollcall/internal/inspect/drift"
	"rollcall/internal/policy"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/gateway"
)

// addService runs one small task of an image. It needs the world held.
func addService(t *testing.T, sb *sandbox.Sandbox, name, image string, desired int) {
	d, err := sb.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: name, Image: image, CPU: 1, MemoryMiB: 4})
	must(t, err)
	_, err = sb.ECS.Cluster(sample.Cluster).CreateService(ecs.ServiceSpec{Name: name, Definition: d, Desired: desired})
	must(t, err)
	sb.ECS.Cluster(sample.Cluster).Settle()
}

func TestDrift(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		const foreign = "999999999999.dkr.ecr.eu-west-1.amazonaws.com/team/tools:v1"
		var first string
		sb.Do(func() {
			sample.AddWorker(sb, sample.Options{})
			first, _ = sb.ECR.Pull(sample.WorkerImage)
			tools := sb.ECR.Repository(foreign)
			amd, arm := tools.Push("", "amd64"), tools.Push("", "arm64")
			index := tools.PushIndex("v1", "first build", amd, arm)
			addService(t, sb, "index", foreign, 1)
			addService(t, sb, "child", foreign+"@"+amd.Digest, 1)
			addService(t, sb, "fixed", strings.TrimSuffix(foreign, ":v1")+"@"+index.Digest, 1)
			addService(t, sb, "off", foreign, 0)
			tools.PushIndex("v1", "second build", amd, arm)
		})
		sb.ForgetCalls()
		states := func(status int, want string) {
			t.Helper()
			var got []string
			for _, service := range decode[drift.Report](t, s.expect(status, "ecs drift --cluster prod --json").stdout).Services {
				got = append(got, service.Name+":"+string(service.State))
			}
			if strings.Join(got, " ") != want {
				t.Errorf("got %v, want %s", got, want)
			}
		}
		states(exitDone, "child:unchanged fixed:pinned index:unchanged off:idle worker:unchanged")
		matchesPolicy(t, sb, policy.ECSDrift)

		sb.Do(func() {
			tools := sb.ECR.Repository(foreign)
			tools.PushIndex("v1", "third build", tools.Push("", "new amd64"))
			sb.ECR.Repository(sample.WorkerImage).Push("latest", "next")
			sb.ECR.Repository(sample.WorkerImage).Delete(first)
		})
		states(exitNo, "child:drifted fixed:pinned index:drifted off:idle worker:drifted")
		s.expect(exitNo, "ecs drift --cluster prod --service worker", "the tag now names", "can no longer be pulled")

		sb.Inject(gateway.Fault{Service: "ecr", Failure: gateway.Deny})
		s.expect(exitFailed, "ecs drift --cluster prod --service worker", "cannot tell", "ecr:DescribeImages")
		s.expect(exitFailed, "ecs drift --cluster nope", `cluster "nope"`)
		s.expect(exitUsage, "ecs deploy --cluster prod --service worker --image https://x/y", "malformed")
	})
}

func TestDriftInAnotherRegistry(t *testing.T) {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	open := httptest.NewServer(store)
	defer open.Close()
	private := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != "ci:secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	defer private.Close()
	push := func() string {
		index, err := random.Index(16, 1, 2)
		must(t, err)
		ref, err := name.ParseReference(open.Listener.Addr().String() + "/app:v1")
		must(t, err)
		must(t, remote.WriteIndex(ref, index))
		digest, err := index.Digest()
		must(t, err)
		return digest.String()
	}

	sb := sandbox.New(sandbox.Options{})
	defer sb.Close()
	host, running := private.Listener.Addr().String(), push()
	sb.Do(func() {
		sample.AddWorker(sb, sample.Options{})
		addService(t, sb, "app", host+"/app:v1@"+running, 1)
	})
	docker := t.TempDir()
	t.Setenv("HOME", docker)
	t.Setenv("DOCKER_CONFIG", docker)
	s, line := shell{T: t, aws: sb.Config()}, "ecs drift --cluster prod --service app"
	s.expect(exitFailed, line, "docker login "+host)
	must(t, os.WriteFile(filepath.Join(docker, "config.json"), []byte(`{"auths":{"`+host+`":{"username":"ci","password":"secret"}}}`), 0o600))
	s.expect(exitDone, line, "unchanged")
	push()
	s.expect(exitNo, line, "drifted")
}
