package journal

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"rollcall/internal/fleet/store"
	"rollcall/internal/usage"
)

// An id is a time and a hash of the target, as in 20300102-030405-3fa9c1. The
// record's name starts with the hash, so one target's history is one range.
const idTime = "20060102-150405"

var idForm = regexp.MustCompile(`^(\d{8}-\d{6})-([0-9a-f]{6})$`)

func targetHash(target string) string {
	sum := sha256.Sum256([]byte(target))
	return hex.EncodeToString(sum[:3])
}

// NewID sorts after the given ids, however wrong this machine's clock is.
func NewID(target string, now time.Time, after []string) string {
	now = now.UTC().Truncate(time.Second)
	for _, id := range after {
		if last, err := time.Parse(idTime, id[:min(len(id), len(idTime))]); err == nil && !now.After(last) {
			now = last.Add(time.Second)
		}
	}
	return now.Format(idTime) + "-" + targetHash(target)
}

// Follows reports whether a is a later rollout of the same target as b.
func Follows(a, b string) bool {
	return IsID(a) && IsID(b) && a[len(idTime):] == b[len(idTime):] && a > b
}

// IsID reports whether s has the form of a rollout's id.
func IsID(s string) bool { return idForm.MatchString(s) }

// Key names a rollout's journal in the table.
func Key(id string) store.Key {
	return store.Key{Partition: store.JournalPartition, Name: idForm.ReplaceAllString(id, "$2#$1")}
}

func idOf(key store.Key) string {
	hash, at, _ := strings.Cut(key.Name, "#")
	return at + "-" + hash
}

// ErrUnknown means that the table has no such rollout.
var ErrUnknown = errors.New("no such rollout")

// History reads rollouts.
type History struct{ Table *store.Table }

// Get reads one rollout.
func (h History) Get(ctx context.Context, id string) (*Journal, error) {
	j, _, err := h.GetStored(ctx, id)
	return j, err
}

// GetStored is Get for a writer, which must also have the document that it replaces.
func (h History) GetStored(ctx context.Context, id string) (j *Journal, stored string, err error) {
	if !IsID(id) {
		return nil, "", fmt.Errorf("%w: %q is not an id such as 20300102-030405-3fa9c1; %s shows them", ErrUnknown, id, usage.ListRollouts)
	}
	record, err := h.Table.Record(ctx, Key(id))
	if err != nil {
		return nil, "", err
	}
	if record.Body == "" && record.Unreadable == nil {
		return nil, "", fmt.Errorf("%w: %s; %s shows them", ErrUnknown, id, usage.ListRollouts)
	}
	j, err = decodeJournal(record)
	return j, record.Body, err
}

func decodeJournal(record store.Record) (*Journal, error) {
	if record.Unreadable != nil {
		return nil, record.Unreadable
	}
	j, err := store.Decode[Journal](record.Key, record.Body)
	if err != nil {
		return nil, err
	}
	if _, err := j.Encode(); err != nil { // writing it back would lose it
		return nil, &store.UnreadableError{Key: record.Key, Cause: err}
	}
	if !IsID(j.ID) || Key(j.ID) != record.Key || j.Kind == "" || j.Status == "" || len(j.Resources) == 0 {
		return nil, &store.UnreadableError{Key: record.Key, Cause: errors.New("a required field is missing or wrong")}
	}
	j.Orders = OrdersOf(record)
	return j, nil
}

// Damaged is a journal that cannot be read.
type Damaged struct {
	ID string
	error
}

func (d Damaged) Unwrap() error { return d.error }

// List returns a target's rollouts, or everyone's if target is "", newest first.
// Records that cannot be read come back apart, so that none hides the rest.
func (h History) List(ctx context.Context, target string) ([]*Journal, []Damaged, error) {
	return h.Since(ctx, target, "")
}

// Since is List for the rollouts of a target that are newer than one of them. It reads no others.
func (h History) Since(ctx context.Context, target, id string) (journals []*Journal, unreadable []Damaged, err error) {
	prefix, after := "", ""
	if target != "" {
		prefix = targetHash(target) + "#"
	}
	if id != "" { // it may be another target's, so only its time counts
		_, began, _ := strings.Cut(Key(id).Name, "#")
		after = prefix + began
	}
	records, err := h.Table.RecordsAfter(ctx, store.JournalPartition, prefix, after)
	for _, record := range records {
		if strings.HasPrefix(record.Key.Name, store.NotAJournal) {
			continue
		}
		if j, bad := decodeJournal(record); bad != nil {
			unreadable = append(unreadable, Damaged{idOf(record.Key), bad})
		} else if target == "" || j.Target == target {
			journals = append(journals, j)
		}
	}
	slices.SortFunc(journals, func(a, b *Journal) int { return strings.Compare(b.ID, a.ID) })
	return journals, unreadable, err
}

// Newest returns a target's last rollout, or nil if it has had none.
func (h History) Newest(ctx context.Context, target string) (*Journal, error) {
	for before := ""; ; {
		records, err := h.Table.RecordsBefore(ctx, store.JournalPartition, targetHash(target)+"#", before, 1)
		if len(records) == 0 || err != nil {
			return nil, err
		}
		j, err := decodeJournal(records[0])
		if err != nil || j.Target == target {
			return j, err
		}
		before = records[0].Key.Name // it is of another target with the same hash
	}
}
