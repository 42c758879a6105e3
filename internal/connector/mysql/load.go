package mysql

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
	"logwake/internal/connector/sqlwriter"
)

// statementBytes is about the size of an INSERT. Larger ones are no faster.
const statementBytes = 256 << 10

// Load uses INSERTs of many rows, and writes the next while the server runs the last. LOAD DATA
// LOCAL would store a bad value as something else, with only a warning.
func (s *session) Load(ctx context.Context, table *sqlwriter.Table, rows sqlwriter.Rows) error {
	start := syntax().Insert(table, syntax().List("", rows.Bindings())) + " VALUES"
	printers := make([]celltext.Printer, len(rows.Columns))
	for i, column := range rows.Columns {
		printers[i] = newLiteralPrinter(column)
	}
	left := rows.Indexes
	return sqlwriter.Overlap(func(statement *[]byte) (bool, error) {
		buf := (*statement)[:0]
		buf = append(buf, start...)
		for ; len(left) > 0 && len(buf) < len(start)+s.MaxStatement; left = left[1:] {
			before, row := len(buf), int(left[0])
			buf = append(buf, '(')
			for i, printer := range printers {
				if rows.Columns[i].Values.IsNull(row) {
					buf = append(buf, "NULL,"...)
				} else {
					buf = append(printer(buf, row), ',')
				}
			}
			buf = append(buf[:len(buf)-1], "),"...)
			// The server would hang up, and so look like one that is worth trying again.
			if len(buf)+packetOverhead > s.maxPacket {
				if before == len(start) {
					return false, s.tooLong(rows, printers, row)
				}
				buf = buf[:before]
				break
			}
		}
		*statement = buf[:len(buf)-1]
		return len(left) > 0, nil
	}, func(statement *[]byte) error {
		_, err := s.Exec(ctx, unsafe.String(unsafe.SliceData(*statement), len(*statement)))
		return err
	})
}

const packetOverhead = 64

// tooLong blames a row's longest value.
func (s *session) tooLong(rows sqlwriter.Rows, printers []celltext.Printer, row int) error {
	fault := &sqlwriter.Fault{
		Kind: sqlwriter.BadValue, Reason: fmt.Sprintf("its row is longer than the server's max_allowed_packet of %d bytes", s.maxPacket),
		Remedy: "SET GLOBAL max_allowed_packet = 1073741824; then reload the table",
	}
	longest := 0
	for i, column := range rows.Columns {
		if column.Values.IsValid(row) {
			if length := len(printers[i](nil, row)); length > longest {
				longest, fault.Column = length, column.Has.Name
			}
		}
	}
	return fault
}

func newLiteralPrinter(column sqlwriter.Cells) celltext.Printer {
	switch values := column.Values.(type) {
	case *array.String:
		return func(buf []byte, row int) []byte { return appendQuoted(buf, values.Value(row)) }
	case *array.Binary:
		return func(buf []byte, row int) []byte {
			return appendQuoted(append(buf, "_binary"...), values.ValueString(row))
		}
	case *array.Float32, *array.Float64:
		float := sqlwriter.Floats(values)
		// With an exponent, it is not read as a decimal.
		return func(buf []byte, row int) []byte { return strconv.AppendFloat(buf, float(row), 'e', -1, 64) }
	}
	t := column.Type
	if t.Kind == change.TimestampTZ {
		t.Kind = change.Timestamp // the session is in UTC
	}
	printer := celltext.NewPrinter(t, column.Values)
	switch {
	case t.Kind == change.Bool || sqlwriter.IsInteger(t.Kind) || factsOf(column.Has).dataType == "decimal":
		return printer
	case t.Fields == nil:
		return func(buf []byte, row int) []byte { return append(printer(append(buf, '\''), row), '\'') }
	}
	var text []byte
	return func(buf []byte, row int) []byte {
		text = printer(text[:0], row)
		return appendQuoted(buf, string(text))
	}
}

// appendQuoted appends a string literal, in which any byte but these two may stand for itself.
func appendQuoted(buf []byte, text string) []byte {
	buf = append(buf, '\'')
	for {
		special := strings.IndexAny(text, `'\`)
		if special < 0 {
			return append(append(buf, text...), '\'')
		}
		buf, text = append(append(buf, text[:special+1]...), text[special]), text[special+1:]
	}
}
