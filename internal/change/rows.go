package change

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// RowBuilder collects rows: each row gives one value to every Builder in Columns.
type RowBuilder struct {
	Columns []*Builder
	names   []string
}

// NewRowBuilder returns an empty RowBuilder for at least one column.
func NewRowBuilder(columns []Column) *RowBuilder {
	r := &RowBuilder{}
	for _, column := range columns {
		r.Columns = append(r.Columns, NewBuilder(column.Type))
		r.names = append(r.names, column.Name)
	}
	return r
}

// Len returns the number of rows.
func (r *RowBuilder) Len() int { return r.Columns[0].Len() }

// Size returns the bytes that the rows take.
func (r *RowBuilder) Size() int {
	size := 0
	for _, column := range r.Columns {
		size += column.size()
	}
	return size
}

// Reserve makes room for more rows like those already there, so that the columns need not grow by copying.
func (r *RowBuilder) Reserve(rows int) {
	have := max(r.Len(), 1)
	for _, column := range r.Columns {
		column.data = slices.Grow(column.data, len(column.data)*rows/have*9/8)
		if column.width == 0 {
			column.offsets = slices.Grow(column.offsets, rows)
		}
	}
}

// Finish returns the rows as a record batch and empties the RowBuilder.
func (r *RowBuilder) Finish() arrow.RecordBatch {
	length := r.Len()
	fields := make([]arrow.Field, len(r.Columns))
	arrays := make([]arrow.Array, len(r.Columns))
	for i, column := range r.Columns {
		fields[i] = column.presentType().ArrowField(r.names[i])
		arrays[i] = column.Finish()
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(length))
}

// Project returns the given columns of rows, without a copy.
func Project(rows arrow.RecordBatch, columns []int) arrow.RecordBatch {
	fields := make([]arrow.Field, len(columns))
	arrays := make([]arrow.Array, len(columns))
	for i, column := range columns {
		fields[i], arrays[i] = rows.Schema().Field(column), rows.Column(column)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, rows.NumRows())
}

// Take returns a copy of the rows at the given indexes, or nil for none. columns describes rows.
func Take(columns []Column, rows arrow.RecordBatch, indexes []int32) arrow.RecordBatch {
	if len(indexes) == 0 {
		return nil
	}
	return Gather(columns, rows, func(int) []int32 { return indexes })
}

// Gather builds rows column by column, each from the rows that pick names for it; None is NULL.
func Gather(columns []Column, rows arrow.RecordBatch, pick func(column int) []int32) arrow.RecordBatch {
	out := &RowBuilder{}
	for i, column := range columns {
		source := newCells(column.Type, rows.Column(i).Data())
		out.Columns, out.names = append(out.Columns, source.gather(pick(i))), append(out.names, column.Name)
	}
	return out.Finish()
}

// Union returns the distinct rows of some batches that have one schema, which columns describes.
func Union(columns []Column, batches ...arrow.RecordBatch) arrow.RecordBatch {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].Type, _ = columns[i].Type.Widen(batches[0].Column(i).DataType())
	}
	out, seen := NewRowBuilder(columns), map[string]bool{}
	var identity []byte
	for _, batch := range batches {
		sources := make([]cells, len(columns))
		for i, column := range columns {
			sources[i] = newCells(column.Type, batch.Column(i).Data())
		}
		for row := range Count(batch) {
			identity = identity[:0]
			for i := range sources {
				identity = sources[i].appendIdentity(identity, row)
			}
			if !seen[string(identity)] {
				seen[string(identity)] = true
				for i := range sources {
					sources[i].copyTo(out.Columns[i], row)
				}
			}
		}
	}
	return out.Finish()
}

// KeyText writes a key as "id=7, region=eu", for messages and for recognising it in another batch.
func KeyText(keys arrow.RecordBatch, row int) string {
	parts := make([]string, keys.NumCols())
	for i, column := range keys.Columns() {
		text := column.ValueStr(row)
		switch column := column.(type) {
		case *array.Decimal128:
			scale := column.DataType().(*arrow.Decimal128Type).Scale
			if text = column.Value(row).ToString(scale); scale > 0 {
				text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
			}
		case *array.FixedSizeBinary:
			text = hex.EncodeToString(column.Value(row))
		}
		if column.IsNull(row) {
			text = "NULL"
		}
		parts[i] = keys.ColumnName(i) + "=" + text
	}
	return strings.Join(parts, ", ")
}

// Count returns the number of rows in a record batch that may be nil.
func Count(rows arrow.RecordBatch) int {
	if rows == nil {
		return 0
	}
	return int(rows.NumRows())
}
