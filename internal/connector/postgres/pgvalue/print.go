package pgvalue

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// These printers keep the log in binary for the common types that Carry turns into text.

// elementPrinter returns the printer of an array's elements, if their type has one.
func elementPrinter(t Type) rewriteFunc {
	switch t = t.Base(); {
	case t.Class == String || t.Class == Enum || t.OID == pgtype.JSONOID:
		return func(buf, src []byte) ([]byte, error) { return append(buf, src...), nil }
	case t.OID == pgtype.Int2OID || t.OID == pgtype.Int4OID || t.OID == pgtype.Int8OID:
		return printInteger
	case t.OID == pgtype.JSONBOID:
		return func(buf, src []byte) ([]byte, error) { return append(buf, src[min(1, len(src)):]...), nil }
	case t.OID == pgtype.UUIDOID:
		return func(buf, src []byte) ([]byte, error) {
			if len(src) != 16 {
				return buf, errMalformed
			}
			return celltext.AppendUUID(buf, src), nil
		}
	}
	return printers[t.OID]
}

func printInteger(buf, src []byte) ([]byte, error) {
	if len(src) == 0 || len(src) > 8 {
		return buf, errMalformed
	}
	value := int64(int8(src[0]))
	for _, octet := range src[1:] {
		value = value<<8 | int64(octet)
	}
	return strconv.AppendInt(buf, value, 10), nil
}

// arrayPrinter prints an array as the server does, or is nil.
func arrayPrinter(t Type) rewriteFunc {
	element := elementPrinter(*t.Of)
	if element == nil || t.delimiter() != ',' {
		return nil
	}
	return func(buf, src []byte) ([]byte, error) {
		c := celltext.Cursor{Rest: src}
		depth := int(c.Int32())
		c.Int32() // whether any element is NULL
		if oid := uint32(c.Int32()); oid != t.Of.OID || depth < 0 || depth > maxDimensions {
			return buf, errMalformed
		}
		var lengths, lowerBounds [maxDimensions]int32
		unusual := false
		for i := range depth {
			lengths[i], lowerBounds[i] = c.Int32(), c.Int32()
			unusual = unusual || lowerBounds[i] != 1
		}
		if unusual {
			for i := range depth {
				buf = fmt.Appendf(buf, "[%d:%d]", lowerBounds[i], lowerBounds[i]+lengths[i]-1)
			}
			buf = append(buf, '=')
		}
		buf, err := printElements(buf, &c, lengths[:max(depth, 1)], element)
		return buf, c.Finish(err)
	}
}

func printElements(buf []byte, c *celltext.Cursor, lengths []int32, element rewriteFunc) (_ []byte, err error) {
	buf = append(buf, '{')
	for i := int32(0); i < lengths[0] && err == nil && !c.Bad; i++ {
		if i > 0 {
			buf = append(buf, ',')
		}
		if len(lengths) > 1 {
			buf, err = printElements(buf, c, lengths[1:], element)
			continue
		}
		length := c.Int32()
		if length == -1 {
			buf = append(buf, "NULL"...)
			continue
		}
		start := len(buf)
		buf, err = element(buf, c.Take(int(length)))
		if text := buf[start:]; len(text) == 0 || bytes.EqualFold(text, []byte("NULL")) || bytes.ContainsAny(text, "\"\\{}, \t\n\r\v\f") {
			end := len(buf)
			buf = appendQuoted(buf, text)
			buf = append(buf[:start], buf[end:]...)
		}
	}
	return append(buf, '}'), err
}

// printInterval prints in the style postgres: a part has a plus sign only after one that is negative.
func printInterval(buf, src []byte) ([]byte, error) {
	if len(src) != 16 {
		return buf, errMalformed
	}
	micros, days, months := int64(wire.Uint64(src)), int32(wire.Uint32(src[8:])), int32(wire.Uint32(src[12:]))
	switch {
	case micros == math.MaxInt64 && days == math.MaxInt32 && months == math.MaxInt32:
		return append(buf, "infinity"...), nil
	case micros == math.MinInt64 && days == math.MinInt32 && months == math.MinInt32:
		return append(buf, "-infinity"...), nil
	}
	start, afterNegative := len(buf), false
	begin := func(negative bool) {
		if len(buf) > start {
			buf = append(buf, ' ')
		}
		if negative {
			buf = append(buf, '-')
		} else if afterNegative {
			buf = append(buf, '+')
		}
		afterNegative = negative
	}
	for i, count := range [...]int64{int64(months / 12), int64(months % 12), int64(days)} {
		if count == 0 {
			continue
		}
		begin(count < 0)
		buf = append(strconv.AppendInt(buf, max(count, -count), 10), [...]string{" year", " mon", " day"}[i]...)
		if count != 1 {
			buf = append(buf, 's')
		}
	}
	if micros != 0 || len(buf) == start {
		begin(micros < 0)
		// The hours are printed apart, since the least int64 has no opposite.
		hours, rest := micros/hour, micros%hour
		buf = celltext.AppendPadded(buf, max(hours, -hours), 2)
		clock := len(buf)
		buf = celltext.AppendClock(buf, max(rest, -rest))
		buf = append(buf[:clock], buf[clock+len("00"):]...)
	}
	return buf, nil
}

// withKnownLabels is labelOf for the text of an array or composite that has enums in it.
func withKnownLabels(t Type, db Database, store DecodeFunc) DecodeFunc {
	hasEnum := false
	t.walk(func(part Type) { hasEnum = hasEnum || part.Class == Enum })
	natural := t.Natural(db)
	if !hasEnum || natural.Fields == nil {
		return store
	}
	decode := NewDecoder(t, natural, db).Text
	return func(b *change.Builder, src []byte) error {
		if err := decode(change.NewBuilder(natural), src); errors.Is(err, ErrUnknownLabel) {
			return err
		}
		return store(b, src)
	}
}
