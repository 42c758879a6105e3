package pgvalue

import (
	"encoding/binary"
	"errors"
	"math"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// Lengths of time, in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// epochDays is 2000-01-01, from which PostgreSQL counts, in days since 1970.
const epochDays = 10957

var errOffsetRange = errors.New("the time is 16 hours or more from UTC")

func dateBinary(b *change.Builder, src []byte) error {
	if len(src) != 4 {
		return errMalformed
	}
	switch days := int32(binary.BigEndian.Uint32(src)); {
	case days == math.MaxInt32:
		b.AppendInt32(change.InfiniteDate)
	case days == math.MinInt32:
		b.AppendInt32(-change.InfiniteDate)
	case days >= change.InfiniteDate-epochDays:
		return errMalformed
	default:
		b.AppendInt32(days + epochDays)
	}
	return nil
}

func timestampBinary(b *change.Builder, src []byte) error {
	if len(src) != 8 {
		return errMalformed
	}
	switch micros := int64(binary.BigEndian.Uint64(src)); {
	case micros == math.MaxInt64:
		b.AppendInt64(change.InfiniteTimestamp)
	case micros == math.MinInt64:
		b.AppendInt64(-change.InfiniteTimestamp)
	case micros >= change.InfiniteTimestamp-epochDays*day:
		return celltext.ErrTimestampRange
	default:
		b.AppendInt64(micros + epochDays*day)
	}
	return nil
}

func timeBinary(b *change.Builder, src []byte) error {
	if len(src) != 8 || binary.BigEndian.Uint64(src) > day {
		return errMalformed
	}
	return int8Binary(b, src)
}

func timetzText(b *change.Builder, src []byte) error {
	c := celltext.Cursor{Rest: src}
	clock := c.Clock()
	offset := c.Offset()
	if !c.Done() {
		return errMalformed
	}
	return storeTimeTZ(b, clock, offset)
}

func timetzBinary(b *change.Builder, src []byte) error {
	if len(src) != 12 || binary.BigEndian.Uint64(src) > day {
		return errMalformed
	}
	secondsWest := int32(binary.BigEndian.Uint32(src[8:]))
	return storeTimeTZ(b, int64(binary.BigEndian.Uint64(src)), -int64(secondsWest)*second)
}

func storeTimeTZ(b *change.Builder, clock, offset int64) error {
	if max(offset, -offset) > celltext.MaxOffset {
		return errOffsetRange
	}
	buf := celltext.AppendClock(make([]byte, 0, 32), clock)
	buf = appendSignedClock(buf, offset)
	// An offset's seconds, and then its minutes, are left out if they are zero.
	for _, unit := range [...]int64{minute, hour} {
		if offset%unit == 0 {
			buf = buf[:len(buf)-len(":00")]
		}
	}
	b.AppendBytes(buf)
	return nil
}
