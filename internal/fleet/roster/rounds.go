package roster

import (
	"context"
	"errors"
	"time"

	"rollcall/internal/fleet/store"
)

const (
	roundPrefix = "round#"
	// keepRoundsFor covers a weekend.
	keepRoundsFor = 7 * 24 * time.Hour
)

// PastRound is a round that has closed. It is kept only for people to read.
type PastRound struct {
	Number     int       `json:"number"`
	StartedAt  time.Time `json:"started_at"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
	Deployment string    `json:"deployment,omitempty"`
	Outcome    string    `json:"outcome"`
	Cause      string    `json:"cause,omitempty"`
}

// Past returns what is worth keeping of a closed round, but for its end and cause.
func (r Round) Past() PastRound {
	return PastRound{Number: r.Number, StartedAt: r.StartedAt, Deployment: r.Deployment, Outcome: r.Outcome}
}

// WriteRound stores a round, unless an earlier leader has.
func (r *Roster) WriteRound(ctx context.Context, round PastRound) error {
	key := store.Key{Partition: r.Fleet.Partition(), Name: roundPrefix + round.StartedAt.UTC().Format("20060102-150405.000")}
	_, err := r.Table.Swap(ctx, store.Change{Key: key, Part: store.Body, New: encode(round), Expires: round.EndedAt.Add(keepRoundsFor)})
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

// Rounds reads the latest closed rounds, newest first. It leaves out those that cannot be read.
func (r *Roster) Rounds(ctx context.Context, limit int32) ([]PastRound, error) {
	records, err := r.Table.RecordsBefore(ctx, r.Fleet.Partition(), roundPrefix, "", limit)
	var rounds []PastRound
	for _, record := range records {
		if round, _ := decode[PastRound](record.Key, record.Body); round != nil && record.Unreadable == nil {
			rounds = append(rounds, *round)
		}
	}
	return rounds, err
}
