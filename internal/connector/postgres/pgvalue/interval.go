package pgvalue

import (
	"encoding/binary"
	"errors"
	"math"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

const (
	nanosPerMicro     = 1000
	maxIntervalMicros = math.MaxInt64 / nanosPerMicro
)

var (
	errIntervalInfinite = errors.New("the interval is infinite")
	errIntervalRange    = errors.New("the interval's hours, minutes and seconds exceed 292 years")
)

// intervalText reads a form such as -1 years -2 mons +3 days 04:05:06.7, any part of which may be missing.
func intervalText(b *change.Builder, src []byte) error {
	if celltext.Infinity(src) != 0 {
		return errIntervalInfinite
	}
	c := celltext.Cursor{Rest: src}
	var months, days, micros int64
	for more := true; more; more = c.Skip(' ') {
		sign := c.Sign()
		count := c.Number(math.MaxUint32)
		switch {
		case c.SkipWord(" year"):
			months += sign * count * 12
		case c.SkipWord(" mon"):
			months += sign * count
		case c.SkipWord(" day"):
			days += sign * count
		case count > maxIntervalMicros/hour:
			return errIntervalRange
		default:
			micros = sign * (count*hour + c.AfterHours())
		}
		c.Skip('s')
	}
	if !c.Done() || months != int64(int32(months)) || days != int64(int32(days)) {
		return errMalformed
	}
	return storeInterval(b, int32(months), int32(days), micros)
}

func intervalBinary(b *change.Builder, src []byte) error {
	if len(src) != 16 {
		return errMalformed
	}
	micros := int64(binary.BigEndian.Uint64(src))
	days, months := int32(binary.BigEndian.Uint32(src[8:])), int32(binary.BigEndian.Uint32(src[12:]))
	if micros == math.MaxInt64 && days == math.MaxInt32 && months == math.MaxInt32 ||
		micros == math.MinInt64 && days == math.MinInt32 && months == math.MinInt32 {
		return errIntervalInfinite
	}
	return storeInterval(b, months, days, micros)
}

func storeInterval(b *change.Builder, months, days int32, micros int64) error {
	if micros > maxIntervalMicros || micros < -maxIntervalMicros {
		return errIntervalRange
	}
	b.AppendInterval(months, days, micros*nanosPerMicro)
	return nil
}
