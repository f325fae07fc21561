package dynamodb

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/world"
)

const (
	maxItemSize     = 400 << 10
	maxPartitionKey = 2048
	maxSortKey      = 1024

	// staleFor is how long a read that is not consistent misses a write.
	staleFor = 500 * time.Millisecond
	// usageKept is how many busy seconds a partition key's record keeps at least.
	usageKept = 3600
)

type table struct {
	world          *world.World
	name           string
	pkName, skName string
	created        time.Time
	active         bool
	protected      bool
	ttlAttribute   string
	rows           []*row // in key order
	usage          map[string][]Usage
}

type key struct{ pk, sk string }

// row is an item's last two versions. Either is nil where there was no item.
type row struct {
	key
	latest, previous Item
	written          time.Time
}

func (t *table) find(k key) (int, bool) {
	return slices.BinarySearchFunc(t.rows, k, func(r *row, k key) int {
		return cmp.Or(strings.Compare(r.pk, k.pk), strings.Compare(r.sk, k.sk))
	})
}

func (t *table) visible(r *row, consistent bool) Item {
	if !consistent && t.world.Now().Sub(r.written) < staleFor {
		return r.previous
	}
	return r.latest
}

func (t *table) get(k key, consistent bool) Item {
	if i, ok := t.find(k); ok {
		return t.visible(t.rows[i], consistent)
	}
	return nil
}

// set stores an item, or deletes it if item is nil.
func (t *table) set(k key, item Item) {
	i, ok := t.find(k)
	if !ok {
		t.rows = slices.Insert(t.rows, i, &row{key: k})
	}
	r := t.rows[i]
	r.previous, r.latest, r.written = r.latest, item, t.world.Now()
	if item == nil {
		t.world.After(staleFor, func() {
			if i, ok := t.find(k); ok && t.rows[i].latest == nil && t.visible(t.rows[i], false) == nil {
				t.rows = slices.Delete(t.rows, i, i+1)
			}
		})
	}
}

// keyOf finds the key among an item's attributes.
func (t *table) keyOf(item Item) (key, error) {
	pk, sk := item[t.pkName].S, item[t.skName].S
	switch {
	case pk == nil || sk == nil:
		return key{}, invalid("the provided key does not match the schema: %s and %s must be strings", t.pkName, t.skName)
	case *pk == "" || *sk == "":
		return key{}, invalid("a key attribute cannot be an empty string")
	case len(*pk) > maxPartitionKey || len(*sk) > maxSortKey:
		return key{}, invalid("a partition key may have %d bytes and a sort key %d", maxPartitionKey, maxSortKey)
	}
	return key{*pk, *sk}, nil
}

// exactKey is keyOf for a Key member, which may hold nothing else.
func (t *table) exactKey(item Item) (key, error) {
	if len(item) > 2 {
		return key{}, invalid("the provided key does not match the schema: it has %d attributes", len(item))
	}
	return t.keyOf(item)
}

func (t *table) keyItem(k key) Item { return Item{t.pkName: String(k.pk), t.skName: String(k.sk)} }

func (t *table) chargeRead(pk string, size int, consistent bool) {
	cost := units(size, 4<<10)
	if !consistent {
		cost /= 2
	}
	t.thisSecond(pk).Read += cost
}

func (t *table) thisSecond(pk string) *Usage {
	seconds, now := t.usage[pk], t.world.Now().Truncate(time.Second)
	if len(seconds) == 2*usageKept {
		seconds = slices.Delete(seconds, 0, usageKept)
	}
	if len(seconds) == 0 || !seconds[len(seconds)-1].Second.Equal(now) {
		seconds = append(seconds, Usage{Second: now})
	}
	t.usage[pk] = seconds
	return &seconds[len(seconds)-1]
}

// units rounds up, and even a call that finds nothing costs one.
func units(size, unit int) float64 { return float64(max(1, (size+unit-1)/unit)) }
