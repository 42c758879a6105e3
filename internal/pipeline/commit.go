package pipeline

import (
	"context"
	"encoding/json"
	"time"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/model"
	"logwake/internal/status"
)

// begin returns the open transaction, opening one if need be.
func (s *session) begin(ctx context.Context) (connector.Tx, error) {
	if s.tx == nil {
		tx, err := s.writer.Begin(ctx)
		if err != nil {
			return nil, err
		}
		s.tx = tx
	}
	return s.tx, nil
}

// count adds to a run's rows, once they are committed.
func (s *session) count(subject change.TableName, more status.Counts) {
	counts := s.counts[subject]
	counts.Add(more)
	s.counts[subject] = counts
}

// commitNow is commit that does not put off a move of the position alone.
func (s *session) commitNow(ctx context.Context) error {
	s.committedAt = time.Time{}
	return s.commit(ctx)
}

// commit makes the rows, the tables' facts and the position durable together, and only then confirms.
// It is called only between source transactions.
func (s *session) commit(ctx context.Context) error {
	s.uncommitted = 0
	if err := s.maintainModels(ctx); err != nil {
		return err
	}
	if token, err := s.options.Store.Prepare(); err != nil {
		return err
	} else if token != "" {
		s.header.Store, s.headerDirty = token, true
	}
	s.noteThrough(s.tx != nil)
	records := map[string]string{}
	put := func(key string, value any) error {
		record, err := json.Marshal(value)
		records[key] = string(record)
		return err
	}
	if err := s.timetable.store(put); err != nil {
		return err
	}
	if s.headerDirty {
		if err := put(headerKey, s.header); err != nil {
			return err
		}
	}
	for _, t := range s.tables {
		if t.dirty {
			if err := put(tableKey(t.Name), t); err != nil {
				return err
			}
			t.dirty, s.reshown = false, true
		}
	}
	if s.tx != nil || len(records) > 0 || s.position != s.durable && time.Since(s.committedAt) >= idleCommitEvery {
		if s.reshown {
			s.board.showSetbacks(s.state)
		}
		tx, err := s.begin(ctx)
		if err != nil {
			return err
		}
		if err := tx.Commit(ctx, connector.State{Position: s.position, Records: records}); err != nil {
			return s.refusedAtCommit(err)
		}
		if err := s.options.Store.Commit(ctx); err != nil {
			return err
		}
		s.tx, s.headerDirty, s.durable, s.committedAt = nil, false, s.position, time.Now()
		if s.feed != nil {
			s.feed.Confirm(s.position)
		}
	}
	if s.reshown {
		s.reshown = false
		s.board.showTables(s.state)
		s.track()
	}
	for name, counts := range s.counts {
		s.timetable.count(name, counts)
	}
	if clear(s.counts); s.heard || s.steered && !s.reading {
		s.board.showProgress(s.position, s.catalogChecked, s.header.Paused)
	}
	if err := s.tidyStore(); err != nil {
		return err
	}
	return s.sweep(ctx)
}

// sweep removes the stages that the stored state no longer needs. Removed any sooner, one might be
// gone for good while the state that has given it up was not yet stored.
func (s *session) sweep(ctx context.Context) error {
	for _, t := range s.tables {
		for _, name := range t.Litter {
			tx, err := s.txFor(ctx, name == model.Name(t.Name))
			if err != nil {
				return err
			}
			if err := tx.Unstage(ctx, name); err != nil {
				return err
			}
			t.Litter, t.dirty = nil, true
		}
	}
	if s.tx == nil {
		return nil
	}
	return s.commit(ctx)
}
