//go:build interop

package interop

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox/ecs"
)

func TestInteropAPushIsMigratedAndThenGoesFromStagingToTheWorker(t *testing.T) {
	t.Parallel()
	sb, err := sample.Empty(t.Context(), "rollcall")
	check(t, err)
	t.Cleanup(sb.Close)
	var site *sample.Setup
	sb.Do(func() { site = sample.AddSite(sb, sample.Options{}) })
	moto := Moto(t)
	tf := NewTofu(t, "packaging/terraform/examples/fargate", Route(t, moto, sb.API(), "dynamodb", "ecr", "ecs", "logs:GetLogEvents"))
	tf.set("region=us-east-1", "cluster="+sample.Cluster, "image="+sample.SiteImage,
		"execution_role_arn=arn:aws:iam::123456789012:role/execution", "schedule_role_arn=arn:aws:iam::123456789012:role/schedule",
		fmt.Sprintf(`network={ subnet_ids = [%q], security_group_ids = ["sg-0a"] }`, site.Service.Subnets[0].ID))
	push := func(content string) (digest string) {
		sb.Do(func() { digest = sb.ECR.Repository(sample.SiteImage).Push("latest", content).Digest })
		return digest
	}
	// started lists the families of the tasks that have run a digest, in order, with a mark on each migration.
	started := func(digest string, want ...string) {
		t.Helper()
		var got []string
		sb.Do(func() {
			for _, task := range site.Cluster.Tasks() {
				if name := task.Definition.Family; task.Digests["web"] == digest && task.OneOff != nil {
					got = append(got, "migrate "+name)
				} else if task.Digests["web"]+task.Digests["worker"] == digest {
					got = append(got, name)
				}
			}
		})
		if !slices.Equal(got, want) {
			t.Fatalf("%.19s has run in %q, want %q", digest, got, want)
		}
	}
	tf.converges()
	sb.Do(func() {
		if first := len(site.Cluster.OneOffs()); first != 2 {
			t.Errorf("the first apply has migrated %d of 2 databases", first)
		}
	})

	second := push("second")
	tf.pending(second)
	started(second)
	tf.set("migrate=false")
	tf.fails("apply -auto-approve", "web exited 1", `| error: column "email"`)
	started(second, "migrate shop-staging")

	tf.set("migrate=bin/migrate up")
	tf.converges()
	started(second, "migrate shop-staging", "migrate shop-staging", "shop-staging", "migrate shop-web", "shop-web", "shop-worker")
	var worker *ecs.Definition
	sb.Do(func() { worker = site.Cluster.Workload("shop-worker").Definition })
	if schedule := nightly(t, moto); !strings.Contains(schedule, `"`+worker.ARN+`"`) {
		t.Errorf("the schedule does not run %s: %s", worker.ARN, schedule)
	}
}

// nightly returns the example's schedule, as JSON.
func nightly(t *testing.T, moto aws.Config) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, *moto.BaseEndpoint+"/schedules/shop-nightly", nil)
	check(t, err)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20300101/us-east-1/scheduler/aws4_request") // moto routes by it
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close() //nolint:errcheck // it is only read
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return string(body)
}
