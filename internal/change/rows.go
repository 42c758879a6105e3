package change

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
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
	return assemble(columns, rows, func(int) []int32 { return indexes })
}

// assemble builds rows column by column, each from the rows that pick names for it.
func assemble(columns []Column, rows arrow.RecordBatch, pick func(column int) []int32) arrow.RecordBatch {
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

// cells reads the buffers of an array that a Builder made.
type cells struct {
	typ      Type
	width    int
	valid    []byte
	data     []byte
	offsets  []int32
	children []cells
}

func newCells(t Type, data arrow.ArrayData) cells {
	t, _ = t.Widen(data.DataType())
	c := cells{typ: t, width: widths[t.Kind]}
	buffers := data.Buffers()
	if data.NullN() != 0 && buffers[0] != nil {
		c.valid = buffers[0].Bytes()
	}
	if c.width == 0 {
		c.offsets = arrow.Int32Traits.CastFromBytes(buffers[1].Bytes())
	}
	for i, field := range t.Fields {
		c.children = append(c.children, newCells(field.Type, data.Children()[i]))
	}
	if c.children == nil {
		c.data = buffers[len(buffers)-1].Bytes()
	}
	return c
}

func (c *cells) null(row int) bool { return c.valid != nil && bitutil.BitIsNotSet(c.valid, row) }

// copyTo appends one value to b.
func (c *cells) copyTo(b *Builder, row int) {
	switch {
	case c.null(row):
		b.AppendNull()
	case c.children == nil && c.width > 1:
		b.data = append(b.data, c.data[row*c.width:(row+1)*c.width]...)
	case c.children == nil && c.width == 0:
		b.AppendBytes(c.data[c.offsets[row]:c.offsets[row+1]])
	case c.children == nil:
		b.AppendBool(bitutil.BitIsSet(c.data, row))
	case c.width == 0:
		for element := c.offsets[row]; element < c.offsets[row+1]; element++ {
			c.children[0].copyTo(b.children[0], int(element))
		}
		b.EndList()
	default:
		for i := range c.children {
			c.children[i].copyTo(b.children[i], row)
		}
		b.EndStruct()
	}
}

// gather returns a Builder that has the values at the given rows; None stands for NULL.
func (c *cells) gather(rows []int32) *Builder {
	b := NewBuilder(c.typ)
	size := c.width * len(rows)
	if c.width == 0 && c.children == nil {
		for _, row := range rows {
			if row != None {
				size += int(c.offsets[row+1] - c.offsets[row])
			}
		}
	}
	b.data = make([]byte, 0, size)
	for _, row := range rows {
		if row == None {
			b.AppendNull()
		} else {
			c.copyTo(b, int(row))
		}
	}
	return b
}

// appendIdentity appends bytes that are equal exactly when two of the array's values are.
func (c *cells) appendIdentity(buf []byte, row int) []byte {
	if c.null(row) {
		return append(buf, 0)
	}
	buf = append(buf, 1)
	switch {
	case c.children == nil && c.width > 1:
		return append(buf, c.data[row*c.width:(row+1)*c.width]...)
	case c.children == nil && c.width == 0:
		value := c.data[c.offsets[row]:c.offsets[row+1]]
		return append(binary.AppendUvarint(buf, uint64(len(value))), value...)
	case c.children == nil:
		return append(buf, c.data[row/8]>>(row%8)&1)
	case c.width == 0:
		buf = binary.AppendUvarint(buf, uint64(c.offsets[row+1]-c.offsets[row]))
		for element := c.offsets[row]; element < c.offsets[row+1]; element++ {
			buf = c.children[0].appendIdentity(buf, int(element))
		}
		return buf
	default:
		for i := range c.children {
			buf = c.children[i].appendIdentity(buf, row)
		}
		return buf
	}
}
