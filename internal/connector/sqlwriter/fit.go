package sqlwriter

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// Fit is how well a column takes the values of a type. The zero Fit takes them all.
type Fit struct {
	// Misfit says why the column will not do, in words that follow "which".
	Misfit string
	// Narrow says that it holds only the smaller values, and Merges that it would confuse some keys.
	Narrow, Merges bool
	// Checks find the values that it cannot hold. A server may round or cut those without a word.
	Checks []Check
}

// The usual reasons for a column not to do.
var (
	WrongKind = Fit{Misfit: "cannot take its values"}
	Rounds    = Fit{Misfit: "would round its values"}
	Pads      = Fit{Misfit: "would add or strip padding"}
)

// Check plans the test of an array's values that are not NULL.
type Check func(values arrow.Array) func(row int) error

// And returns the Fit with more checks.
func (f Fit) And(checks ...Check) Fit {
	f.Checks = slices.Concat(f.Checks, checks)
	return f
}

var integerRanges = map[change.Kind]int64{change.Int16: math.MaxInt16, change.Int32: math.MaxInt32, change.Int64: math.MaxInt64}

// IsInteger reports whether a kind is Int16, Int32 or Int64.
func IsInteger(kind change.Kind) bool { return integerRanges[kind] > 0 }

// IntegerFit judges a column of whole numbers from least to most.
func IntegerFit(t change.Type, least, most int64) Fit {
	switch greatest := integerRanges[t.Kind]; {
	case t.Kind == change.Decimal && t.Scale > 0:
		return Rounds
	case greatest == 0:
		return WrongKind
	case least <= ^greatest && greatest <= most:
		return Fit{}
	}
	return Fit{Narrow: true}.And(Within(least, most, fmt.Sprintf("the column holds only %d to %d", least, most)))
}

// DecimalFit judges a column with so many digits before and after the point.
func DecimalFit(t change.Type, whole, scale int) Fit {
	reason := fmt.Sprintf("the column holds only %d digits before the point and %d after it", whole, scale)
	switch {
	case IsInteger(t.Kind) && whole > 18:
		return Fit{}
	case IsInteger(t.Kind):
		most := int64(math.Pow10(whole)) - 1
		return IntegerFit(t, -most, most)
	case t.Kind != change.Decimal:
		return WrongKind
	case !t.Elastic && int(t.Scale) > scale:
		return Rounds
	case !t.Elastic && int(t.Precision-t.Scale) <= whole:
		return Fit{}
	}
	return Fit{Narrow: true}.And(func(values arrow.Array) func(int) error {
		decimals, tooMany := values.(*array.Decimal128), errors.New(reason)
		has := int(decimals.DataType().(*arrow.Decimal128Type).Scale)
		return func(row int) error {
			value := decimals.Value(row).Abs()
			if whole+has < change.MaxPrecision && !value.Less(decimal128.GetScaleMultiplier(max(whole+has, 0))) {
				return tooMany
			}
			if has > scale {
				if _, rest := value.Div(decimal128.GetScaleMultiplier(has - scale)); rest.Sign() != 0 {
					return tooMany
				}
			}
			return nil
		}
	})
}

// LengthFit judges a column that holds a value's text, or Bytes, in up to so many characters or bytes.
func LengthFit(t change.Type, most int, inBytes bool) Fit {
	tooLong := fmt.Errorf("the column holds only %d characters", most)
	if inBytes {
		tooLong = fmt.Errorf("the column holds only %d bytes", most)
	}
	longest, bounded := longestTexts[t.Kind]
	return Fit{Narrow: !bounded || longest > most}.And(EachText(t, func(text []byte) error {
		if t.Kind == change.Bytes {
			text = text[:len(text)/2] // two digits a byte
		}
		if len(text) > most && (inBytes || utf8.RuneCount(text) > most) {
			return tooLong
		}
		return nil
	}))
}

var longestTexts = map[change.Kind]int{change.UUID: 36, change.TimeTZ: 24, change.Interval: 54, change.Decimal: 41}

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

// ListFit judges a column of lists by its elements.
func ListFit(elements Fit) Fit {
	fit := Fit{Misfit: elements.Misfit, Narrow: elements.Narrow}
	for _, check := range elements.Checks {
		fit.Checks = append(fit.Checks, func(values arrow.Array) func(int) error {
			lists := values.(*array.List)
			items := lists.ListValues()
			test := check(items)
			return func(row int) (err error) {
				for i, end := lists.ValueOffsets(row); i < end && err == nil; i++ {
					if items.IsValid(int(i)) {
						err = test(int(i))
					}
				}
				return err
			}
		})
	}
	return fit
}

// IsTextual reports whether a column of text may stand in for a kind, with the forms of package celltext.
func IsTextual(kind change.Kind) bool {
	return slices.Contains([]change.Kind{
		change.Text, change.JSON, change.Decimal, change.UUID, change.TimeTZ, change.Interval, change.List, change.Struct,
	}, kind)
}
