package query

import (
	"encoding/json"
	"fmt"

	"logwake/internal/duck"
)

// jsonEncoder writes an array of objects, one a line.
type jsonEncoder struct{ started bool }

func (*jsonEncoder) begin(out []byte, _ []duck.Field) []byte { return append(out, '[') }

func (e *jsonEncoder) row(out []byte, columns []duck.Cells, row int) []byte {
	if e.started {
		out = append(out, ",\n"...)
	}
	e.started = true
	return appendObject(out, columns, row)
}

func (*jsonEncoder) end(out []byte) []byte { return append(out, "]\n"...) }

func appendJSON(out []byte, cells *duck.Cells, row int) []byte {
	if cells.IsNull(row) {
		return append(out, "null"...)
	}
	switch cells.Shape {
	case duck.ShapeStruct:
		return appendObject(out, cells.Parts, row)
	case duck.ShapeList:
		return append(appendItems(append(out, '['), cells, row, appendJSON), ']')
	case duck.ShapeMap:
		return append(appendItems(append(out, '{'), cells, row, appendEntry), '}')
	}
	value := cells.Bytes(row)
	switch shape := cells.Shape; {
	case shape == duck.ShapeBoolean, shape == duck.ShapeNumber && isFinite(value), shape == duck.ShapeJSON && json.Valid(value):
		return appendScalar(out, shape, value)
	case shape == duck.ShapeText, shape == duck.ShapeJSON:
		return appendString(out, value)
	default: // never needs an escape
		return append(appendScalar(append(out, '"'), shape, value), '"')
	}
}

func appendObject(out []byte, members []duck.Cells, row int) []byte {
	out = append(out, '{')
	for i := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(appendString(out, members[i].Name), ':')
		out = appendJSON(out, &members[i], row)
	}
	return append(out, '}')
}

func appendItems(out []byte, list *duck.Cells, row int, appendItem func([]byte, *duck.Cells, int) []byte) []byte {
	start, end := list.Items(row)
	for item := start; item < end; item++ {
		if item > start {
			out = append(out, ',')
		}
		out = appendItem(out, &list.Parts[0], item)
	}
	return out
}

func appendEntry(out []byte, entries *duck.Cells, row int) []byte {
	key, value := &entries.Parts[0], &entries.Parts[1]
	return appendJSON(append(appendString(out, key.Bytes(row)), ':'), value, row)
}

// appendString quotes text that DuckDB has checked to be UTF-8. json.Marshal would allocate for each cell.
func appendString[T string | []byte](out []byte, text T) []byte {
	out = append(out, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c == '\n':
			out = append(out, `\n`...)
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}
