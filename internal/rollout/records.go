package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/fleet/store"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/rollout/record"
)

// records is a target's stored release record, and the rollouts that have ended since that was written.
// They may be an older build's, or one that was killed just as it ended. A record that is missing lacks them all.
type records struct {
	stored *record.Stored
	// aliases has the stored record of each alias that has been asked for.
	aliases map[string]*record.Stored
	// since has the oldest first. One that cannot be read has only its id.
	since      []ended
	unfinished *journal.Journal
}

type ended struct {
	record.Result
	damaged bool
}

// recordsOf reads once for each comparison.
func (s *Session) recordsOf(ctx context.Context, target string) (*records, error) {
	if all := s.records[target]; all != nil {
		return all, nil
	}
	stored, err := record.Read(ctx, s.engine.table, record.Key(target, ""))
	if err != nil {
		return nil, err
	}
	all := &records{stored: stored, aliases: map[string]*record.Stored{"": stored}}
	if all.since, all.unfinished, err = s.endedSince(ctx, target, stored.Through); err != nil {
		return nil, err
	}
	s.records[target] = all
	return all, nil
}

// recentReleases is how many of the last undecided rollouts get their settings read, at a call or two each.
const recentReleases = 3

func (s *Session) endedSince(ctx context.Context, target, id string) (all []ended, unfinished *journal.Journal, _ error) {
	journals, damaged, err := s.engine.History().Since(ctx, target, id)
	if err != nil {
		return nil, nil, err
	}
	for _, d := range damaged {
		all = append(all, ended{record.Result{Rollout: d.ID}, true})
	}
	if len(journals) > 0 && !journals[0].Status.Finished() {
		unfinished = journals[0]
	}
	served := 0
	for _, j := range journals {
		if !j.Status.Finished() {
			continue
		}
		if j.Served() {
			served++
		}
		result, err := s.resultOf(ctx, j, j.Served() && served <= recentReleases)
		if err != nil && !is[*store.UnreadableError](err) {
			return nil, nil, err
		}
		all = append(all, ended{result, err != nil})
	}
	slices.SortFunc(all, func(a, b ended) int { return strings.Compare(a.Rollout, b.Rollout) })
	return all, unfinished, nil
}

// Revisioned is the Work of a kind whose versions have settings. An undecided rollout's journal holds only their revisions.
type Revisioned interface {
	// Settings is nil if the revision has gone.
	Settings(ctx context.Context, revision string) (record.Values, error)
}

// resultOf reads an undecided rollout's settings if it is recent, or if they are what it rejects.
func (s *Session) resultOf(ctx context.Context, j *journal.Journal, recent bool) (result record.Result, err error) {
	result = record.Result{
		Change: *cmp.Or(j.Change, &record.Change{Direction: record.Forward}), Undecided: j.Change == nil, Served: j.Served(), Evidence: j.Blame,
		Rollout: j.ID, Operator: j.Operator, Ended: j.Ended, Declared: j.Owner == journal.Terraform,
		Undone: j.Status == journal.Failed || j.Status == journal.Aborted,
	}
	if j.Kind == retryKind {
		return result, nil
	}
	work, err := s.engine.opts.Restore(s, j)
	if work == nil || err != nil {
		return result, cmp.Or(err, unknownKind(j))
	}
	work.Report(&result)

	revisioned, hasSettings := work.(Revisioned)
	rejects := result.Evidence != "" || result.Direction == record.Rollback
	needed := recent || (rejects && result.From.SameCode(result.To))
	if !result.Undecided || !hasSettings || !needed {
		return result, nil
	}
	for _, v := range []*record.Version{&result.From, &result.To} {
		if revision := cmp.Or(v.Origin, v.Revision); revision != "" && err == nil {
			v.Settings, err = revisioned.Settings(ctx, revision)
		}
	}
	return result, err
}

// Result reads what a finished rollout of the target did. It reports false if there is no such rollout.
func (s *Session) Result(ctx context.Context, id string) (_ record.Result, found bool, _ error) {
	j, err := s.engine.claimant(ctx, id)
	if j == nil || j.Target != s.target || !j.Status.Finished() {
		return record.Result{}, false, err
	}
	result, err := s.resultOf(ctx, j, true)
	return result, true, err
}

// ResultsSince reads what the rollouts of the target, or of one alias, have done since one. It has the oldest first.
func (s *Session) ResultsSince(ctx context.Context, id, alias string) (results []record.Result, _ error) {
	all, _, err := s.endedSince(ctx, s.target, id)
	for _, e := range all {
		if !e.damaged && e.Alias == alias {
			results = append(results, e.Result)
		}
	}
	return results, err
}

// UnfinishedWork returns that of the target's rollout that has not ended, or nil. No record takes it into account yet.
func (s *Session) UnfinishedWork(ctx context.Context) (Work, error) {
	all, err := s.recordsOf(ctx, s.target)
	if err != nil || all.unfinished == nil {
		return nil, err
	}
	return s.engine.opts.Restore(s, all.unfinished)
}

// Record returns the target's release record, or that of one of its aliases.
func (s *Session) Record(ctx context.Context, alias string) (*record.Record, error) {
	stored, err := s.upToDate(ctx, alias)
	if err != nil {
		return nil, fmt.Errorf("the release record of %s: %w", s.target, err)
	}
	return &stored.Record, nil
}

func (s *Session) upToDate(ctx context.Context, alias string) (*record.Stored, error) {
	all, err := s.recordsOf(ctx, s.target)
	if err != nil {
		return nil, err
	}
	if all.aliases[alias] == nil {
		stored, err := record.Read(ctx, s.engine.table, record.Key(s.target, alias))
		if err != nil {
			return nil, err
		}
		all.aliases[alias] = stored
	}
	r, since := all.aliases[alias].Clone(), all.since
	if !r.Exists() && slices.Contains(all.stored.Aliases, alias) { // someone has deleted it
		if since, _, err = s.endedSince(ctx, s.target, ""); err != nil {
			return nil, err
		}
	}
	for _, e := range since {
		switch {
		case e.Rollout <= r.Through:
		case e.damaged:
			r.Skip(e.Rollout)
		case e.Alias == alias:
			r.Add(e.Result)
		case alias == "":
			r.AddOfAlias(e.Result)
		}
	}
	return r, nil
}

// Label returns one of a function's labels, or nil.
func (s *Session) Label(ctx context.Context, function string, key record.LabelKey) (*record.Label, error) {
	var unstored []ended
	for _, target := range []string{function, record.ArtifactsOf(function)} {
		all, err := s.recordsOf(ctx, target)
		if err != nil {
			return nil, err
		}
		unstored = append(unstored, all.since...)
	}
	// It is read last, since it is written before the record that takes its rollout into account.
	if label, err := record.ReadLabel(ctx, s.engine.table, function, key); label != nil || err != nil {
		return label, err
	}
	for _, e := range unstored {
		if label, given := e.Labelled(); given && slices.Contains(label.Keys(), key) {
			return &label, nil
		}
	}
	return nil, nil
}

// storeRecords spares later plans the reading of journals. Nothing is lost if it fails.
// The target's own record says that all the rest is written, so it comes last.
func (s *Session) storeRecords(ctx context.Context, alias string) error {
	clear(s.records)
	all, err := s.recordsOf(ctx, s.target)
	if err != nil {
		return err
	}
	aliases := []string{"", alias}
	for _, e := range all.since {
		aliases = append(aliases, e.Alias)
		if label, given := e.Labelled(); given {
			if err := label.Write(ctx, s.engine.table, s.target); err != nil {
				return err
			}
		}
	}
	slices.Sort(aliases)
	for _, alias := range slices.Backward(slices.Compact(aliases)) {
		r, err := s.upToDate(ctx, alias)
		if err == nil {
			r.Last.Declared = r.Last.Declared || s.Declared() // an apply that adopts the target makes no rollout
			err = r.Write(ctx, s.engine.table)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// NoWayBack says why a record has no earlier release.
func NoWayBack(target string, r *record.Record) error {
	if len(r.Unread) > 0 {
		return fmt.Errorf("cannot tell what ran before, because rollout %s cannot be read", r.Unread[len(r.Unread)-1])
	}
	return fmt.Errorf("history has nothing that %s ran before, among its last %d releases, and that is not rejected", target, record.Depth)
}
