// Package celltext writes a cell of any kind as text, and reads it back exactly. It is for systems that
// have no type of their own for the kind, or that speak text. The forms are:
//
//	Bool                   true
//	Float32, Float64       0.1   -0   1e+21   NaN   Infinity   -Infinity
//	Decimal                1.50; but 1.5 if it is elastic, whatever the scale has grown to
//	Text, JSON, TimeTZ     the value itself
//	Bytes                  00ff
//	UUID                   01234567-89ab-cdef-0123-456789abcdef
//	Date                   2024-02-29   0044-03-15 BC   infinity   -infinity
//	Time                   23:59:59.5
//	Timestamp              2024-02-29 23:59:59.5, with BC and infinities as for a Date
//	TimestampTZ            2024-02-29 23:59:59.5+00:00
//	Interval               P14M-3DT4H5M6.7S
//	List, Struct           JSON, with booleans and finite numbers bare and all else in strings
//
// Dates and times of the years 1 to 9999 sort as their texts do. No error quotes a value.
package celltext

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
)

// ErrMalformed is the error of a text that is not a value of its kind.
var ErrMalformed = errors.New("the value is malformed")

// Printer appends the text of one row's cell, which is not NULL.
type Printer func(buf []byte, row int) []byte

// NewPrinter plans the printing of an array of values of type t.
func NewPrinter(t change.Type, values arrow.Array) Printer {
	switch v := values.(type) {
	case *array.String:
		return func(buf []byte, row int) []byte { return append(buf, v.Value(row)...) }
	case *array.Binary:
		return func(buf []byte, row int) []byte { return hex.AppendEncode(buf, v.Value(row)) }
	case *array.Boolean:
		return func(buf []byte, row int) []byte { return strconv.AppendBool(buf, v.Value(row)) }
	case *array.Int16:
		return integerPrinter(v.Values())
	case *array.Int32:
		return integerPrinter(v.Values())
	case *array.Int64:
		return integerPrinter(v.Values())
	case *array.Float32:
		return func(buf []byte, row int) []byte { return appendFloat(buf, float64(v.Value(row)), 32) }
	case *array.Float64:
		return func(buf []byte, row int) []byte { return appendFloat(buf, v.Value(row), 64) }
	case *array.Decimal128:
		scale := int(v.DataType().(*arrow.Decimal128Type).Scale)
		if t.Elastic && scale > 0 {
			return func(buf []byte, row int) []byte {
				return bytes.TrimSuffix(bytes.TrimRight(AppendDecimal(buf, v.Value(row), scale), "0"), []byte("."))
			}
		}
		return func(buf []byte, row int) []byte { return AppendDecimal(buf, v.Value(row), scale) }
	case *array.FixedSizeBinary:
		return func(buf []byte, row int) []byte { return AppendUUID(buf, v.Value(row)) }
	case *array.Date32:
		return func(buf []byte, row int) []byte { return appendDate(buf, int64(v.Value(row))) }
	case *array.Time64:
		return func(buf []byte, row int) []byte { return AppendClock(buf, int64(v.Value(row))) }
	case *array.Timestamp:
		zone := ""
		if t.Kind == change.TimestampTZ {
			zone = "+00:00"
		}
		return func(buf []byte, row int) []byte { return appendTimestamp(buf, int64(v.Value(row)), zone) }
	case *array.MonthDayNanoInterval:
		return func(buf []byte, row int) []byte { return appendInterval(buf, v.Value(row)) }
	case *array.List:
		return listPrinter(t, v)
	case *array.Struct:
		return structPrinter(t, v)
	}
	panic(fmt.Sprintf("celltext: no kind is carried as %s", values.DataType()))
}

func integerPrinter[T int16 | int32 | int64](values []T) Printer {
	return func(buf []byte, row int) []byte { return strconv.AppendInt(buf, int64(values[row]), 10) }
}

// Parser appends the value that a text stands for. It does not retain src. An elastic scale rises
// as it must. After an error the Builder is of no further use.
type Parser func(b *change.Builder, src []byte) error

var scalarParsers = map[change.Kind]Parser{
	change.Bool: boolText, change.Int16: int16Text, change.Int32: int32Text, change.Int64: int64Text,
	change.Float32: float32Text, change.Float64: float64Text,
	change.Text: verbatim, change.JSON: verbatim, change.TimeTZ: verbatim, change.Bytes: hexText, change.UUID: uuidText,
	change.Date: dateText, change.Time: timeText, change.Timestamp: timestampText, change.TimestampTZ: timestampText,
	change.Interval: intervalText,
}

// NewParser plans the reading of values of type t. Besides a Printer's forms, it takes t, f, 1 and 0
// for a Bool, trailing zeros in a fraction, any offset from UTC, and JSON that has been respaced.
func NewParser(t change.Type) Parser {
	switch t.Kind {
	case change.Decimal:
		return DecimalColumn{Precision: int(t.Precision), Elastic: t.Elastic}.Parse
	case change.List, change.Struct:
		read := newJSONReader(t)
		return func(b *change.Builder, src []byte) error {
			c := Cursor{Rest: src}
			return c.Finish(read(b, &c))
		}
	}
	return scalarParsers[t.Kind]
}
