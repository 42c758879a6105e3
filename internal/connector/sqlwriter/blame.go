package sqlwriter

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
)

// attempt undoes do if a row fails it, so that the transaction can go on to find out which.
func (t *tx) attempt(ctx context.Context, do func() error) error {
	t.Defer("SAVEPOINT attempt")
	err := do()
	if fault := rowFault(err); fault != nil {
		if undoing := t.run(ctx, "ROLLBACK TO SAVEPOINT attempt"); errors.As(undoing, new(*Fault)) {
			return &Fault{Reason: fault.Reason} // a trigger ended the whole transaction
		} else if undoing != nil {
			return undoing
		}
	} else if err != nil {
		return err
	}
	t.Defer("RELEASE SAVEPOINT attempt")
	return err
}

// bisect finds the first of n rows that fails, by trying halves and keeping those that succeed. The
// Fault is nil if no row fails alone. Some rows without the others may break a Link, so that does not count.
func (t *tx) bisect(ctx context.Context, n int, try func(from, to int) error) (int, *Fault, error) {
	for from, to := 0, n; from < to; {
		middle := from + (to-from+1)/2
		err := t.attempt(ctx, func() error { return try(from, middle) })
		switch fault := rowFault(err); {
		case err == nil, fault != nil && fault.Kind == BrokenLink:
			from = middle
		case fault == nil:
			return 0, nil, err
		case middle-from == 1:
			return from, fault, nil
		default:
			to = middle
		}
	}
	return 0, nil, nil
}

// blame returns the Problem of the row for which the server refused some work.
func (k sink) blame(ctx context.Context, w work, refusal *Fault) error {
	if _, err := k.apply(ctx, work{truncate: w.truncate}); err != nil {
		return err
	}
	for _, part := range []struct {
		rows Rows
		as   func(Rows) work
	}{
		{w.deletes, func(rows Rows) work { return work{deletes: rows} }},
		{w.updates, func(rows Rows) work { return work{updates: rows} }},
		{w.inserts, func(rows Rows) work { return work{inserts: rows} }},
		{w.patches.Rows, func(rows Rows) work { return work{patches: patches{rows, w.patches.bases, w.patches.fromBase}} }},
	} {
		indexes := part.rows.Indexes
		i, fault, err := k.bisect(ctx, len(indexes), func(from, to int) error {
			_, err := k.apply(ctx, part.as(part.rows.at(indexes[from:to])))
			return err
		})
		if err != nil {
			return err
		}
		if fault != nil {
			if fault.Kind == BadValue && fault.Column == "" {
				fault.Column = k.blameColumn(ctx, part.rows.at(indexes[i:i+1]))
			}
			return k.rowProblem(fault, keyText(part.rows.only(k.key), indexes[i]))
		}
	}
	return k.rowProblem(refusal, "")
}

// blameColumn names the column whose value in one row the server will not take, if it can.
func (k sink) blameColumn(ctx context.Context, row Rows) string {
	for _, column := range row.Bindings() {
		alone := []Binding{column}
		err := k.attempt(ctx, func() error {
			return k.lend(ctx, row.only(alone), func(s source) error {
				return k.Query(ctx, fmt.Sprintf("SELECT %s FROM %s s", k.Image("s", alone), s.relation), func([][]byte) error { return nil }, s.args...)
			})
		})
		if rowFault(err) != nil {
			return column.Has.Name
		}
	}
	return ""
}

// keyText is change.KeyText for Rows.
func keyText(keys Rows, row int32) string {
	if len(keys.Columns) == 0 {
		return ""
	}
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, column := range keys.Columns {
		fields, arrays = append(fields, arrow.Field{Name: column.Name, Type: column.Values.DataType()}), append(arrays, column.Values)
	}
	return change.KeyText(array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, -1), int(row))
}
