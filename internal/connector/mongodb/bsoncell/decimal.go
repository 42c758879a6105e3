package bsoncell

import (
	"bytes"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// The high word of a BSON decimal has a sign, a biased exponent, and the top of a 34-digit coefficient.
const (
	signBit         = 1 << 63
	specialBits     = 3 << 61 // both are set in NaN and the infinities
	coefficientBits = 49
	exponentBias    = 6176
)

var coefficientLimit = decimal128.GetScaleMultiplier(34)

func decimals(values *array.Decimal128, identity bool) appender {
	arrayScale := int(values.DataType().(*arrow.Decimal128Type).Scale)
	var text []byte
	return func(buf []byte, row int) ([]byte, bsoncore.Type) {
		value := values.Value(row)
		magnitude, scale := value.Abs(), arrayScale
		for identity && scale > 0 || !magnitude.Less(coefficientLimit) {
			tenth, rest := divideByTen(magnitude)
			if rest != 0 {
				break
			}
			magnitude, scale = tenth, scale-1
		}
		signed, sign := magnitude, uint64(0)
		if value.Sign() < 0 {
			signed, sign = magnitude.Negate(), signBit
		}
		switch whole := int64(signed.LowBits()); {
		case identity && scale == 0 && signed == decimal128.FromI64(whole):
			return bsoncore.AppendInt64(buf, whole), bsoncore.TypeInt64
		case magnitude.Less(coefficientLimit):
			high := sign | uint64(exponentBias-scale)<<coefficientBits | uint64(magnitude.HighBits())
			return bsoncore.AppendDecimal128(buf, high, magnitude.LowBits()), bsoncore.TypeDecimal128
		}
		text = appendScaled(text[:0], signed, scale)
		return bsoncore.AppendString(buf, string(text)), bsoncore.TypeString
	}
}

func divideByTen(n decimal128.Num) (quotient decimal128.Num, rest uint64) {
	low, rest := bits.Div64(uint64(n.HighBits()%10), n.LowBits(), 10)
	return decimal128.New(n.HighBits()/10, low), rest
}

// appendScaled is celltext.AppendDecimal for a scale that may be negative.
func appendScaled(buf []byte, value decimal128.Num, scale int) []byte {
	return append(celltext.AppendDecimal(buf, value, max(scale, 0)), bytes.Repeat([]byte{'0'}, max(-scale, 0))...)
}

func decimalReader(t change.Type) reader {
	parse := celltext.NewParser(t)
	limit := decimal128.GetScaleMultiplier(int(t.Precision))
	var text []byte
	return func(b *change.Builder, v bsoncore.Value) error {
		value, scale := decimal128.Num{}, 0
		if whole, ok := integer(v); ok {
			value = decimal128.FromI64(whole)
		} else if high, low, ok := v.Decimal128OK(); ok {
			if high&specialBits == specialBits {
				return celltext.ErrNotFinite
			}
			value, scale = decimal128.New(int64(high&(1<<coefficientBits-1)), low), exponentBias-int(high&^signBit>>coefficientBits)
			if high&signBit != 0 {
				value = value.Negate()
			}
		} else if v.Type == bsoncore.TypeString && isBeyondBSON(stringBytes(v)) {
			return parse(b, stringBytes(v))
		} else {
			return wrongType(v)
		}
		if scale == int(b.Scale()) && value.Abs().Less(limit) {
			b.AppendDecimal(value)
			return nil
		}
		text = appendScaled(text[:0], value, scale)
		return parse(b, text)
	}
}

// isBeyondBSON reports whether a number is one that only a string holds. Any other was made a string by somebody else.
func isBeyondBSON(number []byte) bool {
	digits := bytes.Trim(number, "-0.")
	return len(digits)-bytes.Count(digits, []byte{'.'}) > 34
}
