package sqlwriter

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"logwake/internal/change"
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
	longest, bounded := longestTexts[t.Kind]
	fit := Fit{Narrow: !bounded || longest > most}
	if inBytes {
		return fit.And(MostBytes(t, most, fmt.Errorf("the column holds only %d bytes", most)))
	}
	tooLong := fmt.Errorf("the column holds only %d characters", most)
	return fit.And(EachText(t, func(text []byte) error {
		if len(text) > most && utf8.RuneCount(text) > most {
			return tooLong
		}
		return nil
	}))
}

var longestTexts = map[change.Kind]int{change.UUID: 36, change.TimeTZ: 24, change.Interval: 54, change.Decimal: 41}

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
