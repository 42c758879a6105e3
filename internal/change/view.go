package change

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// View reads single cells of a record batch, to compare them with other batches' and to copy them.
type View struct {
	arrow.RecordBatch
	cells []cells
}

// NewView returns a View of rows, whose first columns are described.
func NewView(columns []Column, rows arrow.RecordBatch) *View {
	v := &View{RecordBatch: rows, cells: make([]cells, len(columns))}
	for i, column := range columns {
		v.cells[i] = newCells(column.Type, rows.Column(i).Data())
	}
	return v
}

// Null reports whether a cell is NULL.
func (v *View) Null(row, column int) bool { return v.cells[column].null(row) }

// AppendIdentity appends bytes that are equal exactly when two rows are in the given columns.
func (v *View) AppendIdentity(buf []byte, row int, columns ...int) []byte {
	for _, column := range columns {
		buf = v.cells[column].appendIdentity(buf, row)
	}
	return buf
}

// CopyCell appends a cell to a Builder of its type. Elastic scales may differ; see RowBuilder.Err.
func (v *View) CopyCell(b *Builder, row, column int) { v.cells[column].copyTo(b, row) }

// CopyRow appends a row's cells to the first columns of out.
func (v *View) CopyRow(out *RowBuilder, row int) {
	for column := range v.cells {
		v.cells[column].copyTo(out.Columns[column], row)
	}
}

// Err says whether the cells that were copied in have come out exact.
func (r *RowBuilder) Err() error {
	for i, column := range r.Columns {
		if column.hasOverflowed() {
			return fmt.Errorf("in the column %s: %w", r.names[i], ErrTooManyDigits)
		}
	}
	return nil
}

// Size returns the bytes that a record batch takes.
func Size(rows arrow.RecordBatch) (size int) {
	for _, column := range rows.Columns() {
		size += int(column.Data().SizeInBytes())
	}
	return size
}

// Assemble makes a record batch of arrays that have the columns' types, or higher elastic scales.
func Assemble(columns []Column, arrays []arrow.Array) arrow.RecordBatch {
	fields := make([]arrow.Field, len(columns))
	for i, column := range columns {
		fields[i] = column.Type.ArrowField(column.Name)
		fields[i].Type = arrays[i].DataType()
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(arrays[0].Len()))
}

// Rows reads some rows, giving each of their batches to a function, and stops at its first error.
type Rows func(each func(arrow.RecordBatch) error) error

// NoRows is the Rows of an empty table.
func NoRows(func(arrow.RecordBatch) error) error { return nil }

// Select returns a copy of the rows that keep accepts, or the rows themselves if that is all; nil for none.
func Select(columns []Column, rows arrow.RecordBatch, keep func(row int) bool) arrow.RecordBatch {
	var kept []int32
	for row := range Count(rows) {
		if keep(row) {
			kept = append(kept, int32(row))
		}
	}
	if len(kept) > 0 && len(kept) == Count(rows) {
		return rows
	}
	return Take(columns, rows, kept)
}

// Marshal returns a record batch as an Arrow stream of its own.
func Marshal(rows arrow.RecordBatch) ([]byte, error) {
	var stream bytes.Buffer
	stream.Grow(Size(rows) + 4096)
	writer := ipc.NewWriter(&stream, ipc.WithSchema(rows.Schema()))
	err := cmp.Or(writer.Write(rows), writer.Close())
	return stream.Bytes(), err
}

// Unmarshal undoes Marshal.
func Unmarshal(stream []byte) (arrow.RecordBatch, error) {
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, err
	}
	return reader.Read()
}

// Spread returns rows of some columns that have the given ones' values at their indexes, and NULL elsewhere.
func Spread(columns []Column, indexes []int, values arrow.RecordBatch) arrow.RecordBatch {
	arrays := make([]arrow.Array, len(columns))
	for i, index := range indexes {
		arrays[index] = values.Column(i)
	}
	for i, column := range columns {
		if arrays[i] == nil {
			nulls := NewBuilder(column.Type)
			for range values.NumRows() {
				nulls.AppendNull()
			}
			arrays[i] = nulls.Finish()
		}
	}
	return Assemble(columns, arrays)
}
