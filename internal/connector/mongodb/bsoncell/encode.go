package bsoncell

import (
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

const millisPerDay = 24 * 60 * 60 * 1000

// appender appends one row's value, without the type and name that come before it.
type appender func(buf []byte, row int) ([]byte, bsoncore.Type)

func (a appender) element(buf []byte, name string, row int) []byte {
	return a.finish(bsoncore.AppendHeader(buf, 0, name), len(buf), row)
}

func (a appender) item(buf []byte, index, row int) []byte {
	return a.finish(AppendIndex(buf, 0, index), len(buf), row)
}

func (a appender) finish(buf []byte, header, row int) []byte {
	buf, t := a(buf, row)
	buf[header] = byte(t)
	return buf
}

// AppendIndex appends what comes before an array's value.
func AppendIndex(buf []byte, t bsoncore.Type, index int) []byte {
	return append(strconv.AppendInt(append(buf, byte(t)), int64(index), 10), 0)
}

// End finishes the document or array whose length was reserved at start.
func End(buf []byte, start int32) []byte {
	return bsoncore.UpdateLength(append(buf, 0), start, int32(len(buf))+1-start)
}

// Column writes an array's cells in their natural form. One goroutine uses it at a time.
type Column struct {
	// Field and MicrosField are where the cells go. Only timestamps have the latter.
	Field, MicrosField string

	value      appender
	timestamps *array.Timestamp
}

// NewColumns plans the writing of rows.
func NewColumns(columns []change.Column, fields []string, rows arrow.RecordBatch) []Column {
	plans := make([]Column, len(columns))
	for i, column := range columns {
		plans[i] = Column{Field: fields[i], value: newAppender(column.Type, rows.Column(i), false)}
		if hasMicros(fields[i], column.Type) {
			timestamps := rows.Column(i).(*array.Timestamp)
			plans[i].MicrosField, plans[i].timestamps = fields[i]+MicrosSuffix, timestamps
			plans[i].value = nullable(timestamps, func(buf []byte, row int) ([]byte, bsoncore.Type) {
				millis, _ := splitMicros(int64(timestamps.Value(row)))
				return bsoncore.AppendDateTime(buf, millis), bsoncore.TypeDateTime
			})
		}
	}
	return plans
}

// Append appends a cell to a document.
func (c *Column) Append(buf []byte, row int) []byte {
	buf = c.value.element(buf, c.Field, row)
	if micros := c.Micros(row); micros != 0 {
		buf = bsoncore.AppendInt32Element(buf, c.MicrosField, micros)
	}
	return buf
}

// AppendItem appends to an array what a cell has in Field.
func (c *Column) AppendItem(buf []byte, index, row int) []byte { return c.value.item(buf, index, row) }

// Micros returns what a cell has in MicrosField, which is left out if that is zero.
func (c *Column) Micros(row int) (micros int32) {
	if c.timestamps != nil && c.timestamps.IsValid(row) {
		_, micros = splitMicros(int64(c.timestamps.Value(row)))
	}
	return micros
}

func splitMicros(timestamp int64) (millis int64, micros int32) {
	millis, micros = timestamp/1000, int32(timestamp%1000)
	if micros < 0 {
		return millis - 1, micros + 1000
	}
	return millis, micros
}

func nullable(values arrow.Array, value appender) appender {
	if values.NullN() == 0 {
		return value
	}
	return func(buf []byte, row int) ([]byte, bsoncore.Type) {
		if values.IsNull(row) {
			return buf, bsoncore.TypeNull
		}
		return value(buf, row)
	}
}

func newAppender(t change.Type, values arrow.Array, identity bool) appender {
	return nullable(values, notNull(t, values, identity))
}

func notNull(t change.Type, values arrow.Array, identity bool) appender {
	switch values := values.(type) {
	case *array.Boolean:
		return plain(values.Value, bsoncore.AppendBoolean, bsoncore.TypeBoolean)
	case *array.Int16:
		return smallIntegers(values.Int16Values(), identity)
	case *array.Int32:
		return smallIntegers(values.Int32Values(), identity)
	case *array.Int64:
		return plain(values.Value, bsoncore.AppendInt64, bsoncore.TypeInt64)
	case *array.Float32:
		return floats(values.Float32Values(), identity)
	case *array.Float64:
		return floats(values.Float64Values(), identity)
	case *array.Decimal128:
		return decimals(values, identity)
	case *array.String:
		if t.Kind == change.JSON {
			return jsonValues(values, identity)
		}
		return plain(values.Value, bsoncore.AppendString, bsoncore.TypeString)
	case *array.Binary:
		return binaries(values.Value, bson.TypeBinaryGeneric)
	case *array.FixedSizeBinary:
		return binaries(values.Value, bson.TypeBinaryUUID)
	case *array.Date32:
		return plain(func(row int) int64 { return int64(values.Value(row)) * millisPerDay }, bsoncore.AppendDateTime, bsoncore.TypeDateTime)
	case *array.Timestamp:
		return wholeTimestamps(values)
	case *array.List:
		return lists(values, newAppender(t.Fields[0].Type, values.ListValues(), identity), identity)
	case *array.Struct:
		names, parts := make([]string, len(t.Fields)), make([]appender, len(t.Fields))
		for i, field := range t.Fields {
			names[i], parts[i] = fieldName(field.Name), newAppender(field.Type, values.Field(i), identity)
		}
		return documentOf(names, parts)
	}
	return texts(celltext.NewPrinter(t, values))
}

func plain[T any](value func(int) T, write func([]byte, T) []byte, t bsoncore.Type) appender {
	return func(buf []byte, row int) ([]byte, bsoncore.Type) { return write(buf, value(row)), t }
}

func smallIntegers[T int16 | int32](values []T, identity bool) appender {
	if identity {
		return plain(func(row int) int64 { return int64(values[row]) }, bsoncore.AppendInt64, bsoncore.TypeInt64)
	}
	return plain(func(row int) int32 { return int32(values[row]) }, bsoncore.AppendInt32, bsoncore.TypeInt32)
}

func floats[T float32 | float64](values []T, identity bool) appender {
	return func(buf []byte, row int) ([]byte, bsoncore.Type) {
		value := celltext.OneNaN(float64(values[row]))
		switch {
		case identity && value == 0 && math.Signbit(value): // to MongoDB it equals 0
			return bsoncore.AppendString(buf, "-0"), bsoncore.TypeString
		case identity && value == float64(int64(value)): // as AppendIdentityOf has it
			return bsoncore.AppendInt64(buf, int64(value)), bsoncore.TypeInt64
		}
		return bsoncore.AppendDouble(buf, value), bsoncore.TypeDouble
	}
}

func binaries(value func(int) []byte, subtype byte) appender {
	return func(buf []byte, row int) ([]byte, bsoncore.Type) {
		return bsoncore.AppendBinary(buf, subtype, value(row)), bsoncore.TypeBinary
	}
}

func texts(printer celltext.Printer) appender {
	return func(buf []byte, row int) ([]byte, bsoncore.Type) {
		start, buf := bsoncore.ReserveLength(buf)
		buf = append(printer(buf, row), 0)
		return bsoncore.UpdateLength(buf, start, int32(len(buf))-start-4), bsoncore.TypeString
	}
}

// wholeTimestamps is for places that have no room for a second field.
func wholeTimestamps(values *array.Timestamp) appender {
	return func(buf []byte, row int) ([]byte, bsoncore.Type) {
		millis, micros := splitMicros(int64(values.Value(row)))
		if micros == 0 {
			return bsoncore.AppendDateTime(buf, millis), bsoncore.TypeDateTime
		}
		start, buf := bsoncore.ReserveLength(buf)
		buf = bsoncore.AppendDateTimeElement(buf, "date", millis)
		return End(bsoncore.AppendInt32Element(buf, "micros", micros), start), bsoncore.TypeEmbeddedDocument
	}
}

func lists(values *array.List, element appender, identity bool) appender {
	t := bsoncore.TypeArray
	if identity { // an _id cannot be an array
		t = bsoncore.TypeEmbeddedDocument
	}
	return func(buf []byte, row int) ([]byte, bsoncore.Type) {
		start, buf := bsoncore.ReserveLength(buf)
		first, end := values.ValueOffsets(row)
		for i := range int(end - first) {
			buf = element.item(buf, i, int(first)+i)
		}
		return End(buf, start), t
	}
}

func documentOf(names []string, parts []appender) appender {
	return func(buf []byte, row int) ([]byte, bsoncore.Type) {
		start, buf := bsoncore.ReserveLength(buf)
		for i, part := range parts {
			buf = part.element(buf, names[i], row)
		}
		return End(buf, start), bsoncore.TypeEmbeddedDocument
	}
}
