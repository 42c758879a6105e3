package pipeline

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// write applies a delta to a table's copy or stage, widening its decimals first if need be. It
// returns the keys of the patches that had no base. A *connector.Problem leaves the transaction usable.
func (s *session) write(ctx context.Context, t *table, staged bool, delta change.Delta) (missing arrow.RecordBatch, err error) {
	tx, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	layout := &t.Copy
	if staged {
		layout = &t.Load.Stage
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
		if err := tx.Alter(ctx, connector.Target{Table: *layout, Staged: staged}, wider, nil); err != nil {
			if _, refused := errors.AsType[*connector.Problem](err); refused && unfit(*layout, whole) != nil {
				err = unfit(*layout, whole)
			}
			return nil, s.refused(t, err)
		}
		*layout, t.dirty = wider, true
	}
	rows, err := tx.Apply(ctx, connector.Target{Table: *layout, Staged: staged}, delta)
	if err != nil || len(rows) == 0 {
		return nil, s.refused(t, err)
	}
	return change.Take(t.Source.Pick(t.Source.Key), change.Project(delta.Patches.Rows, t.Source.Key), rows), nil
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

// alter changes a table's copy in place.
func (s *session) alter(ctx context.Context, t *table, to *change.Table, fill arrow.RecordBatch) error {
	tx, err := s.begin(ctx)
	if err != nil {
		return err
	}
	if fill != nil {
		added := to.AllColumns()[len(to.Columns)-int(fill.NumCols()):]
		to = to.WidenFor(fill, added)
	}
	if err := tx.Alter(ctx, connector.Target{Table: t.Copy}, to, fill); err != nil {
		return s.refused(t, err)
	}
	t.Copy, t.dirty = to, true
	return nil
}

// refused takes an error from the open transaction, which is now lost. If the error is one table's
// own, the next session holds that table.
func (s *session) refused(t *table, err error) error {
	if problem, ok := errors.AsType[*connector.Problem](err); ok && problem.Severity != connector.Stop {
		s.hold(t, heldByValue, problem)
		return s.rewindFor(t)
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
