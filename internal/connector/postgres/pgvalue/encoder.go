package pgvalue

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// IsTextual reports whether a base type holds any text, or JSON. It takes other kinds in celltext's forms.
func (t Type) IsTextual() bool {
	return t.Class == String || t.OID == pgtype.JSONOID || t.OID == pgtype.JSONBOID
}

// shaped returns a base type with as many dimensions as some lists have.
func (t Type) shaped(as change.Type) Type {
	depth := func(t change.Type) (depth int) {
		for ; t.Kind == change.List; t = t.Fields[0].Type {
			depth++
		}
		return depth
	}
	if t.Class == Array {
		t.Dims = depth(as) - depth(t.Of.Natural(Database{}))
	}
	return t
}

// NewTextEncoder plans the printing of values of type as, for a column of type t.
func NewTextEncoder(t Type, as change.Type, values arrow.Array) celltext.Printer {
	t = t.Base()
	plain := as.Fields == nil && as.Kind != change.Bytes && as.Kind != change.Interval && t.OID != moneyOID
	if plain || t.IsTextual() && as.Kind != change.Bytes {
		return celltext.NewPrinter(as, values)
	}
	t = t.shaped(as)
	return func(buf []byte, row int) []byte { return AppendText(buf, t, as, Database{}, values, row) }
}

// NewParser plans the reading of t's text form into a Builder of type want, which need not be its natural one.
func NewParser(t Type, want change.Type) celltext.Parser {
	if t.Base().IsTextual() && want.Kind != change.Bytes {
		return celltext.NewParser(want)
	}
	return celltext.Parser(NewDecoder(t.readAs(want), want, Database{}).Text)
}

// readAs returns a type that prints as t does, and whose natural type is want.
func (t Type) readAs(want change.Type) Type {
	switch t = t.Base(); {
	case t.Class == Array && want.Kind == change.List:
		t = t.shaped(want)
		for range t.depth() {
			want = want.Fields[0].Type
		}
		t.Of = new(t.Of.readAs(want))
		return t
	case t.Class == Composite && want.Kind == change.Struct && len(t.Fields) == len(want.Fields):
		fields := make([]Field, len(t.Fields))
		for i, field := range t.Fields {
			fields[i].Type = field.Type.readAs(want.Fields[i].Type)
		}
		t.Fields = fields
		return t
	case t.OID == moneyOID && want.Kind == change.Decimal:
		return t
	case keepsTextForm(t, want):
		return builtIn[change.Text]
	}
	return builtIn[want.Kind]
}

// NewBinaryEncoder is NewTextEncoder for the binary form. It returns nil if it does not know that.
// The values are known to fit.
func NewBinaryEncoder(t Type, as change.Type, values arrow.Array) celltext.Printer {
	switch t = t.Base(); {
	case t.OID == pgtype.JSONBOID:
		text := NewTextEncoder(t, as, values)
		return func(buf []byte, row int) []byte { return text(append(buf, jsonbVersion), row) }
	case t.IsTextual() || t.Class == Enum:
		return NewTextEncoder(t, as, values)
	case t.OID == pgtype.NumericOID:
		printer, text := celltext.NewPrinter(as, values), []byte(nil)
		return func(buf []byte, row int) []byte {
			text = printer(text[:0], row)
			return appendNumeric(buf, text)
		}
	}
	switch v := values.(type) {
	case *array.Boolean:
		return func(buf []byte, row int) []byte {
			if v.Value(row) {
				return append(buf, 1)
			}
			return append(buf, 0)
		}
	case *array.Int16:
		return integerEncoder(t, v.Values())
	case *array.Int32:
		return integerEncoder(t, v.Values())
	case *array.Int64:
		return integerEncoder(t, v.Values())
	case *array.Time64:
		return integerEncoder(builtIn[change.Int64], v.Values())
	case *array.Float32:
		if t.OID == pgtype.Float4OID {
			return func(buf []byte, row int) []byte { return wire.AppendUint32(buf, math.Float32bits(v.Value(row))) }
		}
		return func(buf []byte, row int) []byte {
			return wire.AppendUint64(buf, math.Float64bits(float64(v.Value(row))))
		}
	case *array.Float64:
		return func(buf []byte, row int) []byte { return wire.AppendUint64(buf, math.Float64bits(v.Value(row))) }
	case *array.FixedSizeBinary:
		return func(buf []byte, row int) []byte { return append(buf, v.Value(row)...) }
	case *array.Binary:
		if t.OID == pgtype.ByteaOID {
			return func(buf []byte, row int) []byte { return append(buf, v.Value(row)...) }
		}
	case *array.Date32:
		return func(buf []byte, row int) []byte {
			return wire.AppendUint32(buf, uint32(sinceEpoch(int64(v.Value(row)), change.InfiniteDate, epochDays)))
		}
	case *array.Timestamp:
		return func(buf []byte, row int) []byte {
			return wire.AppendUint64(buf, uint64(sinceEpoch(int64(v.Value(row)), change.InfiniteTimestamp, epochDays*day)))
		}
	case *array.MonthDayNanoInterval:
		return func(buf []byte, row int) []byte {
			interval := v.Value(row)
			buf = wire.AppendUint64(buf, uint64(interval.Nanoseconds/nanosPerMicro))
			return wire.AppendUint32(wire.AppendUint32(buf, uint32(interval.Days)), uint32(interval.Months))
		}
	}
	return nil
}

var wire = binary.BigEndian

func integerEncoder[T ~int16 | ~int32 | ~int64](t Type, values []T) celltext.Printer {
	switch t.OID {
	case pgtype.Int2OID:
		return func(buf []byte, row int) []byte { return wire.AppendUint16(buf, uint16(values[row])) }
	case pgtype.Int4OID, pgtype.OIDOID:
		return func(buf []byte, row int) []byte { return wire.AppendUint32(buf, uint32(values[row])) }
	case pgtype.Int8OID:
		return func(buf []byte, row int) []byte { return wire.AppendUint64(buf, uint64(values[row])) }
	}
	return nil
}

func sinceEpoch(value, infinite, epoch int64) int64 {
	switch value {
	case infinite:
		return infinite
	case -infinite:
		return ^infinite
	}
	return value - epoch
}

// appendNumeric appends the binary form of a numeric's text. Any other text gets a sign that the server refuses.
func appendNumeric(buf, text []byte) []byte {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	start, groups := len(buf), (len(whole)+groupDigits-1)/groupDigits
	buf = append(buf, make([]byte, numericHeader)...)
	sign := uint16(signPositive)
	if negative {
		sign = signNegative
	}
	// The server drops the zero groups at either end.
	group, places := uint16(0), groups*groupDigits-len(whole)
	for _, part := range [...][]byte{whole, fraction, []byte("000")[:-len(fraction)&(groupDigits-1)]} {
		for _, char := range part {
			if char-'0' > 9 {
				return appendSpecialNumeric(buf[:start], text)
			}
			if group, places = group*10+uint16(char-'0'), places+1; places == groupDigits {
				buf, group, places = wire.AppendUint16(buf, group), 0, 0
			}
		}
	}
	for i, word := range [...]int{(len(buf) - start - numericHeader) / 2, groups - 1, int(sign), len(fraction)} {
		wire.PutUint16(buf[start+2*i:], uint16(word))
	}
	return buf
}

func appendSpecialNumeric(buf, text []byte) []byte {
	sign := uint16(math.MaxUint16)
	for special, name := range specialNumerics {
		if name == string(text) {
			sign = special
		}
	}
	return wire.AppendUint16(wire.AppendUint16(wire.AppendUint32(buf, 0), sign), 0)
}
