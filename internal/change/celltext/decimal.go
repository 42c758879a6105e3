package celltext

import (
	"bytes"
	"errors"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"logwake/internal/change"
)

// The errors of a number that a Decimal column cannot hold.
var (
	ErrNotFinite      = errors.New("a decimal cannot hold NaN or Infinity")
	ErrBeyondDeclared = errors.New("the value has more digits than its column declares")
)

var powersOfTen = func() (powers [change.MaxPrecision + 1]decimal128.Num) {
	for i := range powers {
		powers[i] = decimal128.GetScaleMultiplier(i)
	}
	return powers
}()

// Coefficient collects the digits of a decimal, most significant first.
type Coefficient struct {
	value    decimal128.Num
	overflow bool
}

// Push appends digits, which take at most 19 places.
func (c *Coefficient) Push(digits uint64, places int) {
	c.overflow = c.overflow || !c.value.Less(powersOfTen[change.MaxPrecision-places])
	c.value = c.value.Mul(powersOfTen[places]).Add(decimal128.FromU64(digits))
}

// pushText appends decimal digits, and reports whether they were that.
func (c *Coefficient) pushText(text []byte) bool {
	for rest := (Cursor{Rest: text}); !rest.Done(); {
		digits, places := rest.Digits()
		if places == 0 {
			return false
		}
		c.Push(digits, places)
	}
	return true
}

// DecimalColumn reads numbers into a Decimal column.
type DecimalColumn struct {
	Precision int
	Elastic   bool
}

// Store appends c times ten to the power of exponent. Callers leave out a fraction's trailing
// zeros, so that an elastic column widens no further than it must.
func (d DecimalColumn) Store(b *change.Builder, c Coefficient, exponent int, negative bool) error {
	shift := exponent + int(b.Scale())
	if shift < 0 && d.Elastic {
		if err := b.Rescale(int32(-exponent)); err != nil {
			return err
		}
		shift = 0
	}
	if c.overflow || shift < 0 || shift > d.Precision || !c.value.Less(powersOfTen[d.Precision-shift]) {
		if d.Elastic {
			return change.ErrTooManyDigits
		}
		return ErrBeyondDeclared
	}
	value := c.value.Mul(powersOfTen[shift])
	if negative {
		value = value.Negate()
	}
	b.AppendDecimal(value)
	return nil
}

// Parse is the column's Parser.
func (d DecimalColumn) Parse(b *change.Builder, src []byte) error {
	src, negative := bytes.CutPrefix(src, []byte("-"))
	if string(src) == "NaN" || string(src) == "Infinity" {
		return ErrNotFinite
	}
	whole, fraction, _ := bytes.Cut(src, []byte("."))
	fraction = bytes.TrimRight(fraction, "0")
	var c Coefficient
	if len(whole) == 0 || !c.pushText(whole) || !c.pushText(fraction) {
		return ErrMalformed
	}
	return d.Store(b, c, -len(fraction), negative)
}

// AppendDecimal appends value divided by ten to the power of scale, with scale digits after the point.
func AppendDecimal(buf []byte, value decimal128.Num, scale int) []byte {
	if value.Sign() < 0 {
		buf, value = append(buf, '-'), value.Negate()
	}
	if value.HighBits() == 0 {
		buf = appendDigits(buf, value.LowBits(), scale+1)
	} else {
		high, low := bits.Div64(uint64(value.HighBits()), value.LowBits(), 1e19)
		buf = appendDigits(appendDigits(buf, high, scale+1-int64Digits), low, int64Digits)
	}
	if scale > 0 {
		point := len(buf) - scale
		buf = append(buf, 0)
		copy(buf[point+1:], buf[point:])
		buf[point] = '.'
	}
	return buf
}
