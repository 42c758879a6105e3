package celltext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
)

func listPrinter(t change.Type, lists *array.List) Printer {
	item := jsonPrinter(t.Fields[0].Type, lists.ListValues())
	return func(buf []byte, row int) []byte {
		buf = append(buf, '[')
		start, end := lists.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				buf = append(buf, ',')
			}
			buf = item(buf, int(i))
		}
		return append(buf, ']')
	}
}

func structPrinter(t change.Type, structs *array.Struct) Printer {
	labels, fields := make([][]byte, len(t.Fields)), make([]Printer, len(t.Fields))
	for i, field := range t.Fields {
		labels[i], fields[i] = append(appendString(nil, []byte(field.Name)), ':'), jsonPrinter(field.Type, structs.Field(i))
	}
	return func(buf []byte, row int) []byte {
		buf = append(buf, '{')
		for i, field := range fields {
			if i > 0 {
				buf = append(buf, ',')
			}
			buf = field(append(buf, labels[i]...), row)
		}
		return append(buf, '}')
	}
}

var bareKinds = []change.Kind{
	change.Bool, change.Int16, change.Int32, change.Int64, change.Float32, change.Float64, change.Decimal, change.List, change.Struct,
}

// jsonPrinter prints a part of a List or Struct, which may be NULL. JSON goes in a string like any
// text, so that its null and its spacing survive.
func jsonPrinter(t change.Type, values arrow.Array) Printer {
	plain, bare := NewPrinter(t, values), slices.Contains(bareKinds, t.Kind)
	var text []byte
	return func(buf []byte, row int) []byte {
		if values.IsNull(row) {
			return append(buf, "null"...)
		}
		text = plain(text[:0], row)
		if bare && string(text) != "NaN" && !bytes.HasSuffix(text, []byte("Infinity")) {
			return append(buf, text...)
		}
		return appendString(buf, text)
	}
}

func appendString(buf, text []byte) []byte {
	buf = append(buf, '"')
	for _, char := range text {
		switch {
		case char == '"' || char == '\\':
			buf = append(buf, '\\', char)
		case char < ' ':
			buf = fmt.Appendf(buf, `\u%04x`, char)
		default:
			buf = append(buf, char)
		}
	}
	return append(buf, '"')
}

// jsonReader reads one JSON value, and the space around it.
type jsonReader func(b *change.Builder, c *Cursor) error

func newJSONReader(t change.Type) jsonReader {
	var read jsonReader
	switch t.Kind {
	case change.List:
		read = listReader(t)
	case change.Struct:
		read = structReader(t)
	default:
		parse := NewParser(t)
		read = func(b *change.Builder, c *Cursor) error { return parse(b, c.token()) }
	}
	return func(b *change.Builder, c *Cursor) (err error) {
		if c.space().SkipWord("null") {
			b.AppendNull()
		} else {
			err = read(b, c)
		}
		c.space()
		return err
	}
}

func listReader(t change.Type) jsonReader {
	item := newJSONReader(t.Fields[0].Type)
	return func(b *change.Builder, c *Cursor) error {
		c.Expect('[')
		for first := true; !c.Bad && !c.space().Skip(']'); first = false {
			c.Require(first || c.Skip(','))
			if err := item(b.Child(0), c); err != nil {
				return err
			}
		}
		b.EndList()
		return nil
	}
}

func structReader(t change.Type) jsonReader {
	indexes, fields := map[string]int{}, make([]jsonReader, len(t.Fields))
	for i, field := range t.Fields {
		indexes[field.Name], fields[i] = i, newJSONReader(field.Type)
	}
	return func(b *change.Builder, c *Cursor) error {
		c.Expect('{')
		for n := range fields {
			c.Require(n == 0 || c.Skip(','))
			i, known := indexes[string(c.space().token())]
			if !known || !c.space().Skip(':') || b.Child(i).Len() > b.Len() {
				return ErrMalformed
			}
			if err := fields[i](b.Child(i), c); err != nil {
				return err
			}
		}
		c.Expect('}')
		b.EndStruct()
		return nil
	}
}

func (c *Cursor) space() *Cursor {
	c.Rest = bytes.TrimLeft(c.Rest, " \t\r\n")
	return c
}

// token reads a bare word or number, or what a string holds.
func (c *Cursor) token() []byte {
	if !bytes.HasPrefix(c.Rest, []byte{'"'}) {
		return c.Take(bytes.IndexAny(c.Rest, ",]} \t\r\n"))
	}
	escaped := false
	for i := 1; i < len(c.Rest); i++ {
		switch {
		case c.Rest[i] == '\\':
			escaped = true
			i++
		case c.Rest[i] == '"' && escaped:
			var text string
			c.Require(json.Unmarshal(c.Take(i+1), &text) == nil)
			return []byte(text)
		case c.Rest[i] == '"':
			return c.Take(i + 1)[1:i]
		}
	}
	c.Bad = true
	return nil
}
