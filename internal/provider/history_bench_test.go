package provider_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/tests/terraformtest"
	"rollcall/internal/tests/testmode"
)

// readMeter counts the bytes of DynamoDB's replies to reads.
type readMeter struct {
	aws.HTTPClient
	bytes atomic.Int64
}

func (m *readMeter) Do(r *http.Request) (*http.Response, error) {
	reply, err := m.HTTPClient.Do(r)
	service, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	isRead := operation == "GetItem" || operation == "Query"
	if err != nil || !strings.HasPrefix(service, "DynamoDB") || !isRead {
		return reply, err
	}
	defer reply.Body.Close() //nolint:errcheck // it is only read
	body, err := io.ReadAll(reply.Body)
	m.bytes.Add(int64(len(body)))
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, err
}

// stack is three resources whose history is made by real applies.
type stack struct {
	*testing.T
	sb                         *sandbox.Sandbox
	meter                      *readMeter
	service, artifact, release *terraformtest.Resource
	source                     string
	releases                   int
}

// cost is in bytes.
type cost struct{ plan, apply int64 }

func newStack(t *testing.T) *stack {
	s := &stack{T: t, sb: rollouttest.Sandbox(t), source: t.TempDir()}
	s.sb.Do(func() {
		sample.AddWorker(s.sb, sample.Options{})
		sample.AddThumbs(s.sb)
	})
	cfg := s.sb.Config()
	s.meter = &readMeter{HTTPClient: cfg.HTTPClient}
	cfg.HTTPClient = s.meter
	tf := terraformtest.New(t, cfg)
	s.service = tf.Resource("ecs_deployment", block{"cluster": "prod", "service": "worker", "task_definition": "worker:1"})
	s.artifact = tf.Resource("lambda_artifact", block{"bucket": "artifacts", "function": "thumbs", "source": s.source})
	s.release = tf.Resource("lambda_release", block{"function": "thumbs", "alias": "live", "bucket": "artifacts"})
	return s
}

func (s *stack) push(content string, flaw ecs.Flaw) {
	s.sb.Do(func() {
		digest := s.sb.ECR.Repository(sample.WorkerImage).Push("latest", content).Digest
		s.sb.ECS.Flaws[digest] = flaw
	})
}

// ship gives each target one more rollout.
func (s *stack) ship() (c cost) {
	s.releases++
	label := fmt.Sprintf("v%04d", s.releases)
	s.push(label, 0)
	if err := os.WriteFile(filepath.Join(s.source, "main.py"), []byte(label), 0o600); err != nil {
		s.Fatal(err)
	}
	s.artifact.Config["label"] = label
	s.apply(s.service, &c)
	s.apply(s.artifact, &c)
	s.release.Config["key"] = s.artifact.Attribute("key")
	s.apply(s.release, &c)
	s.sb.ForgetCalls()
	return c
}

func (s *stack) apply(r *terraformtest.Resource, c *cost) {
	s.meter.bytes.Store(0)
	plan := r.Plan()
	c.plan += s.meter.bytes.Swap(0)
	if result := plan.Then(r.ApplyPlan(plan)); result.Failed() {
		s.Fatal(result)
	}
	c.apply += s.meter.bytes.Swap(0)
}

// grow ships until each target has that many rollouts in its history.
func (s *stack) grow(rollouts int) {
	for s.releases < rollouts {
		s.ship()
	}
	history := journal.History{Table: store.Open(s.sb.Config(), rollouttest.Table)}
	if all, _, err := history.List(s.Context(), ""); err != nil || len(all) != 3*rollouts {
		s.Fatalf("%d journals, want %d: %v", len(all), 3*rollouts, err)
	}
}

// forgetRecords leaves only the journals, as a release that kept no records did.
func (s *stack) forgetRecords() {
	s.sb.Do(func() {
		for _, item := range s.sb.DynamoDB.Items(rollouttest.Table) {
			partition, name := *item["pk"].S, *item["sk"].S
			if partition == store.JournalPartition && strings.HasPrefix(name, store.NotAJournal) {
				s.sb.DynamoDB.Delete(rollouttest.Table, partition, name)
			}
		}
	})
}

func (s *stack) show(what string, c cost) cost {
	s.Logf("%-32s plan %11d B   apply %11d B", what, c.plan, c.apply)
	return c
}

// TestMeasureHistory shows what a plan and an apply of three resources read from the table.
func TestMeasureHistory(t *testing.T) {
	testmode.Measurement(t)
	synctest.Test(t, func(t *testing.T) {
		s := newStack(t)
		s.grow(10)
		short := s.show("10 rollouts", s.ship())
		s.grow(1000)
		long := s.show("1,000 rollouts", s.ship())
		// Numbers have more digits by then, and the first history had yet to fill a record.
		const slack = 1.15
		if float64(long.plan) > slack*float64(short.plan) || float64(long.apply) > slack*float64(short.apply) {
			t.Errorf("the cost has grown with history, from %+v to %+v", short, long)
		}

		s.push("broken", ecs.FailsChecks)
		if result := s.service.Apply(); !result.Failed() {
			t.Fatalf("a broken image was shipped: %s", result)
		}
		s.ship() // so that the failure is no longer the last rollout
		rejected := s.ship()
		s.show("added by one rejection", cost{rejected.plan - long.plan, rejected.apply - long.apply})

		s.forgetRecords()
		s.show("1,000 rollouts, with no record", s.ship())
		s.show("the release after that", s.ship())
	})
}
