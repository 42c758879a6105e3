package pgvalue

import (
	"encoding/binary"
	"errors"
	"math"

	"logwake/internal/change"
)

// Lengths of time, in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

const (
	// epochDays is 2000-01-01, from which PostgreSQL counts, in days since 1970.
	epochDays = 10957
	// lastYear is that of PostgreSQL's latest date.
	lastYear = 5874897
	// maxOffset is the furthest from UTC that PostgreSQL and DuckDB read a time.
	maxOffset = 16*hour - second
)

var (
	errTimestampRange = errors.New("the timestamp is later than 294247-01-10, the last that can be stored")
	errOffsetRange    = errors.New("the time is 16 hours or more from UTC")
)

// infinity returns the sign of an infinite text form, or else 0.
func infinity(src []byte) int64 {
	switch string(src) {
	case "infinity":
		return 1
	case "-infinity":
		return -1
	}
	return 0
}

// civilDate is a date as it is written, without its era.
type civilDate struct{ year, month, day int64 }

func (c *cursor) date() (d civilDate) {
	d.year = c.number(lastYear)
	c.expect('-')
	d.month = c.number(12)
	c.expect('-')
	d.day = c.number(31)
	c.require(d.year > 0 && d.month > 0 && d.day > 0)
	return d
}

// era reads the era that ends a date or timestamp, and returns d in days since 1970.
func (c *cursor) era(d civilDate) int64 {
	if c.skipWord(" BC") {
		c.require(d.year <= 4714)
		d.year = 1 - d.year
	}
	// Count from March of 4801 BC, so that years are positive and end with their leap day.
	const daysTo1970 = 2472633
	year, month := d.year+4800, d.month-3
	if month < 0 {
		year, month = year-1, month+12
	}
	return 365*year + year/4 - year/100 + year/400 + (153*month+2)/5 + d.day - daysTo1970
}

// afterHours reads :MM:SS and any fraction, in microseconds.
func (c *cursor) afterHours() int64 {
	c.expect(':')
	micros := c.number(59) * minute
	c.expect(':')
	micros += c.number(59) * second
	if c.skip('.') {
		fraction, places := c.digits()
		c.require(1 <= places && places <= 6)
		micros += int64(fraction * powersOfTen[max(6-places, 0)].LowBits())
	}
	return micros
}

func (c *cursor) clock() int64 {
	micros := c.number(24) * hour
	micros += c.afterHours()
	c.require(micros <= day)
	return micros
}

// offset reads a distance east of UTC, in microseconds, if there is one.
func (c *cursor) offset() int64 {
	if len(c.rest) == 0 || c.rest[0] == ' ' {
		return 0
	}
	sign := c.sign()
	micros := c.number(math.MaxInt32/3600) * hour
	if c.skip(':') {
		micros += c.number(59) * minute
	}
	if c.skip(':') {
		micros += c.number(59) * second
	}
	return sign * micros
}

func dateText(b *change.Builder, src []byte) error {
	if sign := infinity(src); sign != 0 {
		b.AppendInt32(int32(sign * change.InfiniteDate))
		return nil
	}
	c := cursor{rest: src}
	days := c.era(c.date())
	if !c.done() {
		return errMalformed
	}
	b.AppendInt32(int32(days))
	return nil
}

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

func timestampText(b *change.Builder, src []byte) error {
	if sign := infinity(src); sign != 0 {
		b.AppendInt64(sign * change.InfiniteTimestamp)
		return nil
	}
	c := cursor{rest: src}
	date := c.date()
	c.expect(' ')
	clock := c.clock()
	offset := c.offset()
	days := c.era(date) - epochDays
	switch {
	case !c.done() || max(offset, -offset) > maxOffset:
		return errMalformed
	case days > math.MaxInt64/day-2: // the sum below would overflow
		return errTimestampRange
	}
	return storeTimestamp(b, days*day+clock-offset)
}

func timestampBinary(b *change.Builder, src []byte) error {
	if len(src) != 8 {
		return errMalformed
	}
	return storeTimestamp(b, int64(binary.BigEndian.Uint64(src)))
}

// storeTimestamp appends a timestamp as PostgreSQL stores it.
func storeTimestamp(b *change.Builder, micros int64) error {
	switch {
	case micros == math.MaxInt64:
		b.AppendInt64(change.InfiniteTimestamp)
	case micros == math.MinInt64:
		b.AppendInt64(-change.InfiniteTimestamp)
	case micros >= change.InfiniteTimestamp-epochDays*day:
		return errTimestampRange
	default:
		b.AppendInt64(micros + epochDays*day)
	}
	return nil
}

func timeText(b *change.Builder, src []byte) error {
	c := cursor{rest: src}
	b.AppendInt64(c.clock())
	if !c.done() {
		return errMalformed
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
	c := cursor{rest: src}
	clock := c.clock()
	offset := c.offset()
	if !c.done() {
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
	if max(offset, -offset) > maxOffset {
		return errOffsetRange
	}
	buf := appendClock(make([]byte, 0, 32), clock)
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
