package drift_test

import (
	"fmt"
	"testing"
	"time"

	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/inspect/drift"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
)

// BenchmarkDriftOver500Services counts the calls for 500 services of 50 images.
func BenchmarkDriftOver500Services(b *testing.B) {
	const count, distinct = 500, 50
	sb := sandbox.New(sandbox.Options{})
	defer sb.Close()
	sb.Do(func() {
		cluster := sample.AddWorker(sb, sample.Options{InstanceType: "m5.4xlarge"}).Cluster
		for i := range count - 1 {
			image := fmt.Sprintf("123456789012.dkr.ecr.us-east-1.amazonaws.com/app-%d:latest", i%(distinct-1))
			sb.ECR.Repository(image).Push("latest", image)
			d, err := sb.ECS.RegisterDefinition(ecs.DefinitionSpec{Family: fmt.Sprint("s", i), Image: image, CPU: 8, MemoryMiB: 16})
			if err == nil {
				_, err = cluster.CreateService(ecs.ServiceSpec{Name: d.Family, Definition: d, Desired: 2})
			}
			if err != nil {
				b.Fatal(err)
			}
		}
		cluster.Settle()
	})
	runs := 0.0
	for b.Loop() {
		report, err := drift.Check(b.Context(), sb.Config(), ecsservice.Name{Cluster: sample.Cluster})
		if err != nil || len(report.Services) != count || report.State != drift.Unchanged {
			b.Fatalf("%d services, %s, %v", len(report.Services), report.State, err)
		}
		runs++
		b.StopTimer()
		time.Sleep(3 * time.Second) // so that each run starts with ECS's buckets as an idle account has them
		b.StartTimer()
	}
	calls, throttled := map[string]float64{}, 0.0
	for _, call := range sb.Calls() {
		calls[call.Service]++
		if call.Refusal != "" {
			throttled++
		}
	}
	b.ReportMetric(calls["ecs"]/runs, "ecs-calls")
	b.ReportMetric(calls["ecr"]/runs, "ecr-calls")
	b.ReportMetric(throttled/runs, "throttled")
}
