package pgvalue

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"logwake/internal/change"
)

// AppendText appends text that PostgreSQL, in a Session, reads as the value of type t that was
// decoded into the given row of values, whose type is as. The value is not NULL.
func AppendText(buf []byte, t Type, as change.Type, db Database, values arrow.Array, row int) []byte {
	t = t.base()
	switch values := values.(type) {
	case *array.String:
		return append(buf, values.Value(row)...)
	case *array.Binary:
		if keepsTextForm(t, as) {
			return append(buf, values.Value(row)...)
		}
		return hex.AppendEncode(append(buf, `\x`...), values.Value(row))
	case *array.Boolean:
		return strconv.AppendBool(buf, values.Value(row))
	case *array.Int16:
		return strconv.AppendInt(buf, int64(values.Value(row)), 10)
	case *array.Int32:
		return strconv.AppendInt(buf, int64(values.Value(row)), 10)
	case *array.Int64:
		return strconv.AppendInt(buf, values.Value(row), 10)
	case *array.Float32:
		return strconv.AppendFloat(buf, float64(values.Value(row)), 'g', -1, 32)
	case *array.Float64:
		return strconv.AppendFloat(buf, values.Value(row), 'g', -1, 64)
	case *array.Decimal128:
		if t.OID == moneyOID {
			return appendDecimal(buf, values.Value(row), sessionMoneyScale)
		}
		return appendDecimal(buf, values.Value(row), int(values.DataType().(*arrow.Decimal128Type).Scale))
	case *array.FixedSizeBinary:
		uuid := values.Value(row)
		return fmt.Appendf(buf, "%x-%x-%x-%x-%x", uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10], uuid[10:])
	case *array.Date32:
		return appendDate(buf, int64(values.Value(row)))
	case *array.Time64:
		return appendClock(buf, int64(values.Value(row)))
	case *array.Timestamp:
		return appendTimestamp(buf, int64(values.Value(row)), as.Kind)
	case *array.MonthDayNanoInterval:
		interval := values.Value(row)
		buf = fmt.Appendf(buf, "%d mons %d days ", interval.Months, interval.Days)
		return appendSignedClock(buf, interval.Nanoseconds/nanosPerMicro)
	case *array.List:
		return appendArray(buf, t, t.depth(), as, db, values, row)
	case *array.Struct:
		return appendComposite(buf, t, as, db, values, row)
	}
	panic(fmt.Sprintf("pgvalue: no kind is carried as %s", values.DataType()))
}

func appendArray(buf []byte, t Type, depth int, as change.Type, db Database, lists *array.List, row int) []byte {
	items, itemType := lists.ListValues(), as.Fields[0].Type
	start, end := lists.ValueOffsets(row)
	buf = append(buf, '{')
	for i := int(start); i < int(end); i++ {
		if i > int(start) {
			buf = append(buf, t.delimiter())
		}
		switch {
		case items.IsNull(i):
			buf = append(buf, "NULL"...)
		case depth > 1:
			buf = appendArray(buf, t, depth-1, itemType, db, items.(*array.List), i)
		default:
			buf = appendQuoted(buf, AppendText(nil, *t.Of, itemType, db, items, i))
		}
	}
	return append(buf, '}')
}

func appendComposite(buf []byte, t Type, as change.Type, db Database, structs *array.Struct, row int) []byte {
	buf = append(buf, '(')
	for i, field := range t.Fields {
		if i > 0 {
			buf = append(buf, ',')
		}
		if values := structs.Field(i); values.IsValid(row) {
			buf = appendQuoted(buf, AppendText(nil, field.Type, as.Fields[i].Type, db, values, row))
		}
	}
	return append(buf, ')')
}

// appendQuoted quotes text in the way that both arrays and composites read.
func appendQuoted(buf, text []byte) []byte {
	buf = append(buf, '"')
	for _, char := range text {
		if char == '"' || char == '\\' {
			buf = append(buf, '\\')
		}
		buf = append(buf, char)
	}
	return append(buf, '"')
}

func appendDecimal(buf []byte, value decimal128.Num, scale int) []byte {
	if value.Sign() < 0 {
		buf = append(buf, '-')
	}
	digits := value.Abs().BigInt().String()
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	point := len(digits) - scale
	buf = append(buf, digits[:point]...)
	if scale > 0 {
		buf = append(append(buf, '.'), digits[point:]...)
	}
	return buf
}

func appendDate(buf []byte, days int64) []byte {
	if days == change.InfiniteDate || days == -change.InfiniteDate {
		return appendInfinity(buf, days)
	}
	return appendMoment(buf, time.Unix(days*(day/second), 0), "-01-02")
}

func appendTimestamp(buf []byte, micros int64, kind change.Kind) []byte {
	if micros == change.InfiniteTimestamp || micros == -change.InfiniteTimestamp {
		return appendInfinity(buf, micros)
	}
	layout := "-01-02 15:04:05.999999"
	if kind == change.TimestampTZ {
		layout += "-07"
	}
	return appendMoment(buf, time.UnixMicro(micros), layout)
}

func appendInfinity(buf []byte, sign int64) []byte {
	if sign < 0 {
		buf = append(buf, '-')
	}
	return append(buf, "infinity"...)
}

// appendMoment appends the year, then the rest by layout, then the era: Go has a year 0 instead.
func appendMoment(buf []byte, moment time.Time, layout string) []byte {
	moment = moment.UTC()
	year, era := moment.Year(), ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	return append(moment.AppendFormat(appendPadded(buf, int64(year), 4), layout), era...)
}

// appendClock appends HH:MM:SS and any fraction, as the server prints them.
func appendClock(buf []byte, micros int64) []byte {
	buf = append(appendPadded(buf, micros/hour, 2), ':')
	buf = append(appendPadded(buf, micros%hour/minute, 2), ':')
	buf = appendPadded(buf, micros%minute/second, 2)
	if fraction := micros % second; fraction != 0 {
		buf = bytes.TrimRight(appendPadded(append(buf, '.'), fraction, 6), "0")
	}
	return buf
}

func appendSignedClock(buf []byte, micros int64) []byte {
	if micros < 0 {
		return appendClock(append(buf, '-'), -micros)
	}
	return appendClock(append(buf, '+'), micros)
}

// appendPadded appends a number that is not negative, with leading zeros up to width.
func appendPadded(buf []byte, number int64, width int) []byte {
	for ; width > 1 && uint64(number) < powersOfTen[width-1].LowBits(); width-- {
		buf = append(buf, '0')
	}
	return strconv.AppendInt(buf, number, 10)
}
