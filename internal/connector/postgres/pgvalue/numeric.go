package pgvalue

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"logwake/internal/change"
)

var (
	errNotFinite      = errors.New("a decimal cannot hold NaN or Infinity")
	errBeyondDeclared = errors.New("the value has more digits than its column declares")
)

// naturalNumeric maps a numeric's type modifier, whose scale may be negative or above the precision.
func naturalNumeric(mod int32) change.Type {
	const header = 4
	if mod < header {
		return change.Type{Kind: change.Decimal, Precision: change.MaxPrecision, Elastic: true}
	}
	precision, scale := (mod-header)>>16, (mod-header)<<21>>21 // the scale is 11 signed bits
	precision = max(precision, precision-scale, scale)
	if precision > change.MaxPrecision {
		return change.Type{Kind: change.Text}
	}
	return change.Type{Kind: change.Decimal, Precision: precision, Scale: max(scale, 0)}
}

var powersOfTen = func() (powers [change.MaxPrecision + 1]decimal128.Num) {
	for i := range powers {
		powers[i] = decimal128.GetScaleMultiplier(i)
	}
	return powers
}()

// coefficient collects the digits of a decimal, most significant first.
type coefficient struct {
	value    decimal128.Num
	overflow bool
}

// push appends digits, which take at most int64Digits places.
func (c *coefficient) push(digits uint64, places int) {
	c.overflow = c.overflow || !c.value.Less(powersOfTen[change.MaxPrecision-places])
	c.value = c.value.Mul(powersOfTen[places]).Add(decimal128.FromU64(digits))
}

// pushText appends decimal digits, and reports whether they were that.
func (c *coefficient) pushText(text []byte) bool {
	for rest := (cursor{rest: text}); !rest.done(); {
		digits, places := rest.digits()
		if places == 0 {
			return false
		}
		c.push(digits, places)
	}
	return true
}

// decimalColumn reads numerics into a Decimal column.
type decimalColumn struct {
	precision int
	elastic   bool
}

// store appends c times ten to the power of exponent. Callers leave out a fraction's trailing
// zeros, so that an elastic column widens no further than it must.
func (d decimalColumn) store(b *change.Builder, c coefficient, exponent int, negative bool) error {
	shift := exponent + int(b.Scale())
	if shift < 0 && d.elastic {
		if err := b.Rescale(int32(-exponent)); err != nil {
			return err
		}
		shift = 0
	}
	if c.overflow || shift < 0 || shift > d.precision || !c.value.Less(powersOfTen[d.precision-shift]) {
		if d.elastic {
			return change.ErrTooManyDigits
		}
		return errBeyondDeclared
	}
	value := c.value.Mul(powersOfTen[shift])
	if negative {
		value = value.Negate()
	}
	b.AppendDecimal(value)
	return nil
}

func (d decimalColumn) text(b *change.Builder, src []byte) error {
	src, negative := bytes.CutPrefix(src, []byte("-"))
	if string(src) == "NaN" || string(src) == "Infinity" {
		return errNotFinite
	}
	whole, fraction, _ := bytes.Cut(src, []byte("."))
	fraction = bytes.TrimRight(fraction, "0")
	var c coefficient
	if len(whole) == 0 || !c.pushText(whole) || !c.pushText(fraction) {
		return errMalformed
	}
	return d.store(b, c, -len(fraction), negative)
}

// The binary form is four 16-bit words, then groups of four digits with no zero group at either end.
const (
	numericHeader = 8
	groupDigits   = 4
	groupBase     = 10000

	signPositive = 0x0000
	signNegative = 0x4000
)

// specialNumerics stand in the place of a sign.
var specialNumerics = map[uint16]string{0xc000: "NaN", 0xd000: "Infinity", 0xf000: "-Infinity"}

// binaryNumeric is the binary form, of a length that has been checked.
type binaryNumeric []byte

func (n binaryNumeric) groups() int  { return int(binary.BigEndian.Uint16(n)) }
func (n binaryNumeric) weight() int  { return int(int16(binary.BigEndian.Uint16(n[2:]))) }
func (n binaryNumeric) sign() uint16 { return binary.BigEndian.Uint16(n[4:]) }
func (n binaryNumeric) scale() int   { return int(binary.BigEndian.Uint16(n[6:])) }
func (n binaryNumeric) finite() bool { return n.sign() == signPositive || n.sign() == signNegative }

// group returns the digits that count groupBase to the power of weight - i.
func (n binaryNumeric) group(i int) uint64 {
	if i < 0 || numericHeader+2*i >= len(n) {
		return 0
	}
	return uint64(binary.BigEndian.Uint16(n[numericHeader+2*i:]))
}

func (n binaryNumeric) wellFormed() bool {
	if len(n) < numericHeader || len(n) != numericHeader+2*n.groups() {
		return false
	}
	for i := range n.groups() {
		if n.group(i) >= groupBase {
			return false
		}
	}
	return n.finite() || specialNumerics[n.sign()] != ""
}

func (d decimalColumn) binary(b *change.Builder, src []byte) error {
	n := binaryNumeric(src)
	switch {
	case !n.wellFormed():
		return errMalformed
	case !n.finite():
		return errNotFinite
	case n.groups() == 0:
		b.AppendDecimal(decimal128.Num{})
		return nil
	}
	// Groups gather in a word first, to spare most of the 128-bit arithmetic.
	const wordDigits = 4 * groupDigits
	var c coefficient
	word, places := uint64(0), 0
	for i := range n.groups() {
		if places == wordDigits {
			c.push(word, places)
			word, places = 0, 0
		}
		word, places = word*groupBase+n.group(i), places+groupDigits
	}
	exponent := groupDigits * (n.weight() + 1 - n.groups())
	for exponent < 0 && places > 0 && word%10 == 0 {
		word, places, exponent = word/10, places-1, exponent+1
	}
	c.push(word, places)
	return d.store(b, c, exponent, n.sign() == signNegative)
}

func printNumeric(buf, src []byte) ([]byte, error) {
	n := binaryNumeric(src)
	switch {
	case !n.wellFormed():
		return buf, errMalformed
	case !n.finite():
		return append(buf, specialNumerics[n.sign()]...), nil
	case n.sign() == signNegative:
		buf = append(buf, '-')
	}
	buf = appendPadded(buf, int64(n.group(min(n.weight(), 0))), 1)
	for i := 1; i <= n.weight(); i++ {
		buf = appendPadded(buf, int64(n.group(i)), groupDigits)
	}
	if n.scale() == 0 {
		return buf, nil
	}
	buf = append(buf, '.')
	end := len(buf) + n.scale()
	for i := n.weight() + 1; len(buf) < end; i++ {
		buf = appendPadded(buf, int64(n.group(i)), groupDigits)
	}
	return buf[:end], nil
}

// sessionMoneyScale is the number of fraction digits in the C locale.
const sessionMoneyScale = 2

// moneyText reads the stored integer out of a form such as -$1,234.56.
func moneyText(b *change.Builder, src []byte) error {
	c := cursor{rest: src}
	sign := c.sign()
	c.expect('$')
	whole := c.number(999)
	for c.skip(',') {
		c.require(whole <= math.MaxInt64/100/1000)
		whole = whole*1000 + c.number(999)
	}
	c.expect('.')
	units := uint64(whole)*100 + uint64(c.number(99))
	if !c.done() || units > math.MaxInt64 && (sign > 0 || units != -math.MinInt64) {
		return errMalformed
	}
	b.AppendDecimal(decimal128.FromI64(sign * int64(units)))
	return nil
}

func moneyBinary(b *change.Builder, src []byte) error {
	if len(src) != 8 {
		return errMalformed
	}
	b.AppendDecimal(decimal128.FromI64(int64(binary.BigEndian.Uint64(src))))
	return nil
}
