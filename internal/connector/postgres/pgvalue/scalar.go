package pgvalue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"

	"logwake/internal/change"
)

func boolText(b *change.Builder, src []byte) error {
	if len(src) != 1 || src[0] != 't' && src[0] != 'f' {
		return errMalformed
	}
	b.AppendBool(src[0] == 't')
	return nil
}

func boolBinary(b *change.Builder, src []byte) error {
	if len(src) != 1 {
		return errMalformed
	}
	b.AppendBool(src[0] != 0)
	return nil
}

// parseInt reads a signed integer that is at most the given one, and at least its complement.
func parseInt(src []byte, most uint64) (int64, error) {
	c := cursor{rest: src}
	sign := c.sign()
	if sign < 0 {
		most++
	}
	magnitude, count := c.digits()
	if count == 0 || magnitude > most || !c.done() {
		return 0, errMalformed
	}
	return sign * int64(magnitude), nil
}

func int2Text(b *change.Builder, src []byte) error {
	v, err := parseInt(src, math.MaxInt16)
	b.AppendInt16(int16(v))
	return err
}

func int4Text(b *change.Builder, src []byte) error {
	v, err := parseInt(src, math.MaxInt32)
	b.AppendInt32(int32(v))
	return err
}

func int8Text(b *change.Builder, src []byte) error {
	v, err := parseInt(src, math.MaxInt64)
	b.AppendInt64(v)
	return err
}

func int2Binary(b *change.Builder, src []byte) error {
	if len(src) != 2 {
		return errMalformed
	}
	b.AppendInt16(int16(binary.BigEndian.Uint16(src)))
	return nil
}

func int4Binary(b *change.Builder, src []byte) error {
	if len(src) != 4 {
		return errMalformed
	}
	b.AppendInt32(int32(binary.BigEndian.Uint32(src)))
	return nil
}

func int8Binary(b *change.Builder, src []byte) error {
	if len(src) != 8 {
		return errMalformed
	}
	b.AppendInt64(int64(binary.BigEndian.Uint64(src)))
	return nil
}

func oidBinary(b *change.Builder, src []byte) error {
	if len(src) != 4 {
		return errMalformed
	}
	b.AppendInt64(int64(binary.BigEndian.Uint32(src)))
	return nil
}

// oneNaN gives every NaN the same bits. The text form has only one, and keys are compared by their bits.
func oneNaN(v float64) float64 {
	if math.IsNaN(v) {
		return math.Float64frombits(0x7ff8 << 48)
	}
	return v
}

func parseFloat(src []byte, bitSize int) (float64, error) {
	v, err := strconv.ParseFloat(string(src), bitSize)
	if err != nil {
		return 0, errMalformed
	}
	return oneNaN(v), nil
}

func float4Text(b *change.Builder, src []byte) error {
	v, err := parseFloat(src, 32)
	b.AppendFloat32(float32(v))
	return err
}

func float8Text(b *change.Builder, src []byte) error {
	v, err := parseFloat(src, 64)
	b.AppendFloat64(v)
	return err
}

func float4Binary(b *change.Builder, src []byte) error {
	if len(src) != 4 {
		return errMalformed
	}
	b.AppendFloat32(float32(oneNaN(float64(math.Float32frombits(binary.BigEndian.Uint32(src))))))
	return nil
}

func float8Binary(b *change.Builder, src []byte) error {
	if len(src) != 8 {
		return errMalformed
	}
	b.AppendFloat64(oneNaN(math.Float64frombits(binary.BigEndian.Uint64(src))))
	return nil
}

var byteaText = rewriteFunc(unhex).then(verbatim)

func unhex(buf, src []byte) ([]byte, error) {
	digits, found := bytes.CutPrefix(src, []byte(`\x`))
	buf, err := hex.AppendDecode(buf, digits)
	if !found || err != nil {
		return buf, errMalformed
	}
	return buf, nil
}

func uuidText(b *change.Builder, src []byte) error {
	if len(src) != 36 || src[8] != '-' || src[13] != '-' || src[18] != '-' || src[23] != '-' {
		return errMalformed
	}
	var digits [32]byte
	copy(digits[:8], src)
	copy(digits[8:12], src[9:])
	copy(digits[12:16], src[14:])
	copy(digits[16:20], src[19:])
	copy(digits[20:], src[24:])
	var uuid [16]byte
	if _, err := hex.Decode(uuid[:], digits[:]); err != nil {
		return errMalformed
	}
	b.AppendUUID(uuid)
	return nil
}

func uuidBinary(b *change.Builder, src []byte) error {
	if len(src) != 16 {
		return errMalformed
	}
	b.AppendUUID([16]byte(src))
	return nil
}
