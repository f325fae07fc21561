package provider_test

import (
	"encoding/json"
	"os"
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/fleet/store"
	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/tests/rollouttest"
)

// These fixtures hold hashes of settings. If the way to name or hash a setting changed, its rejections would silently lapse.

// restore makes the table anew with only the items of a fixture, so that no journal can make up for a record.
func (c core) restore(fixture string) {
	var items map[string]json.RawMessage
	if err := json.Unmarshal(must(os.ReadFile("testdata/"+fixture)), &items); err != nil {
		c.Fatal(err)
	}
	c.Do(func() {
		c.DynamoDB.DropTable(rollouttest.Table)
		c.DynamoDB.MakeTable(rollouttest.Table)
	})
	table := store.Open(c.tf.AWS, rollouttest.Table)
	for name, body := range items {
		key := store.Key{Partition: store.JournalPartition, Name: name}
		must(table.Swap(c.Context(), store.Change{Key: key, Part: store.Body, New: string(body)}))
	}
}

func TestAServicesRecordOfFormat1StillRejects(t *testing.T) {
	withAPI(t, sample.Options{}, nil, func(a api) {
		a.restore("service-records-format-1.json")
		a.Config["task_definition"] = a.register("bad")
		a.refused(a.Resource, "the change of api.environment.X", "was rolled back")

		a.Config["task_definition"] = a.register("good")
		a.push("broken", ecs.CrashLoops)
		a.refused(a.Resource, "failed in rollout")

		fixed := a.push("fixed", 0)
		a.Converges()
		a.runs(fixed)
		a.has("good")
	})
}

func TestAFunctionsRecordsOfFormat1StillRejectAndName(t *testing.T) {
	withThumbs(t, func(f thumbs) {
		v1 := f.keep("v1", "main.py")
		f.restore("function-records-format-1.json")
		f.artifact.Forget()
		delete(f.artifact.Config, "source")
		f.artifact.Converges()
		if key := f.artifact.Attribute("key"); key != v1 {
			f.Errorf("the label v1 names %s, want %s", key, v1)
		}

		f.resize(512)
		f.refused(f.release, "the change of MemorySize was rolled back")
		f.resize(256)
		f.release.Converges()
		f.serves(v1, 256)
	})
}
