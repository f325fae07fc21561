package record

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"rollcall/internal/fleet/store"
)

// Label is a person's name for a zip. A function may have thousands, so each is an item of its own.
type Label struct {
	Name    string   `json:"name"`
	Code    Artifact `json:"code"`
	Rollout string   `json:"rollout"`
	// Alias and Revision are those of the release that gave it, if a release did.
	Alias    string `json:"alias,omitempty"`
	Revision string `json:"revision,omitempty"`
}

// LabelKey finds a function's label by its name, or by its zip.
type LabelKey string

// Named is the key of the label that has a name.
func Named(name string) LabelKey { return LabelKey("name#" + name) }

// OfCode is the key of a zip's or an image's first label.
func OfCode(digest string) LabelKey { return LabelKey("zip#" + digest) }

// Keys are those that find it.
func (l Label) Keys() []LabelKey { return []LabelKey{Named(l.Name), OfCode(l.Code.Digest)} }

// ArtifactsOf is the target of the rollouts that only store a function's zips. They can run while a release is unfinished.
func ArtifactsOf(function string) string { return function + artifacts }

const artifacts = "/artifacts"

func (k LabelKey) item(target string) store.Key {
	function := strings.TrimSuffix(target, artifacts)
	return store.Key{Partition: store.JournalPartition, Name: store.NotAJournal + "label#" + function + "#" + string(k)}
}

// Labelled returns the label that the rollout gave, if it gave one.
func (r Result) Labelled() (Label, bool) {
	if r.Label == "" || !r.Served || len(r.To.Code) == 0 {
		return Label{}, false
	}
	return Label{r.Label, r.To.Code[0], r.Rollout, r.Alias, r.To.Revision}, true
}

// ReadLabel returns nil if the table has none.
func ReadLabel(ctx context.Context, table *store.Table, function string, key LabelKey) (*Label, error) {
	// Labels are written again only when the records are built afresh.
	whole := func(l *Label) bool { return l.Name != "" && l.Code.Digest != "" }
	l, _, err := read(ctx, table, key.item(function), whole, Key(function, ""), Key(ArtifactsOf(function), ""))
	return l, err
}

// Write leaves any earlier label of that name or zip as it is.
func (l Label) Write(ctx context.Context, table *store.Table, target string) error {
	document, err := json.Marshal(l)
	if err != nil {
		return err
	}
	for _, key := range l.Keys() {
		_, err := table.Swap(ctx, store.Change{Key: key.item(target), Part: store.Body, New: string(document)})
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}
