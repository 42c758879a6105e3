package bsoncell

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// reader appends a value to a column, unless it is not exactly one of the column's type.
type reader func(b *change.Builder, v bsoncore.Value) error

var errRange = errors.New("its value is out of the column's range")

func wrongType(v bsoncore.Value) error { return fmt.Errorf("it has the wrong type, %s", v.Type) }

// CellError says that a document's field has no value of its column's type.
type CellError struct {
	Column string
	Err    error
}

func (e *CellError) Error() string {
	return fmt.Sprintf("the column %s cannot be read: %v", e.Column, e.Err)
}

// Decoder collects documents as rows. A missing field is NULL.
type Decoder struct {
	*change.RowBuilder
	columns []change.Column
	readers []reader
	fields  *picker
	micros  []int // by column: where fields has its microseconds, or 0
}

// NewDecoder plans the reading of columns from the given fields.
func NewDecoder(columns []change.Column, fields []string) *Decoder {
	d := &Decoder{RowBuilder: change.NewRowBuilder(columns), columns: columns, micros: make([]int, len(columns))}
	names := slices.Clone(fields)
	for i, column := range columns {
		d.readers = append(d.readers, newReader(column.Type))
		if hasMicros(fields[i], column.Type) {
			d.micros[i], names = len(names), append(names, fields[i]+MicrosSuffix)
		}
	}
	d.fields = newPicker(names)
	return d
}

// Fields returns all the fields that the Decoder reads.
func (d *Decoder) Fields() []string { return d.fields.names }

// Add appends a row. After an error, which is a *CellError, the Decoder is of no further use.
func (d *Decoder) Add(document []byte) (err error) {
	values := d.fields.pick(document)
	for i, read := range d.readers {
		if at := d.micros[i]; at != 0 && values[at].Type != bsoncore.TypeNull && values[i].Type != bsoncore.TypeNull {
			err = readTimestamp(d.Columns[i], values[i], values[at])
		} else {
			err = read(d.Columns[i], values[i])
		}
		if err != nil {
			return &CellError{Column: d.columns[i].Name, Err: err}
		}
	}
	return nil
}

// elements yields the names and values of a document or array that the server has validated.
func elements(document []byte) iter.Seq2[[]byte, bsoncore.Value] {
	return func(yield func([]byte, bsoncore.Value) bool) {
		for rest := document[4:]; len(rest) > 1; {
			end := 1 + slices.Index(rest[1:], 0)
			value, after, ok := bsoncore.ReadValue(rest[end+1:], bsoncore.Type(rest[0]))
			if !ok || !yield(rest[1:end], value) {
				return
			}
			rest = after
		}
	}
}

// picker finds some fields in one pass over a document.
type picker struct {
	names  []string
	places map[string]int
	values []bsoncore.Value
}

func newPicker(names []string) *picker {
	p := &picker{names: names, places: map[string]int{}, values: make([]bsoncore.Value, len(names))}
	for i, name := range names {
		p.places[name] = i
	}
	return p
}

func (p *picker) pick(document []byte) []bsoncore.Value {
	for i := range p.values {
		p.values[i] = bsoncore.Value{Type: bsoncore.TypeNull}
	}
	next := 0
	for name, value := range elements(document) {
		// Fields mostly come in the order of the columns.
		if next >= len(p.names) || p.names[next] != string(name) {
			place, wanted := p.places[string(name)]
			if !wanted {
				continue
			}
			next = place
		}
		p.values[next] = value
		next++
	}
	return p.values
}

func newReader(t change.Type) reader {
	read := notNullReader(t)
	return func(b *change.Builder, v bsoncore.Value) error {
		if v.Type == bsoncore.TypeNull {
			b.AppendNull()
			return nil
		}
		return read(b, v)
	}
}

func notNullReader(t change.Type) reader {
	switch t.Kind {
	case change.Bool:
		return only(bsoncore.TypeBoolean, func(b *change.Builder, v bsoncore.Value) error {
			b.AppendBool(v.Boolean())
			return nil
		})
	case change.Int16:
		return integerReader((*change.Builder).AppendInt16)
	case change.Int32:
		return integerReader((*change.Builder).AppendInt32)
	case change.Int64:
		return integerReader((*change.Builder).AppendInt64)
	case change.Float32:
		return floatReader((*change.Builder).AppendFloat32)
	case change.Float64:
		return floatReader((*change.Builder).AppendFloat64)
	case change.Decimal:
		return decimalReader(t)
	case change.JSON:
		return jsonReader()
	case change.Bytes:
		return only(bsoncore.TypeBinary, readBytes)
	case change.UUID:
		return only(bsoncore.TypeBinary, readUUID)
	case change.Date:
		return only(bsoncore.TypeDateTime, readDate)
	case change.Timestamp, change.TimestampTZ:
		return readWholeTimestamp
	case change.List:
		return only(bsoncore.TypeArray, listReader(newReader(t.Fields[0].Type)))
	case change.Struct:
		return only(bsoncore.TypeEmbeddedDocument, structReader(t.Fields))
	}
	parse := celltext.NewParser(t)
	return only(bsoncore.TypeString, func(b *change.Builder, v bsoncore.Value) error { return parse(b, stringBytes(v)) })
}

func only(t bsoncore.Type, read reader) reader {
	return func(b *change.Builder, v bsoncore.Value) error {
		if v.Type != t {
			return wrongType(v)
		}
		return read(b, v)
	}
}

func listReader(read reader) reader {
	return func(b *change.Builder, v bsoncore.Value) error {
		for _, element := range elements(v.Data) {
			if err := read(b.Child(0), element); err != nil {
				return err
			}
		}
		b.EndList()
		return nil
	}
}

func structReader(fields []change.Field) reader {
	names, readers := make([]string, len(fields)), make([]reader, len(fields))
	for i, field := range fields {
		names[i], readers[i] = fieldName(field.Name), newReader(field.Type)
	}
	picker := newPicker(names)
	return func(b *change.Builder, v bsoncore.Value) error {
		for i, value := range picker.pick(v.Data) {
			if err := readers[i](b.Child(i), value); err != nil {
				return err
			}
		}
		b.EndStruct()
		return nil
	}
}
