package rollouttest

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"rollcall/internal/cloud"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
)

var notInFileNames = regexp.MustCompile(`\W+`)

// keepsOpening checks that the journal which this case wrote in format 1 is still
// read whole, and still has its steps. A new case's first run writes the fixture,
// and fails so that it gets committed. After that it must never change.
func (tr trial) keepsOpening() {
	path := filepath.Join("testdata", "format1", notInFileNames.ReplaceAllString(tr.Name, "-")+".json")
	stored, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		stored, err = tr.journal().Encode()
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, append(stored, '\n'), 0o644))
		tr.t.Fatalf("wrote the new fixture %s: commit it (%v)", path, err)
	}
	var (
		old           journal.Journal
		work          rollout.Work
		before, after cloud.Document
	)
	if err = errors.Join(err, json.Unmarshal(stored, &old)); err == nil {
		work, err = tr.restore(tr.session(), &old)
		err = errors.Join(err, json.Unmarshal(old.State, &before))
	}
	again, unwritten := json.Marshal(work)
	if err = errors.Join(err, unwritten, json.Unmarshal(again, &after)); err != nil {
		tr.t.Fatalf("%s: %v", path, err)
	}
	for name := range before {
		if !(cloud.Document{name: before[name]}).Equal(cloud.Document{name: after[name]}) {
			tr.t.Errorf("%s: %s was %s, and is read as %s", path, name, before[name], after[name])
		}
	}
	if _, known := rollout.StepsOf(&old, work.Steps()); !known {
		tr.t.Errorf("%s: its steps have changed, so it could not be resumed", path)
	}
}

// probe is a request that only catches its session.
type probe struct{ session **rollout.Session }

func (p probe) Check() (rollout.Checked, error) {
	return rollout.Checked{Planner: func(s *rollout.Session) rollout.Planner { *p.session = s; return p }}, nil
}
func (probe) Identify(context.Context) (journal.Intent, error)    { return journal.Intent{}, nil }
func (probe) Compare(context.Context) (rollout.Comparison, error) { return rollout.Comparison{}, nil }

func (tr trial) session() (s *rollout.Session) {
	if _, err := tr.engine(tr.aws, "reader").DryRun(tr.ctx, probe{&s}); err != nil {
		tr.t.Fatal(err)
	}
	return s
}
