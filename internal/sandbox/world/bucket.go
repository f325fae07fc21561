package world

import "time"

// Bucket is a token bucket on the caller's clock. Its zero value is full.
type Bucket struct{ fullAt time.Time }

// Take reports whether a call may pass. A rate of zero lets all through.
func (b *Bucket) Take(now time.Time, perSecond float64, burst int) bool {
	if perSecond == 0 {
		return true
	}
	cost := time.Duration(float64(time.Second) / perSecond)
	debt := max(b.fullAt.Sub(now), 0) + cost
	if debt > time.Duration(burst)*cost {
		return false
	}
	b.fullAt = now.Add(debt)
	return true
}
