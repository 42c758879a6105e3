package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change/celltext"
	"logwake/internal/connector/postgres/pgvalue"
	"logwake/internal/connector/sqlwriter"
)

// encoder writes one column's cells in either form.
type encoder struct {
	sqlwriter.Cells
	encode celltext.Printer
}

// appendFramed appends a cell after its length, as binary COPY and binary arrays have it.
func (e *encoder) appendFramed(buf []byte, row int) []byte {
	start := len(buf)
	if buf = append(buf, 0xff, 0xff, 0xff, 0xff); e.Values.IsValid(row) {
		buf = e.encode(buf, row)
		binary.BigEndian.PutUint32(buf[start:], uint32(len(buf)-start-4))
	}
	return buf
}

var copyEscapes = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

func (e *encoder) appendEscaped(buf []byte, row int) []byte {
	if e.Values.IsNull(row) {
		return append(buf, `\N`...)
	}
	start := len(buf)
	if buf = e.encode(buf, row); bytes.ContainsAny(buf[start:], "\\\n\r\t") {
		buf = append(buf[:start], copyEscapes.Replace(string(buf[start:]))...)
	}
	return buf
}

// Load uses COPY, which is binary unless some column has no binary encoder.
func (s *session) Load(ctx context.Context, table *sqlwriter.Table, rows sqlwriter.Rows) error {
	data := &copyData{rows: rows.Indexes}
	for _, column := range rows.Columns {
		data.columns = append(data.columns, encoder{column, pgvalue.NewBinaryEncoder(typeOf(column.Binding), column.Type, column.Values)})
	}
	sql := fmt.Sprintf("COPY %s (%s) FROM STDIN", table.Ref, syntax.List("", rows.Bindings()))
	if data.text = slices.ContainsFunc(data.columns, func(e encoder) bool { return e.encode == nil }); data.text {
		for i, column := range rows.Columns {
			data.columns[i].encode = pgvalue.NewTextEncoder(typeOf(column.Binding), column.Type, column.Values)
		}
	} else {
		sql += " (FORMAT binary)"
		data.ready.WriteString("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")
	}
	_, err := s.conn.PgConn().CopyFrom(ctx, data, s.script(sql))
	return classifyWrite(err)
}

// copyData encodes rows as they are read, so the server works on some while the next are encoded.
type copyData struct {
	columns []encoder
	rows    []int32
	text    bool
	ready   bytes.Buffer
}

func (c *copyData) Read(p []byte) (int, error) {
	for ; c.ready.Len() < len(p) && len(c.rows) > 0; c.rows = c.rows[1:] {
		c.ready.Write(c.appendRow(c.ready.AvailableBuffer(), int(c.rows[0])))
	}
	if c.ready.Len() == 0 {
		return 0, io.EOF
	}
	return c.ready.Read(p)
}

func (c *copyData) appendRow(buf []byte, row int) []byte {
	if c.text {
		for i := range c.columns {
			buf = append(c.columns[i].appendEscaped(buf, row), '\t')
		}
		return append(buf[:len(buf)-1], '\n')
	}
	buf = binary.BigEndian.AppendUint16(buf, uint16(len(c.columns)))
	for i := range c.columns {
		buf = c.columns[i].appendFramed(buf, row)
	}
	return buf
}

// arrayTypes has the array of each type that is lent in its own binary form.
var arrayTypes = map[uint32]uint32{
	pgtype.BoolOID: pgtype.BoolArrayOID, pgtype.Int2OID: pgtype.Int2ArrayOID, pgtype.Int4OID: pgtype.Int4ArrayOID,
	pgtype.Int8OID: pgtype.Int8ArrayOID, pgtype.Float4OID: pgtype.Float4ArrayOID, pgtype.Float8OID: pgtype.Float8ArrayOID,
	pgtype.NumericOID: pgtype.NumericArrayOID, pgtype.ByteaOID: pgtype.ByteaArrayOID, pgtype.UUIDOID: pgtype.UUIDArrayOID,
	pgtype.DateOID: pgtype.DateArrayOID, pgtype.TimeOID: pgtype.TimeArrayOID, pgtype.IntervalOID: pgtype.IntervalArrayOID,
	pgtype.TimestampOID: pgtype.TimestampArrayOID, pgtype.TimestamptzOID: pgtype.TimestamptzArrayOID, pgtype.TextOID: pgtype.TextArrayOID,
}

// lend passes each column as an array. That takes one round trip, and unlike a temporary table
// leaves nothing to vacuum. The cast has no modifier: a cast would cut what an assignment refuses.
// The subquery hides how many rows there are, so that the planner looks each up whatever its statistics say.
func lend(rows sqlwriter.Rows) (relation string, args []any) {
	selected := make([]string, len(rows.Columns))
	for i, column := range rows.Columns {
		t := typeOf(column.Binding).Base()
		e, element := encoder{column, pgvalue.NewBinaryEncoder(t, column.Type, column.Values)}, t.OID
		if e.encode == nil || arrayTypes[element] == 0 {
			e.encode, element = pgvalue.NewTextEncoder(t, column.Type, column.Values), pgtype.TextOID
		}
		size := int(column.Values.Data().SizeInBytes())/column.Values.Len() + 8
		array := make([]byte, 0, 20+size*len(rows.Indexes))
		const dimensions, mayHaveNulls, lowerBound = 1, 1, 1
		for _, word := range [...]uint32{dimensions, mayHaveNulls, element, uint32(len(rows.Indexes)), lowerBound} {
			array = binary.BigEndian.AppendUint32(array, word)
		}
		for _, row := range rows.Indexes {
			array = e.appendFramed(array, int(row))
		}
		args = append(args, parameter{arrayTypes[element], array})
		selected[i] = fmt.Sprintf("pg_catalog.unnest((SELECT $%d))::%s AS %s", i+1, t.Name, ident(column.Has.Name))
	}
	return "(SELECT " + strings.Join(selected, ", ") + ")", args
}
