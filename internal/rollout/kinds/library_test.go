package kinds_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/smithy-go"

	"rollcall/internal/cloud/awsbatch"
	"rollcall/internal/cloud/ecsservice"
	"rollcall/internal/demo/sample"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/ecssteps"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/kinds"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/tests/rollouttest"
	"rollcall/internal/usage"
)

// caller uses the engine as a library, with every option left at its default.
type caller struct {
	*sandbox.Sandbox
	engine *rollout.Engine
	api    *sample.Setup
	thumbs *lambda.Function
	source string

	mu     sync.Mutex
	events map[string][]journal.EventKind
}

func asLibrary(t *testing.T, test func(*testing.T, *caller)) {
	synctest.Test(t, func(t *testing.T) {
		c := &caller{Sandbox: rollouttest.Sandbox(t), source: t.TempDir(), events: map[string][]journal.EventKind{}}
		if err := os.WriteFile(filepath.Join(c.source, "main.py"), []byte("new"), 0o600); err != nil {
			t.Fatal(err)
		}
		c.Do(func() {
			c.api, c.thumbs = sample.AddAPI(c.Sandbox, sample.Options{}), sample.AddThumbs(c.Sandbox)
			sample.AddCrunch(c.Sandbox)
		})
		c.engine = kinds.NewEngine(rollout.Options{AWS: c.Config(), Tell: c.note})
		test(t, c)
	})
}

// note keeps the events that tell how a rollout stands.
func (c *caller) note(e journal.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains([]journal.EventKind{journal.Opened, journal.UndoBegan, journal.Stopped, journal.Ended}, e.Kind) {
		c.events[e.Target] = append(c.events[e.Target], e.Kind)
	}
}

func (c *caller) told(t *testing.T, target string, want ...journal.EventKind) {
	t.Helper()
	if got := c.events[target]; !slices.Equal(got, want) {
		t.Errorf("the events of %s are %v, want %v", target, got, want)
	}
}

func (c *caller) release() rollout.Request {
	return lambdarelease.Release{
		Options: lambdarelease.Options{Function: sample.Function, Alias: sample.Alias, Parameter: "/thumbs"},
		Source:  c.source, Bucket: sample.Bucket,
	}
}

var replace = ecsreplace.Request{
	Service:  ecsservice.Name{Cluster: sample.Cluster, Service: sample.API},
	Revision: ecssteps.Revision{Definition: "api:2"},
}

func TestOneEngineRunsSeveralRolloutsAtOnce(t *testing.T) {
	asLibrary(t, func(t *testing.T, c *caller) {
		var running sync.WaitGroup
		batch := batchreplace.Request{Environment: sample.Environment, Change: awsbatch.Change{AMI: sample.NewAMI}}
		for _, request := range []rollout.Request{replace, c.release(), batch} {
			running.Go(func() {
				if _, err := c.engine.Start(t.Context(), request); err != nil {
					t.Error(err)
				}
			})
		}
		running.Wait()
		for _, target := range []string{"prod/api", sample.Function, sample.Environment} {
			c.told(t, target, journal.Opened, journal.Ended)
		}
		c.Do(func() {
			if version := c.thumbs.Aliases[sample.Alias].Version; version != "2" {
				t.Errorf("the alias is at version %s", version)
			}
			if tasks := c.api.Service.Tasks(); len(tasks) != 1 || tasks[0].Definition.Revision != 3 {
				t.Errorf("the service runs %+v", tasks)
			}
		})
	})
}

func TestAFailureKeepsItsCause(t *testing.T) {
	asLibrary(t, func(t *testing.T, c *caller) {
		c.Inject(gateway.Fault{Operation: "UpdateAlias", Failure: gateway.Deny})
		_, err := c.engine.Start(t.Context(), c.release())
		failure, _ := errors.AsType[*journal.Error](err)
		cause, _ := errors.AsType[smithy.APIError](err)
		if failure == nil || failure.Journal.Status != journal.Failed || cause == nil || cause.ErrorCode() != "AccessDeniedException" {
			t.Errorf("got %#v", err)
		}
		c.told(t, sample.Function, journal.Opened, journal.UndoBegan, journal.Ended)
	})
}

func TestAStoppedRolloutSaysSoAndCanBeResumed(t *testing.T) {
	asLibrary(t, func(t *testing.T, c *caller) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		j, err := c.engine.Start(ctx, replace)
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		if _, err := c.engine.Resume(t.Context(), j.ID); err != nil {
			t.Fatal(err)
		}
		c.told(t, "prod/api", journal.Opened, journal.Stopped, journal.Opened, journal.Ended)
	})
}

func TestAnEmptyRequestIsRefused(t *testing.T) {
	asLibrary(t, func(t *testing.T, c *caller) {
		c.ForgetCalls()
		for _, request := range []rollout.Request{
			ecsreplace.Request{}, ecsdeploy.Deploy{}, ecsdeploy.Rollback{}, batchreplace.Request{},
			lambdarelease.Release{}, lambdarelease.Publish{}, lambdarelease.Rollback{},
		} {
			_, err := c.engine.Start(t.Context(), request)
			if _, refused := errors.AsType[usage.Error](err); !refused {
				t.Errorf("%T: got %v", request, err)
			}
		}
		if calls := c.Calls(); len(calls) > 0 {
			t.Errorf("they made the calls %+v", calls)
		}
	})
}

func TestARolloutClosesWhatItOpens(t *testing.T) {
	open := func() int {
		files, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Skip(err)
		}
		return len(files)
	}
	asLibrary(t, func(t *testing.T, c *caller) {
		before := open()
		for _, run := range []func(context.Context, rollout.Request) (*journal.Journal, error){c.engine.DryRun, c.engine.Start} {
			if _, err := run(t.Context(), c.release()); err != nil {
				t.Fatal(err)
			}
		}
		if after := open(); after > before {
			t.Errorf("%d files were open, and now %d are", before, after)
		}
	})
}
