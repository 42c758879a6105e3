package pgvalue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

func boolBinary(b *change.Builder, src []byte) error {
	if len(src) != 1 {
		return errMalformed
	}
	b.AppendBool(src[0] != 0)
	return nil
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

func float4Binary(b *change.Builder, src []byte) error {
	if len(src) != 4 {
		return errMalformed
	}
	b.AppendFloat32(float32(celltext.OneNaN(float64(math.Float32frombits(binary.BigEndian.Uint32(src))))))
	return nil
}

func float8Binary(b *change.Builder, src []byte) error {
	if len(src) != 8 {
		return errMalformed
	}
	b.AppendFloat64(celltext.OneNaN(math.Float64frombits(binary.BigEndian.Uint64(src))))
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

func uuidBinary(b *change.Builder, src []byte) error {
	if len(src) != 16 {
		return errMalformed
	}
	b.AppendUUID([16]byte(src))
	return nil
}
