package pgvalue

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// modHeader is added to the type modifier of a numeric or a string.
const modHeader = 4

// Digits returns what a numeric declares. The scale may be negative, or above the precision.
func (t Type) Digits() (precision, scale int32) {
	return (t.Mod - modHeader) >> 16, (t.Mod - modHeader) << 21 >> 21 // the scale is 11 signed bits
}

// Length returns the characters that a varchar or char declares.
func (t Type) Length() int { return int(t.Mod - modHeader) }

func naturalNumeric(t Type) change.Type {
	if t.Mod < modHeader {
		return change.Type{Kind: change.Decimal, Precision: change.MaxPrecision, Elastic: true}
	}
	precision, scale := t.Digits()
	precision = max(precision, precision-scale, scale)
	if precision > change.MaxPrecision {
		return change.Type{Kind: change.Text}
	}
	return change.Type{Kind: change.Decimal, Precision: precision, Scale: max(scale, 0)}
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

type decimalColumn struct{ celltext.DecimalColumn }

func (d decimalColumn) binary(b *change.Builder, src []byte) error {
	n := binaryNumeric(src)
	switch {
	case !n.wellFormed():
		return errMalformed
	case !n.finite():
		return celltext.ErrNotFinite
	case n.groups() == 0:
		b.AppendDecimal(decimal128.Num{})
		return nil
	}
	// Groups gather in a word first, to spare most of the 128-bit arithmetic.
	const wordDigits = 4 * groupDigits
	var c celltext.Coefficient
	word, places := uint64(0), 0
	for i := range n.groups() {
		if places == wordDigits {
			c.Push(word, places)
			word, places = 0, 0
		}
		word, places = word*groupBase+n.group(i), places+groupDigits
	}
	exponent := groupDigits * (n.weight() + 1 - n.groups())
	for exponent < 0 && places > 0 && word%10 == 0 {
		word, places, exponent = word/10, places-1, exponent+1
	}
	c.Push(word, places)
	return d.Store(b, c, exponent, n.sign() == signNegative)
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
	buf = celltext.AppendPadded(buf, int64(n.group(min(n.weight(), 0))), 1)
	for i := 1; i <= n.weight(); i++ {
		buf = celltext.AppendPadded(buf, int64(n.group(i)), groupDigits)
	}
	if n.scale() == 0 {
		return buf, nil
	}
	buf = append(buf, '.')
	end := len(buf) + n.scale()
	for i := n.weight() + 1; len(buf) < end; i++ {
		buf = celltext.AppendPadded(buf, int64(n.group(i)), groupDigits)
	}
	return buf[:end], nil
}

// moneyDigits is the most digits that an amount of money has.
const moneyDigits = 19

// sessionMoneyScale is the number of fraction digits in the C locale.
const sessionMoneyScale = 2

// moneyText reads the stored integer out of a form such as -$1,234.56.
func moneyText(b *change.Builder, src []byte) error {
	c := celltext.Cursor{Rest: src}
	sign := c.Sign()
	c.Expect('$')
	whole := c.Number(999)
	for c.Skip(',') {
		c.Require(whole <= math.MaxInt64/100/1000)
		whole = whole*1000 + c.Number(999)
	}
	c.Expect('.')
	units := uint64(whole)*100 + uint64(c.Number(99))
	if !c.Done() || units > math.MaxInt64 && (sign > 0 || units != -math.MinInt64) {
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
