package celltext

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"

	"logwake/internal/change"
)

func boolText(b *change.Builder, src []byte) error {
	switch string(src) {
	case "true", "t", "1":
		b.AppendBool(true)
	case "false", "f", "0":
		b.AppendBool(false)
	default:
		return ErrMalformed
	}
	return nil
}

// parseInt reads a signed integer that is at most the given one, and at least its complement.
func parseInt(src []byte, most uint64) (int64, error) {
	c := Cursor{Rest: src}
	sign := c.Sign()
	if sign < 0 {
		most++
	}
	magnitude, count := c.Digits()
	if count == 0 || magnitude > most || !c.Done() {
		return 0, ErrMalformed
	}
	return sign * int64(magnitude), nil
}

func int16Text(b *change.Builder, src []byte) error {
	v, err := parseInt(src, math.MaxInt16)
	b.AppendInt16(int16(v))
	return err
}

func int32Text(b *change.Builder, src []byte) error {
	v, err := parseInt(src, math.MaxInt32)
	b.AppendInt32(int32(v))
	return err
}

func int64Text(b *change.Builder, src []byte) error {
	v, err := parseInt(src, math.MaxInt64)
	b.AppendInt64(v)
	return err
}

// OneNaN gives every NaN the same bits. The text form has only one, and keys are compared by their bits.
func OneNaN(v float64) float64 {
	if math.IsNaN(v) {
		return math.Float64frombits(0x7ff8 << 48)
	}
	return v
}

func parseFloat(src []byte, bitSize int) (float64, error) {
	v, err := strconv.ParseFloat(string(src), bitSize)
	if err != nil {
		return 0, ErrMalformed
	}
	return OneNaN(v), nil
}

func float32Text(b *change.Builder, src []byte) error {
	v, err := parseFloat(src, 32)
	b.AppendFloat32(float32(v))
	return err
}

func float64Text(b *change.Builder, src []byte) error {
	v, err := parseFloat(src, 64)
	b.AppendFloat64(v)
	return err
}

func uuidText(b *change.Builder, src []byte) error {
	if len(src) != 36 || src[8] != '-' || src[13] != '-' || src[18] != '-' || src[23] != '-' {
		return ErrMalformed
	}
	var digits [32]byte
	copy(digits[:8], src)
	copy(digits[8:12], src[9:])
	copy(digits[12:16], src[14:])
	copy(digits[16:20], src[19:])
	copy(digits[20:], src[24:])
	var uuid [16]byte
	if _, err := hex.Decode(uuid[:], digits[:]); err != nil {
		return ErrMalformed
	}
	b.AppendUUID(uuid)
	return nil
}

func hexText(b *change.Builder, src []byte) error {
	value, err := hex.AppendDecode(make([]byte, 0, 256), src)
	if err != nil {
		return ErrMalformed
	}
	b.AppendBytes(value)
	return nil
}

func verbatim(b *change.Builder, src []byte) error {
	b.AppendBytes(src)
	return nil
}

func appendFloat(buf []byte, v float64, bitSize int) []byte {
	switch size := math.Abs(v); {
	case math.IsInf(v, 1):
		return append(buf, "Infinity"...)
	case math.IsInf(v, -1):
		return append(buf, "-Infinity"...)
	case 1e-6 <= size && size < 1e15:
		return strconv.AppendFloat(buf, v, 'f', -1, bitSize)
	}
	return strconv.AppendFloat(buf, v, 'g', -1, bitSize)
}

// AppendUUID appends the text of 16 bytes.
func AppendUUID(buf, uuid []byte) []byte {
	for _, part := range [...][]byte{uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10]} {
		buf = append(hex.AppendEncode(buf, part), '-')
	}
	return hex.AppendEncode(buf, uuid[10:])
}

// AppendPadded appends a number that is not negative, with leading zeros up to width.
func AppendPadded(buf []byte, number int64, width int) []byte {
	return appendDigits(buf, uint64(number), width)
}

func appendDigits(buf []byte, number uint64, width int) []byte {
	for ; width > int64Digits+1 || width > 1 && number < powersOfTen[width-1].LowBits(); width-- {
		buf = append(buf, '0')
	}
	return strconv.AppendUint(buf, number, 10)
}

func appendPair(buf []byte, number int64) []byte {
	return append(buf, '0'+byte(number/10), '0'+byte(number%10))
}

// appendFraction appends a point and up to places digits, unless the fraction is zero.
func appendFraction(buf []byte, fraction int64, places int) []byte {
	if fraction == 0 {
		return buf
	}
	return bytes.TrimRight(AppendPadded(append(buf, '.'), fraction, places), "0")
}
