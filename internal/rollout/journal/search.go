package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"rollcall/internal/fleet/store"
	"rollcall/internal/usage"
)

const (
	// countAhead is how many rollouts beyond a search's limit are read, only to count them.
	countAhead = 50
	maxPage    = 200
)

// Filter chooses rollouts. Its zero value keeps all.
type Filter struct {
	// Target is a whole name, or its first or last part: a cluster, or a service.
	Target   string
	Since    time.Time
	Statuses []Status
	// Limit, unless it is 0, is how many to return.
	Limit int
}

func (f Filter) hasTarget(j *Journal) bool {
	name := strings.TrimPrefix(j.Target, fleetPrefix)
	cluster, _, _ := strings.Cut(name, "/")
	return slices.Contains([]string{"", j.Target, name, cluster, j.Target[strings.LastIndexAny(j.Target, "/:")+1:]}, f.Target)
}

func (f Filter) hasStatus(s Status) bool {
	return len(f.Statuses) == 0 || slices.Contains(f.Statuses, s)
}

// mayKeep judges a journal as it is stored, where a rollout that was killed still says Running.
func (f Filter) mayKeep(j *Journal) bool {
	return f.hasTarget(j) && !j.Started.Before(f.Since) && (f.hasStatus(j.Status) || j.Status == Running && f.hasStatus(Interrupted))
}

// Found is the result of a search.
type Found struct {
	// Rollouts has the newest first.
	Rollouts []*Journal
	// More counts the older ones that the limit left out. With AtLeast, the counting stopped early.
	More    int
	AtLeast bool
	// Damaged are those that the search met and could not read.
	Damaged []Damaged
}

// trail reads one target's records backwards, a page at a time.
type trail struct {
	// unread is never empty.
	unread []store.Record
	// taken counts those before it. Pages grow with it.
	taken int32
}

func byNextID(a, b *trail) int { return strings.Compare(idOf(a.unread[0].Key), idOf(b.unread[0].Key)) }

// Search reads each target's newest rollout, and then only as far back as the filter needs.
// Those that nobody runs are shown as Interrupted.
func (h History) Search(ctx context.Context, f Filter) (Found, error) {
	found, err := h.searchStored(ctx, f)
	if err == nil {
		err = h.ShowInterrupted(ctx, found.Rollouts...)
	}
	found.Rollouts = slices.DeleteFunc(found.Rollouts, func(j *Journal) bool { return !f.hasStatus(j.Status) })
	return found, err
}

func (h History) searchStored(ctx context.Context, f Filter) (found Found, _ error) {
	trails, err := h.trails(ctx, f)
	// An id is never earlier than its rollout's start.
	oldest := f.Since.UTC().Format(idTime)
	for err == nil && len(trails) > 0 {
		t := slices.MaxFunc(trails, byNextID)
		record := t.unread[0]
		if !f.Since.IsZero() && idOf(record.Key) < oldest {
			break
		}
		switch j, bad := decodeJournal(record); {
		case bad != nil:
			found.Damaged = append(found.Damaged, Damaged{idOf(record.Key), bad})
		case !f.mayKeep(j):
		case f.Limit == 0 || len(found.Rollouts) < f.Limit:
			found.Rollouts = append(found.Rollouts, j)
		case found.More == countAhead:
			found.AtLeast = true
			return found, nil
		default:
			found.More++
		}
		if t.unread, t.taken = t.unread[1:], t.taken+1; len(t.unread) == 0 {
			hash, _, _ := strings.Cut(record.Key.Name, "#")
			t.unread, err = h.Table.RecordsBefore(ctx, store.JournalPartition, hash, record.Key.Name, min(t.taken/3+1, maxPage))
			trails = slices.DeleteFunc(trails, func(t *trail) bool { return len(t.unread) == 0 })
		}
	}
	return found, err
}

// trails finds the newest record of each target that the filter may keep. Names start with
// the target's hash, so each read skips the rest of one target and lands on the next.
func (h History) trails(ctx context.Context, f Filter) ([]*trail, error) {
	// The ranges are read at once. The last is for names that rollcall did not write.
	ranges := append(strings.Split("0123456789abcdef", ""), "")
	byRange := make([][]*trail, len(ranges))
	group, ctx := errgroup.WithContext(ctx)
	for i, prefix := range ranges {
		group.Go(func() error {
			for hash := ""; ; {
				newest, err := h.Table.RecordsBefore(ctx, store.JournalPartition, prefix, hash, 1)
				if err != nil || len(newest) == 0 || prefix == "" && newest[0].Key.Name < "g" {
					return err
				}
				hash, _, _ = strings.Cut(newest[0].Key.Name, "#")
				if j, bad := decodeJournal(newest[0]); bad != nil || f.hasTarget(j) || hash == targetHash(f.Target) {
					byRange[i] = append(byRange[i], &trail{unread: newest})
				}
			}
		})
	}
	err := group.Wait()
	return slices.Concat(byRange...), err
}

// Last returns the newest rollout of a target, as a Filter names one, or of any if that is "".
func (h History) Last(ctx context.Context, target string) (*Journal, error) {
	trails, err := h.trails(ctx, Filter{Target: target})
	if err != nil {
		return nil, err
	}
	if len(trails) == 0 {
		return nil, fmt.Errorf("%w: %s has none yet, as %s shows", ErrUnknown, cmp.Or(target, "this table"), usage.ListRollouts)
	}
	return decodeJournal(slices.MaxFunc(trails, byNextID).unread[0])
}
