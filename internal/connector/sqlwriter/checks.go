package sqlwriter

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// MostBytes tests the length of each value's text, or of its Bytes.
func MostBytes(t change.Type, most int, tooLong error) Check {
	within := func(length int) error {
		if length > most {
			return tooLong
		}
		return nil
	}
	return func(values arrow.Array) func(int) error {
		switch sized, ok := values.(array.BinaryLike); {
		case ok:
			return func(row int) error { return within(sized.ValueLen(row)) }
		case t.Fields == nil && longestTexts[t.Kind] <= most:
			return func(int) error { return nil }
		}
		return EachText(t, func(text []byte) error { return within(len(text)) })(values)
	}
}

// EachText tests the text of each value.
func EachText(t change.Type, test func(text []byte) error) Check {
	return func(values arrow.Array) func(int) error {
		printer := celltext.NewPrinter(t, values)
		var text []byte
		return func(row int) error {
			text = printer(text[:0], row)
			return test(text)
		}
	}
}

// Within tests integers, dates or timestamps, each in its own unit. An infinity is beyond any
// bound, unless it is one of the others that are allowed.
func Within(least, most int64, reason string, others ...int64) Check {
	outside := errors.New(reason)
	return func(values arrow.Array) func(int) error {
		integer := Integers(values)
		return func(row int) error {
			if v := integer(row); (v < least || v > most) && !slices.Contains(others, v) {
				return outside
			}
			return nil
		}
	}
}

// Integers returns the reader of an array of integers, dates, times or timestamps; or else nil.
func Integers(values arrow.Array) func(row int) int64 {
	switch values := values.(type) {
	case *array.Int16:
		return widened(values.Values())
	case *array.Int32:
		return widened(values.Values())
	case *array.Int64:
		return widened(values.Values())
	case *array.Date32:
		return widened(values.Values())
	case *array.Time64:
		return widened(values.Values())
	case *array.Timestamp:
		return widened(values.Values())
	}
	return nil
}

func widened[T ~int16 | ~int32 | ~int64](values []T) func(int) int64 {
	return func(row int) int64 { return int64(values[row]) }
}

// Floats returns the reader of an array of either kind of float.
func Floats(values arrow.Array) func(row int) float64 {
	if narrow, ok := values.(*array.Float32); ok {
		return func(row int) float64 { return float64(narrow.Value(row)) }
	}
	return values.(*array.Float64).Value
}

// NoFloat refuses the floats for which refused is true.
func NoFloat(reason string, refused func(float64) bool) Check {
	refusal := errors.New(reason)
	return func(values arrow.Array) func(int) error {
		float := Floats(values)
		return func(row int) error {
			if refused(float(row)) {
				return refusal
			}
			return nil
		}
	}
}

// NoNegativeZero is for a column that would drop the sign.
var NoNegativeZero = NoFloat("the column cannot hold -0", func(v float64) bool { return v == 0 && math.Signbit(v) })

var errNUL = errors.New("the column cannot hold the character NUL")

// NoNUL refuses strings that have the character NUL.
func NoNUL(values arrow.Array) func(int) error {
	texts, ok := values.(*array.String)
	return func(row int) error {
		if ok && strings.IndexByte(texts.Value(row), 0) >= 0 {
			return errNUL
		}
		return nil
	}
}
