package duck

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"logwake/internal/change"
)

// Select returns a query's rows, cast to the given columns, in batches of about batchBytes. If
// rows is not nil, the query reads them as Incoming. The Conn is in use until the reading ends.
func (c *Conn) Select(query string, rows arrow.RecordBatch, columns []change.Column, batchBytes int) change.Rows {
	return c.selectWith(query, rows, false, columns, batchBytes)
}

// SelectInOrder is Select with one thread reading Incoming, so that a query that works row by row keeps their order.
func (c *Conn) SelectInOrder(query string, rows arrow.RecordBatch, columns []change.Column, batchBytes int) change.Rows {
	return c.selectWith(query, rows, true, columns, batchBytes)
}

func (c *Conn) selectWith(query string, rows arrow.RecordBatch, serial bool, columns []change.Column, batchBytes int) change.Rows {
	casts := make([]string, len(columns))
	for i, column := range columns {
		casts[i] = fmt.Sprintf("CAST(#%d AS %s)", i+1, readType(column.Type))
	}
	query = selectFrom(query, strings.Join(casts, ", "))
	return func(each func(arrow.RecordBatch) error) error {
		read := func(sql string) error { return c.stream(sql, columns, batchBytes, each) }
		if rows == nil {
			return read(query)
		}
		return c.withIncoming(query, &incoming{serial: serial}, read, rows)
	}
}

func (c *Conn) stream(sql string, columns []change.Column, batchBytes int, each func(arrow.RecordBatch) error) error {
	var rows cursor
	defer rows.close()
	if err := rows.open(c, sql, nil); err != nil {
		return err
	}
	out, expected := change.NewRowBuilder(columns), 0
	for chunk := bindings.FetchChunk(rows.result); chunk.Ptr != nil; chunk = bindings.FetchChunk(rows.result) {
		for i, column := range columns {
			appendRange := planCopy(out.Columns[i], column.Type, mapping.DataChunkGetVector(chunk, mapping.IdxT(i)))
			appendRange(0, int(mapping.DataChunkGetSize(chunk)))
		}
		if mapping.DestroyDataChunk(&chunk); out.Size() >= batchBytes {
			expected = out.Len()
			if err := each(out.Finish()); err != nil {
				return err
			}
		} else if expected > 0 { // growing bit by bit would copy each row five times
			out.Reserve(min(expected, batchBytes/(out.Size()/max(out.Len(), 1)+1)))
			expected = 0
		}
	}
	if mapping.ResultError(&rows.result) != "" {
		return resultError(&rows.result)
	}
	if out.Len() == 0 {
		return nil
	}
	return each(out.Finish())
}

// planCopy returns the function that appends some of a vector's values to b.
func planCopy(b *change.Builder, t change.Type, vector mapping.Vector) func(start, end int) {
	cells := &Cells{data: mapping.VectorGetData(vector), validity: mapping.VectorGetValidity(vector)}
	var value func(row int)
	switch t.Kind {
	case change.List:
		items := planCopy(b.Child(0), t.Fields[0].Type, mapping.ListVectorGetChild(vector))
		value = func(row int) {
			items(cells.Items(row))
			b.EndList()
		}
	case change.Struct:
		members := make([]func(start, end int), len(t.Fields))
		for i, field := range t.Fields {
			members[i] = planCopy(b.Child(i), field.Type, mapping.StructVectorGetChild(vector, mapping.IdxT(i)))
		}
		value = func(row int) {
			for _, member := range members {
				member(row, row+1)
			}
			b.EndStruct()
		}
	default:
		value = planScalar(b, t, cells)
	}
	return func(start, end int) {
		for row := start; row < end; row++ {
			if cells.IsNull(row) {
				b.AppendNull()
			} else {
				value(row)
			}
		}
	}
}

func planScalar(b *change.Builder, t change.Type, cells *Cells) func(row int) {
	switch t.Kind {
	case change.Bool:
		return func(row int) { b.AppendBool(*elementAt[bool](cells.data, row)) }
	case change.Int16:
		return func(row int) { b.AppendInt16(*elementAt[int16](cells.data, row)) }
	case change.Int32, change.Date, change.Float32:
		return func(row int) { b.AppendInt32(*elementAt[int32](cells.data, row)) }
	case change.Int64, change.Time, change.Timestamp, change.TimestampTZ, change.Float64:
		return func(row int) { b.AppendInt64(*elementAt[int64](cells.data, row)) }
	case change.Decimal:
		return planDecimal(b, t.Precision, cells)
	case change.UUID:
		return func(row int) {
			var uuid [16]byte
			halves := elementAt[[2]uint64](cells.data, row)
			binary.BigEndian.PutUint64(uuid[:], halves[1]^1<<63) // stored so that it sorts as a signed number
			binary.BigEndian.PutUint64(uuid[8:], halves[0])
			b.AppendUUID(uuid)
		}
	case change.Interval:
		return func(row int) {
			months, days, micros := mapping.IntervalMembers(elementAt[mapping.Interval](cells.data, row))
			b.AppendInterval(months, days, micros*1000)
		}
	}
	return func(row int) { b.AppendBytes(cells.Bytes(row)) }
}

// planDecimal reads the smallest integer that holds the digits.
func planDecimal(b *change.Builder, precision int32, cells *Cells) func(row int) {
	switch {
	case precision <= 4:
		return func(row int) { b.AppendDecimal(decimal128.FromI64(int64(*elementAt[int16](cells.data, row)))) }
	case precision <= 9:
		return func(row int) { b.AppendDecimal(decimal128.FromI64(int64(*elementAt[int32](cells.data, row)))) }
	case precision <= 18:
		return func(row int) { b.AppendDecimal(decimal128.FromI64(*elementAt[int64](cells.data, row))) }
	}
	return func(row int) { b.AppendDecimal(*elementAt[decimal128.Num](cells.data, row)) }
}
