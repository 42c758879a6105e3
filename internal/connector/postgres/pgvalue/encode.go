package pgvalue

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// AppendText appends text that PostgreSQL, in a Session, reads as the value of type t that was
// decoded into the given row of values, whose type is as. The value is not NULL.
func AppendText(buf []byte, t Type, as change.Type, db Database, values arrow.Array, row int) []byte {
	t = t.Base()
	switch values := values.(type) {
	case *array.Binary:
		if keepsTextForm(t, as) {
			return append(buf, values.Value(row)...)
		}
		buf = append(buf, `\x`...)
	case *array.Decimal128:
		if t.OID == moneyOID {
			return celltext.AppendDecimal(buf, values.Value(row), sessionMoneyScale)
		}
	case *array.MonthDayNanoInterval:
		interval := values.Value(row)
		buf = fmt.Appendf(buf, "%d mons %d days ", interval.Months, interval.Days)
		return appendSignedClock(buf, interval.Nanoseconds/nanosPerMicro)
	case *array.List:
		return appendArray(buf, t, t.depth(), as, db, values, row)
	case *array.Struct:
		return appendComposite(buf, t, as, db, values, row)
	}
	return celltext.NewPrinter(as, values)(buf, row)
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

func appendSignedClock(buf []byte, micros int64) []byte {
	if micros < 0 {
		return celltext.AppendClock(append(buf, '-'), -micros)
	}
	return celltext.AppendClock(append(buf, '+'), micros)
}
