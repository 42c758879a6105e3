package query

import (
	"bytes"

	"logwake/internal/duck"
)

// csvEncoder writes CSV as PostgreSQL's COPY does. encoding/csv cannot tell NULL from the empty string.
type csvEncoder struct{ cell []byte }

func (*csvEncoder) begin(out []byte, fields []duck.Field) []byte {
	for i, field := range fields {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendCSVField(out, []byte(field.Name))
	}
	return append(out, '\n')
}

func (e *csvEncoder) row(out []byte, columns []duck.Cells, row int) []byte {
	for i := range columns {
		if i > 0 {
			out = append(out, ',')
		}
		switch cells := &columns[i]; {
		case cells.IsNull(row):
			continue
		case len(cells.Parts) > 0:
			e.cell = appendJSON(e.cell[:0], cells, row)
		default:
			e.cell = appendScalar(e.cell[:0], cells.Shape, cells.Bytes(row))
		}
		out = appendCSVField(out, e.cell)
	}
	return append(out, '\n')
}

func (*csvEncoder) end(out []byte) []byte { return out }

func appendCSVField(out, text []byte) []byte {
	if len(text) > 0 && !bytes.ContainsAny(text, ",\"\r\n") {
		return append(out, text...)
	}
	out = append(out, '"')
	out = append(out, bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...)
	return append(out, '"')
}
