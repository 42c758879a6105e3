package sqlwriter

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
	"logwake/internal/connector"
)

func (t *tx) Read(ctx context.Context, of connector.Target, keys arrow.RecordBatch, batchBytes int, each func(arrow.RecordBatch) error) error {
	return t.look(ctx, of.Name, func() error {
		from, err := t.resolve(ctx, of)
		if err != nil {
			return err
		}
		r := t.newReading(from, batchBytes, each)
		if keys == nil {
			err = r.all(ctx)
		} else {
			err = r.some(ctx, keys)
		}
		if err != nil {
			return err
		}
		return r.deliver()
	})
}

// reading gathers the rows of some queries into batches.
type reading struct {
	*tx
	*target
	rows             *change.RowBuilder
	size, batchBytes int
	each             func(arrow.RecordBatch) error
}

func (t *tx) newReading(from *target, batchBytes int, each func(arrow.RecordBatch) error) *reading {
	columns := make([]change.Column, len(from.columns))
	for i, column := range from.columns {
		columns[i] = column.Column
	}
	return &reading{tx: t, target: from, rows: change.NewRowBuilder(columns), batchBytes: batchBytes, each: each}
}

func (r *reading) all(ctx context.Context) error {
	return r.overlay(ctx, func(table *Table, alias string) string { return table.From + " " + alias })
}

func (r *reading) some(ctx context.Context, keys arrow.RecordBatch) error {
	wanted, err := r.fitting(newRows(r.key, keys))
	if err == nil {
		err = r.index(ctx, r.target)
	}
	if err != nil {
		return err
	}
	return r.lend(ctx, inKeyOrder(wanted, r.key), func(s source) error {
		return r.overlay(ctx, func(table *Table, alias string) string {
			return fmt.Sprintf("%s k %s %s ON %s", s.relation, r.Join, table.Sought(alias), r.match(r.key, alias, "k"))
		}, s.args...)
	})
}

// overlay reads the table as the transaction has left it. from finds the wanted rows of a table.
func (r *reading) overlay(ctx context.Context, from func(table *Table, alias string) string, args ...any) error {
	p, own := r.pendingFor(r.table.Name), from(r.table, "t")
	if p == nil {
		return r.query(ctx, preferring(nil), own, args...)
	}
	written := from(p.rows.Table, "s")
	if len(p.key) > 0 {
		own += " WHERE " + r.absent(p.touched.Table, p.key, "t")
		written += fmt.Sprintf(" LEFT JOIN %s ON %s", p.table.Sought("t"), r.match(p.key, "t", "s"))
	}
	if err := r.query(ctx, preferring(p.columns), written, args...); err != nil || p.truncated {
		return err
	}
	return r.query(ctx, preferring(nil), own, args...)
}

// query adds the rows that from finds, with each column from the relation that pick names.
func (r *reading) query(ctx context.Context, pick func(*Column) string, from string, args ...any) error {
	selected, parsers := make([]string, len(r.columns)), make([]celltext.Parser, len(r.columns))
	for i, column := range r.columns {
		selected[i], parsers[i] = r.Reader(column, pick(column.Has)+"."+r.Quote(column.Has.Name))
		if IsInteger(column.Type.Kind) {
			parsers[i] = withoutZeroFraction(parsers[i])
		}
	}
	return r.Query(ctx, "SELECT "+strings.Join(selected, ", ")+" FROM "+from, func(cells [][]byte) error {
		for i, cell := range cells {
			if r.size += len(cell) + 8; cell == nil {
				r.rows.Columns[i].AppendNull()
			} else if err := parsers[i](r.rows.Columns[i], cell); err != nil {
				return r.unreadable(r.columns[i], cells, err)
			}
		}
		if r.size < r.batchBytes {
			return nil
		}
		return r.deliver()
	}, args...)
}

// withoutZeroFraction lets an integer be read from a column of decimals.
func withoutZeroFraction(parse celltext.Parser) celltext.Parser {
	return func(b *change.Builder, src []byte) error {
		if point := bytes.IndexByte(src, '.'); point >= 0 && len(bytes.TrimRight(src, "0")) == point+1 {
			src = src[:point]
		}
		return parse(b, src)
	}
}

func (r *reading) deliver() error {
	if r.size = 0; r.rows.Len() == 0 {
		return nil
	}
	return r.each(r.rows.Finish())
}

func (r *reading) unreadable(column Binding, cells [][]byte, cause error) error {
	var key []string
	for i, c := range r.columns {
		if includes(r.key, c.Has) {
			key = append(key, fmt.Sprintf("%s=%.100s", c.Name, cells[i]))
		}
	}
	row := "a row"
	if len(key) > 0 {
		row = "the row with " + strings.Join(key, ", ")
	}
	return &Fault{Reason: fmt.Sprintf("the column %s of %s has a value that the source's type, %s, cannot hold: %v", column.Name, row, column.Type.Kind, cause)}
}
