package pipeline

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/diff"
)

// write applies a delta to one of a table's layouts, widening its decimals first if need be. It
// returns the patches that had no base. A *connector.Problem leaves the transaction usable.
func (s *session) write(ctx context.Context, t *table, layout **change.Table, delta change.Delta) (missing []int32, err error) {
	tx, err := s.txFor(ctx, t.Policy.Local || layout == &t.Result)
	if err != nil {
		return nil, err
	}
	whole := []arrow.RecordBatch{delta.Inserts, delta.Updates}
	if delta.Patches != nil {
		whole = append(whole, delta.Patches.Rows)
	}
	// A delete may name a value that a stage has not been given yet, and must not round to another.
	wider := (*layout).WidenFor(delta.Deletes, (*layout).Identity())
	for _, rows := range whole {
		wider = wider.WidenFor(rows, wider.AllColumns())
	}
	if problem := unfit(wider, whole); problem != nil {
		return nil, problem
	}
	if wider != *layout {
		if err := tx.Alter(ctx, t.target(layout), wider, nil); err != nil {
			if _, refused := errors.AsType[*connector.Problem](err); refused && unfit(*layout, whole) != nil {
				err = unfit(*layout, whole)
			}
			return nil, s.refused(t, err)
		}
		*layout, t.dirty = wider, true
	}
	missing, err = tx.Apply(ctx, t.target(layout), delta)
	return missing, s.refused(t, err)
}

func (t *table) target(layout **change.Table) connector.Target {
	return connector.Target{Table: *layout, Staged: t.Load != nil && layout == &t.Load.Stage}
}

func unfit(layout *change.Table, batches []arrow.RecordBatch) *connector.Problem {
	for _, rows := range batches {
		if rows == nil {
			continue
		}
		if column, row := layout.FirstUnfit(rows); row >= 0 {
			return connector.Unfit(rows.ColumnName(column), change.KeyText(change.Project(rows, layout.Key), row), change.ErrTooManyDigits, "text")
		}
	}
	return nil
}

// read returns a target's rows in the open transaction: those with some keys, or all.
func (s *session) read(ctx context.Context, t *table, target connector.Target, keys arrow.RecordBatch) change.Rows {
	return func(each func(arrow.RecordBatch) error) error {
		tx, err := s.txFor(ctx, t.Policy.Local)
		if err != nil {
			return err
		}
		// A key must not round to another.
		target.Table = target.WidenFor(keys, target.Key)
		return s.refused(t, tx.Read(ctx, target, keys, s.options.BatchBytes/4, each))
	}
}

func (s *session) room() diff.Room {
	return diff.Room{Bytes: s.options.BatchBytes / 2, Dir: s.options.SpillDir}
}

// define changes a definition of one of a table's targets, between source transactions. Where that
// cannot be rolled back, the table is first marked, durably; the caller clears the mark when its
// facts match the destination again, and a session that finds one reloads the table.
func (s *session) define(ctx context.Context, t *table, change func(connector.Tx) error) error {
	if s.traits.ImmediateDDL { // even in the store, which commits with the next table's mark
		t.Unsettled, t.dirty = true, true
	}
	if s.traitsFor(t.Policy).ImmediateDDL {
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	tx, err := s.txFor(ctx, t.Policy.Local)
	if err != nil {
		return err
	}
	t.dirty = true
	return s.refused(t, change(tx))
}

// alter gives one of a table's targets a later description.
func (s *session) alter(ctx context.Context, t *table, from, to *change.Table, fill arrow.RecordBatch) error {
	return s.define(ctx, t, func(tx connector.Tx) error { return tx.Alter(ctx, connector.Target{Table: from}, to, fill) })
}

// refused takes an error that has cost the open transaction. If the error is one table's own, the
// next session holds that table.
func (s *session) refused(t *table, err error) error {
	if problem, ok := errors.AsType[*connector.Problem](err); ok && problem.Severity != connector.Stop {
		s.hold(t, heldByValue, problem)
		return s.rewindFor(t)
	}
	return err
}

// refusedAtCommit is refused for an error that may name its table.
func (s *session) refusedAtCommit(err error) error {
	if problem, ok := errors.AsType[*connector.Problem](err); ok && problem.Table != (change.TableName{}) {
		for _, t := range s.tables {
			if t.Retired == "" && (s.copyName(t.As, t.Policy) == problem.Table || t.Policy.History && s.historyName(t.As) == problem.Table) {
				return s.refused(t, err)
			}
		}
	}
	return err
}

// rewindFor abandons the open transaction, and leaves what has befallen a table for the next session to store.
func (s *session) rewindFor(t *table) error {
	if t.Hold != nil {
		s.carried.setbacks = map[change.TableName]setback{t.Name: {hold: t.Hold}}
	} else if t.Load != nil {
		s.carried.setbacks = map[change.TableName]setback{t.Name: {reload: t.Load.Reason}}
	}
	return errRewind
}
