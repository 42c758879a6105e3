package pipeline

import (
	"context"
	"encoding/json"
	"time"

	"logwake/internal/connector"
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

// commitNow is commit that does not put off a move of the position alone.
func (s *session) commitNow(ctx context.Context) error {
	s.committedAt = time.Time{}
	return s.commit(ctx)
}

// commit makes the rows, the tables' facts and the position durable together, and only then confirms.
// It is called only between source transactions.
func (s *session) commit(ctx context.Context) error {
	s.uncommitted = 0
	s.noteThrough(s.tx != nil)
	records := map[string]string{}
	put := func(key string, value any) error {
		record, err := json.Marshal(value)
		records[key] = string(record)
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
	if s.heard {
		s.board.showProgress(s.position, s.catalogChecked)
	}
	return s.sweep(ctx)
}

// sweep removes the stages that the stored state no longer needs. Removed any sooner, one might be
// gone for good while the state that has given it up was not yet stored.
func (s *session) sweep(ctx context.Context) error {
	for _, t := range s.tables {
		for _, name := range t.Litter {
			tx, err := s.begin(ctx)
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
